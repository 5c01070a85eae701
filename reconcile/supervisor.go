package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A snapshot is the graphs to run. It is immutable once published.
type snapshot struct {
	choice  *choice
	graphs  map[schema.GroupKind]*blueprint
	sources *childSources
	// kro is set while a live controller serves the cluster's RGDs.
	kro *sighting
	// unapplied holds why instances of the user's could not be applied.
	unapplied map[objectKey]string
	// trouble is what a run that ends now must fail with: a graph that cannot run.
	trouble error
	// teardownOnly ends the run once the instances that are being deleted are done.
	teardownOnly bool
}

// mayWrite reports whether the graph is ours to act on.
func (s *snapshot) mayWrite(b *blueprint) bool { return s.kro == nil || !b.inCluster() }

// The supervisor keeps the snapshot in step with files, RGDs and CRDs. One
// goroutine owns it.
type supervisor struct {
	*run
	scheduler *scheduler
	tracker   *tracker
	peer      *peer
	dirty     chan struct{}
	// offline is set during an outage.
	offline atomic.Bool

	// selection is the options, with the targets pinned once the run has started.
	selection Options
	// in is the last usable input, and offered one that has not been tried yet.
	in, offered *input
	// current is nil before the first build.
	current  *snapshot
	compiled map[schema.GroupKind]*compiled
	// cluster is whether the last build could read the cluster's RGDs.
	cluster bool
	// documents holds the instances that were given at the start and are yet to be applied.
	documents map[objectKey]Document
	// faults holds the failures of this build, by graph or, under "", of the
	// whole. wroteCRD holds the CRDs that it has tried.
	faults   map[string]error
	wroteCRD map[schema.GroupKind]bool
	retries  int
	// said and saying hold the standing rows of the last build and of this one.
	said, saying map[string]bool
}

func newSupervisor(r *run, scheduler *scheduler) *supervisor {
	return &supervisor{run: r, scheduler: scheduler, dirty: make(chan struct{}, 1)}
}

// notice is called by the hub.
func (s *supervisor) notice(notice watch.Notice) {
	switch notice.Type {
	case watch.Disconnected:
		s.offline.Store(true)
	case watch.Reconnected:
		s.catalog.groups.clear() // a server that is starting denies kinds that it has
		s.offline.Store(false)
		signal(s.dirty)
	case watch.Failed:
		if apierrors.IsNotFound(notice.Err) && s.catalog.forget(notice.Resource.Group) {
			signal(s.dirty)
		}
	}
}

// start publishes the first snapshot. If it fails, no child has been touched.
func (s *supervisor) start(ctx context.Context) error {
	s.selection = s.session.opts
	s.in = sortInput(s.selection.Documents, s.selection.Limits)
	s.tracker = newTracker(s.session, s.dirty)
	if err := s.tracker.start(ctx); err != nil {
		return err
	}
	return s.build(ctx)
}

func (s *supervisor) follow(ctx context.Context) {
	var retry <-chan time.Time
	reloads := s.opts.Reloads
	for !s.current.teardownOnly {
		var lapse <-chan time.Time
		if s.current.kro != nil && s.faults[""] == nil {
			lapse = time.After(cmp.Or(s.peer.alive(), s.current.kro).remaining())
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
			if !s.offer(reload) {
				continue
			}
		case <-lapse:
			if s.peer.alive() != nil {
				continue
			}
		case <-retry:
			s.catalog.groups.clear()
		case <-s.dirty:
		}

		if retry = nil; !s.awaitServer(ctx) {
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
func (s *supervisor) awaitServer(ctx context.Context) bool {
	for s.offline.Load() {
		select {
		case <-ctx.Done():
			return false
		case <-s.dirty:
		}
		if s.current.kro != nil { // it could not renew its Lease meanwhile
			s.peer.sight(*s.current.kro)
		}
	}
	return true
}

// planRetry reports the last build's faults, and says when to build again with
// no event to ask for it. That is never, unless something failed or is not watched.
func (s *supervisor) planRetry() <-chan time.Time {
	for _, graph := range slices.Sorted(maps.Keys(s.faults)) {
		s.stream.emit(Event{Type: EventError, Graph: graph, Reason: "LoadFailed", Message: fault.Describe(s.faults[graph]) + "; will retry"})
	}
	s.retries++
	switch {
	case !s.tracker.followsCRDs() && s.lacksKinds():
		return time.After(min(retryDelay(s.retries), blindRetryDelay))
	case len(s.faults) > 0:
		return time.After(retryDelay(s.retries))
	}
	s.retries = 0
	return nil
}

// blindRetryDelay caps the wait for a missing kind where CRDs may not be watched.
const blindRetryDelay = 5 * time.Second

func (s *supervisor) lacksKinds() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.current.graphs)), func(b *blueprint) bool { return b.lacking() != "" })
}

// offer takes a changed input, and reports whether it is worth a build.
func (s *supervisor) offer(reload Reload) bool {
	clear(s.said) // every save of a broken file gets its answer
	if reload.Err != nil {
		s.saying = s.said
		s.sayBroken("", reload.Err, true)
		return false
	}
	s.offered = sortInput(reload.Documents, s.selection.Limits)
	return true
}

// build publishes a new snapshot, unless it fails.
func (s *supervisor) build(ctx context.Context) error {
	s.saying, s.faults, s.wroteCRD = map[string]bool{}, map[string]error{}, map[schema.GroupKind]bool{}
	cluster, err := s.readCluster(ctx)
	if err != nil {
		return err
	}
	compiler, err := s.chooseInput(ctx, cluster)
	if err != nil {
		return err
	}
	next := &snapshot{choice: compiler.choice, graphs: map[schema.GroupKind]*blueprint{}, unapplied: map[objectKey]string{}}
	if s.current != nil {
		maps.Copy(next.unapplied, s.current.unapplied)
	}
	if err := s.checkPeer(ctx, next); err != nil {
		return err
	}
	if err := s.roll(ctx, compiler, next); err != nil {
		return err
	}

	next.sources = s.sourcesFor(next)
	used := map[string]bool{}
	for _, c := range compiler.done {
		used[c.ownerName()] = true
	}
	s.tracker.setUsed(used)
	next.choice.known = nil // the cluster's other RGDs are not ours to keep in memory
	s.current, s.compiled, s.said = next, compiler.done, s.saying
	s.scheduler.publish(next)
	return nil
}

// sourcesFor keeps the running informers wherever they hold all that is needed,
// so that a graph is not disturbed by the removal of another.
func (s *supervisor) sourcesFor(next *snapshot) *childSources {
	fresh := newChildSources(next.choice, slices.Collect(maps.Keys(next.graphs)), s.opts.Policy == PolicyPeriodic)
	if len(s.running()) == 0 {
		return fresh
	}
	if running := s.current.sources; running.selector == fresh.selector || running.selector == applyset.LabelPartOf {
		return running
	}
	return fresh
}

func (s *supervisor) readCluster(ctx context.Context) (stored, error) {
	if err := s.tracker.followKro(ctx); err != nil {
		return stored{}, err
	}
	if s.tracker.apis[definitionResource] == nil {
		s.cluster = false
		return stored{refused: errNoDefinitionAPI}, nil
	}
	cluster, err := s.readStored(ctx)
	if err == nil && s.cluster && cluster.refused != nil {
		err = cluster.refused // not being able to read an RGD does not delete it
	}
	s.cluster = s.cluster || err == nil && cluster.refused == nil
	return cluster, err
}

// chooseInput returns a compiler for the offered input or, if that is broken, for the last usable one.
func (s *supervisor) chooseInput(ctx context.Context, cluster stored) (*compiler, error) {
	in := cmp.Or(s.offered, s.in)
	c, err := choose(s.selection, in, cluster)
	compiler := s.newCompiler(ctx, c, in)
	compiler.previous = s.compiled
	if s.current == nil {
		if err == nil {
			s.selection.Targets = c.pinnedTargets()
		}
		return compiler, cmp.Or(s.checkInput(compiler), err)
	}

	// Removing the last instance from the files must not select the whole fleet.
	c.onlyDocuments = s.current.choice.onlyDocuments
	if s.offered == nil {
		return compiler, nil
	}
	s.offered = nil
	mistakes := c.diagnostics
	if !s.opts.Apply {
		mistakes = compiler.inputDiagnostics()
	} else if !maps.EqualFunc(c.documents, s.current.choice.documents, sameDocument) {
		s.warnf("instances from files are applied only at the start: use kubectl apply for this change")
	}
	if err := invalid(mistakes); err != nil {
		s.sayBroken("", err, true)
		return s.chooseInput(ctx, cluster)
	}
	s.in = in
	return compiler, nil
}

func sameDocument(a, b Document) bool { return digest(content(a.Object)) == digest(content(b.Object)) }
