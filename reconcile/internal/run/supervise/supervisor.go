// Package supervise keeps a run's snapshot in step with files, RGDs and CRDs. On the
// way it installs CRDs, applies the user's instances, and stands down for a live kro.
package supervise

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/mode"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A missing kind is looked for at these intervals: where CRDs may not be watched, and
// where they are, but an aggregated API could bring it.
const blindRetryDelay, aggregatedRetryDelay = 5 * time.Second, 30 * time.Second

// Config is what a supervisor works with.
type Config struct {
	Session *cluster.Session
	Stream  *stream.Stream
	// Publish receives each new snapshot, and must not block.
	Publish func(*snapshot.Snapshot)
	// These are as in [api.RunOptions].
	Apply, Once                             bool
	Force, ForceConflicts, UpdateCRD, Prune bool
	Policy                                  api.Policy
	Reloads                                 <-chan api.Reload
	Outdated                                func() bool
	// Mode is what the run is for, and RemovesCRDs says that [Supervisor.RemoveCRDs] will follow it.
	Mode        mode.Mode
	RemovesCRDs bool
	// Claim, if set, precedes going over to some documents. It blocks until they are this replica's to serve.
	Claim func(context.Context, []api.Document) error
}

// A Supervisor builds snapshots. One goroutine owns it, apart from [Supervisor.Notice].
type Supervisor struct {
	config  Config
	tracker *tracker
	// peer is nil until a stored graph is chosen. With a doubt, it may not see a kro that runs.
	peer      *cluster.Peer
	peerDoubt string
	dirty     pace.Signal
	// borrower is set by Start, for an errand that has one.
	borrower snapshot.Borrower
	// offline is set during an outage.
	offline atomic.Bool

	// input is the last usable one, and offered one that has not been tried yet.
	input, offered *input.Classified
	// latest is the last reload, usable or not. At a standby, refused says that it is not the input.
	latest  api.Reload
	refused bool
	// unrouted holds the 404s that informers have met since the last build, by resource.
	unrouted sync.Map
	// current and previous are nil before the first build.
	current  *snapshot.Snapshot
	previous *input.Previous
	// prefetch is set during Start, and sawRGDs once a build could read the cluster's RGDs.
	prefetch *prefetch
	sawRGDs  bool
	// unsent holds the instances that were given at the start and are yet to be applied.
	unsent map[object.Key]api.Document
	// journal is that of the last build.
	journal *stream.Journal
	// faults holds the failures of the last build, by graph or, under "", of the whole.
	faults  map[string]error
	retries int
}

// New returns a supervisor that does nothing before [Supervisor.Start].
func New(config Config) *Supervisor {
	s := &Supervisor{config: config, dirty: pace.NewSignal(), journal: stream.NewJournal(config.Stream.Emit, nil)}
	s.input, s.latest.Outdated = input.Classify(config.Session.Options.Documents, config.Session.Options.Limits), config.Outdated
	s.tracker = newTracker(config.Session.Hub, config.Session.Catalog, s.dirty)
	return s
}

// Notice takes news of the hub, and never blocks.
func (s *Supervisor) Notice(notice watch.Notice) {
	catalog := s.config.Session.Catalog
	switch notice.Type {
	case watch.Disconnected:
		s.offline.Store(true)
	case watch.Reconnected:
		catalog.ForgetGroups() // a server that is starting denies kinds that it has
		s.offline.Store(false)
		s.dirty.Raise()
	case watch.Failed:
		if apierrors.IsNotFound(notice.Err) {
			s.unrouted.Store(notice.Resource, notice.Err)
			catalog.ForgetGroup(notice.Resource.Group)
			s.dirty.Raise()
		}
	}
}

// Start publishes the first snapshot. If it fails, no child has been touched.
func (s *Supervisor) Start(ctx context.Context) error {
	s.tracker.start(ctx)
	s.prefetch = s.startPrefetch(ctx)
	defer func() { s.prefetch.end(); s.prefetch = nil }()
	if s.config.Mode.HandlesLoans {
		user, err := s.config.Session.Client.WhoAmI(ctx)
		if err != nil {
			return err
		}
		s.borrower = snapshot.Borrower{User: user, Run: utilrand.String(8), Force: s.config.Force}
	}
	if err := s.tracker.awaitCRDs(ctx); err != nil {
		return err
	}
	if s.refused { // the leader may have had a better one in between
		s.input = s.input.AsProvisional()
		s.offer(s.latest)
	}
	if err := s.build(ctx); err != nil || s.offered == nil {
		return err
	}
	return s.build(ctx)
}

// Follow publishes a snapshot after each change, until ctx ends or the run is to end.
func (s *Supervisor) Follow(ctx context.Context) {
	var retry <-chan time.Time
	reloads := s.config.Reloads
	for !s.current.TeardownOnly {
		var lapse <-chan time.Time
		if s.current.KroServes && s.faults[""] == nil {
			lapse = time.After(s.peer.Remaining())
		}
		if retry == nil {
			retry = s.planRetry()
		}

		select {
		case <-ctx.Done():
			return
		case reload, open := <-reloads:
			if !open {
				reloads = nil
				continue
			}
			s.offer(reload)
		case <-lapse:
			if s.peer.Alive() != nil {
				continue
			}
		case <-retry:
			s.config.Session.Catalog.ForgetGroups()
		case <-s.dirty:
		}

		retry = nil
		if !s.awaitServer(ctx) {
			return
		}
		if err := s.build(ctx); ctx.Err() != nil {
			return
		} else if err != nil {
			s.faults[""] = err
		}
	}
}

// awaitServer sits out an outage, and reports false if ctx ends first.
func (s *Supervisor) awaitServer(ctx context.Context) bool {
	for s.offline.Load() {
		select {
		case <-ctx.Done():
			return false
		case <-s.dirty:
		}
		if s.current.KroServes { // it could not renew its Lease meanwhile
			s.peer.Extend()
		}
	}
	return true
}

// planRetry reports the last build's faults, and says when to build again with
// no event to ask for it. That is never, unless something failed or is not watched.
func (s *Supervisor) planRetry() <-chan time.Time {
	for _, name := range slices.Sorted(maps.Keys(s.faults)) {
		s.config.Stream.Emit(api.Event{Type: api.EventError, Graph: name, Reason: "LoadFailed", Message: fault.Describe(s.faults[name]) + "; will retry"})
	}
	lacksKinds := slices.ContainsFunc(slices.Collect(maps.Values(s.current.Graphs)), func(rgd *definition.Compiled) bool { return rgd.Lacking() != "" })
	s.retries++
	switch {
	case lacksKinds && !s.tracker.followsCRDs():
		return time.After(min(pace.RetryDelay(s.retries), blindRetryDelay))
	case len(s.faults) > 0, s.config.Session.Catalog.LacksSchemas():
		return time.After(pace.RetryDelay(s.retries))
	}
	s.retries = 0
	if lacksKinds {
		return time.After(aggregatedRetryDelay)
	}
	return nil
}
