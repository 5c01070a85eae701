package supervise

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A prefetch reads what the first build will need while the tracker is still syncing. It only saves time, and decides nothing.
type prefetch struct {
	cancel context.CancelFunc
	// done is closed once the fields below are set.
	done   chan struct{}
	stored definition.Stored
	err    error
	// lease keeps the informer for kro's Lease running, if the build is going to watch the Lease.
	lease *watch.Subscription
}

func (s *Supervisor) startPrefetch(ctx context.Context) *prefetch {
	h, session := &prefetch{done: make(chan struct{})}, s.config.Session
	ctx, h.cancel = context.WithCancel(ctx)
	request := session.Request()
	request.Input, request.Stored = s.input, &h.stored
	go func() {
		defer close(h.done)
		if h.stored, h.err = session.Catalog.RGDs(ctx); h.err != nil || !s.heedsPeer() {
			return
		}
		if set, err := input.Load(ctx, request); err == nil && s.servedByKro(set.Known(), set.Selection.Graphs) != nil {
			h.lease = cluster.NewPeer(session, nil).Prepare()
		}
	}()
	return h
}

func (h *prefetch) end() {
	h.cancel()
	<-h.done
	if h.lease != nil {
		h.lease.Close()
	}
}

// readRGDs returns the prefetched RGDs if they are still current, and otherwise lists them. Call it after [tracker.followRGDs].
func (s *Supervisor) readRGDs(ctx context.Context) (definition.Stored, error) {
	if h := s.prefetch; h != nil && s.current == nil {
		<-h.done
		if h.err != nil || s.tracker.agreesWith(h.stored) {
			return h.stored, h.err
		}
	}
	return s.config.Session.Catalog.RGDs(ctx)
}
