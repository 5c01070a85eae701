// Package supervise rebuilds a run's snapshot whenever files, RGDs or CRDs change. It also installs CRDs,
// applies the instances in the user's files, and stops the run's writes while a kro controller is running.
package supervise

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/mode"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// Discovery is polled for a missing kind: at the first interval if CRDs may not be watched, and
// otherwise at the second, because an aggregated API can add the kind without a CRD.
const blindRetryDelay, aggregatedRetryDelay = 5 * time.Second, 30 * time.Second

// Config holds the dependencies and the options of a [Supervisor].
type Config struct {
	// Run holds the caller's options. Read the common options from Session.Options instead, which has the defaults.
	Run     api.RunOptions
	Session *cluster.Session
	Stream  *stream.Stream
	// Publish receives each new snapshot, and must not block.
	Publish func(*snapshot.Snapshot)
	// ForRollout marks the run's loans as those of a rollout.
	ForRollout bool
	// Claim, if set, is called before the run switches to some documents. It blocks until this replica holds their Leases.
	Claim func(context.Context, []api.Document) error
}

func (c *Config) mode() mode.Mode { return mode.Of(c.Run) }

// A Supervisor builds snapshots. Only [Supervisor.Notice] may be called concurrently with its other methods.
type Supervisor struct {
	config  Config
	tracker *tracker
	// peer is nil until a graph that the cluster stores is selected. peerDoubt, if set, says why peer may miss a running kro.
	peer      *cluster.Peer
	peerDoubt string
	dirty     pace.Signal
	// borrower is set by Start, in a mode that handles loans.
	borrower loan.Borrower
	// offline is set while the API server is unreachable.
	offline atomic.Bool

	// input is the last usable input. offered is a reloaded input that no build has tried yet, or nil.
	input, offered *input.Classified
	// latest is the last reload, usable or not. refused is set if [Supervisor.StandBy] rejected it.
	latest  api.Reload
	refused bool
	// unrouted holds the 404 errors that informers have received since the last build, by resource.
	unrouted sync.Map
	// current and previous are nil before the first build.
	current  *snapshot.Snapshot
	previous *input.Previous
	// prefetch is set during Start, and sawRGDs once a build could read the cluster's RGDs.
	prefetch *prefetch
	sawRGDs  bool
	// unsent holds the instances from the initial documents that have not been applied yet.
	unsent  map[object.Key]api.Document
	created snapshot.Created
	// journal holds the conditions that the last build reported.
	journal *stream.Journal
	// failures holds the errors of the last build by graph name. The key "" is for an error that failed the whole build.
	failures map[string]error
	retries  int
}

// New returns a supervisor that does nothing before [Supervisor.Start].
func New(config Config) *Supervisor {
	s := &Supervisor{config: config, dirty: pace.NewSignal(), journal: stream.NewJournal(config.Stream.Emit, nil)}
	s.input, s.latest.Outdated = input.Classify(config.Session.Options.Documents, config.Session.Options.Limits), config.Run.Outdated
	s.tracker = newTracker(config.Session.Hub, config.Session.Catalog, s.dirty)
	return s
}

// Notice handles a lost or restored connection, and an informer's 404. It never blocks.
func (s *Supervisor) Notice(notice watch.Notice) {
	catalog := s.config.Session.Catalog
	switch notice.Type {
	case watch.Disconnected:
		s.offline.Store(true)
	case watch.Reconnected:
		catalog.ForgetGroups() // a server that is still starting omits kinds from discovery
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
	if s.config.mode().HandlesLoans {
		var err error
		if s.borrower, err = s.config.Session.NewBorrower(ctx); err != nil {
			return err
		}
		s.borrower.ForRollout = s.config.ForRollout
	}
	if err := s.tracker.awaitCRDs(ctx); err != nil {
		return err
	}
	if s.refused { // the previous leader may have run a newer valid input, so the fallback must not prune
		s.input = s.input.AsProvisional()
		s.offer(s.latest)
	}
	if err := s.build(ctx); err != nil || s.offered == nil {
		return err
	}
	return s.build(ctx)
}

// Follow publishes a snapshot after each change. It blocks until ctx ends or a snapshot has TeardownOnly set.
func (s *Supervisor) Follow(ctx context.Context) {
	var retry <-chan time.Time
	reloads := s.config.Run.Reloads
	for !s.current.TeardownOnly {
		var lapse <-chan time.Time
		if s.current.KroServes && s.failures[""] == nil {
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
			s.failures[""] = err
		}
	}
}

// awaitServer blocks while the API server is unreachable. It returns false if ctx ends first.
func (s *Supervisor) awaitServer(ctx context.Context) bool {
	for s.offline.Load() {
		select {
		case <-ctx.Done():
			return false
		case <-s.dirty:
		}
		if s.current.KroServes { // kro could not renew its Lease during the outage
			s.peer.Extend()
		}
	}
	return true
}

// planRetry reports the last build's errors, and returns a timer for the next build. It returns nil
// unless something failed or is missing that no watch event would announce.
func (s *Supervisor) planRetry() <-chan time.Time {
	for _, name := range slices.Sorted(maps.Keys(s.failures)) {
		s.config.Stream.Emit(api.Event{Type: api.EventError, Graph: name, Reason: "LoadFailed", Message: fault.Describe(s.failures[name]) + "; will retry"})
	}
	lacksKinds := slices.ContainsFunc(slices.Collect(maps.Values(s.current.Graphs)), func(rgd *definition.Compiled) bool { return rgd.MissingKindsMessage() != "" })
	s.retries++
	switch {
	case lacksKinds && !s.tracker.followsCRDs():
		return time.After(min(pace.RetryDelay(s.retries), blindRetryDelay))
	case len(s.failures) > 0, s.config.Session.Catalog.LacksSchemas():
		return time.After(pace.RetryDelay(s.retries))
	}
	s.retries = 0
	if lacksKinds {
		return time.After(aggregatedRetryDelay)
	}
	return nil
}
