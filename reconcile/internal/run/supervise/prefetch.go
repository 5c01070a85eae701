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
	p, session := &prefetch{done: make(chan struct{})}, s.config.Session
	ctx, p.cancel = context.WithCancel(ctx)
	request := session.Request()
	request.Input, request.Stored = s.input, &p.stored
	go func() {
		defer close(p.done)
		if p.stored, p.err = session.Catalog.RGDs(ctx); p.err != nil || !s.mustCheckForKro() {
			return
		}
		if set, err := input.Load(ctx, request); err == nil && s.servedByKro(set.Known(), set.Selection.Graphs) != nil {
			p.lease = cluster.NewPeer(session, nil).Prepare()
		}
	}()
	return p
}

func (p *prefetch) end() {
	p.cancel()
	<-p.done
	if p.lease != nil {
		p.lease.Close()
	}
}

// readRGDs returns the prefetched RGDs if they are still current, and otherwise lists them. Call it after [tracker.followRGDs].
func (s *Supervisor) readRGDs(ctx context.Context) (definition.Stored, error) {
	if p := s.prefetch; p != nil && s.current == nil {
		<-p.done
		if p.err != nil || s.tracker.matchesCache(p.stored) {
			return p.stored, p.err
		}
	}
	return s.config.Session.Catalog.RGDs(ctx)
}
