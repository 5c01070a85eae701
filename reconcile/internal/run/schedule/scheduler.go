package schedule

import (
	"cmp"
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/pass"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// Config holds the dependencies and the options of a [Scheduler].
type Config struct {
	// Run holds the caller's options. Read the common options from Session.Options instead, which has the defaults.
	Run     api.RunOptions
	Session *cluster.Session
	Stream  *stream.Stream
	// Steering may be nil.
	Steering *Steering
}

// A Scheduler runs passes for the instances that the latest snapshot selects.
type Scheduler struct {
	config Config
	queue  *queue

	// sharedFeeds is a copy of feeds that running passes may read.
	sharedFeeds atomic.Pointer[map[schema.GroupKind]*feed]

	// The queue's goroutine owns the rest.
	snapshot *snapshot.Snapshot
	feeds    map[schema.GroupKind]*feed
	opened   bool
	// toDelete holds the instances that the run is to delete.
	toDelete map[types.UID]bool
	// borrowed is set once the run knows which instances it hands back.
	borrowed *cluster.MemberIndex
	// named holds the instances that a waiting run was given by name or in a file, and that were not being deleted at its start.
	named []object.Key
	// admitted holds the instances that [Config.Steering] has let the run take on.
	admitted sets.Set[object.Key]
	// lost is the connection error while the API server is unreachable, and otherwise nil.
	lost error
}

// New returns a scheduler that does nothing before [Scheduler.Run].
func New(config Config) *Scheduler {
	s := &Scheduler{config: config, feeds: map[schema.GroupKind]*feed{}, admitted: sets.New[object.Key]()}
	s.queue = newQueue(s, config.Session.Options.Concurrency, config.Run.Resync)
	return s
}

// Publish switches to a snapshot. It may be called from any goroutine, and never blocks.
func (s *Scheduler) Publish(next *snapshot.Snapshot) {
	s.queue.inbox.post(func() { s.switchTo(next) })
}

// Notice handles a change in the connection to the API server. It never blocks.
func (s *Scheduler) Notice(notice watch.Notice) {
	switch notice.Type {
	case watch.Disconnected:
		s.queue.inbox.post(func() { s.setLost(notice.Err) })
	case watch.Reconnected:
		s.queue.inbox.post(func() {
			s.setLost(nil)
			s.queue.retryNow(wakeup{reason: "Reconnected", message: "connection restored"})
		})
	}
}

func (s *Scheduler) setLost(err error) {
	if s.lost = err; s.config.Steering != nil {
		s.config.Steering.Connected(err == nil)
	}
}

// Run blocks until ctx ends or the work is done, and then waits for the running passes. The passes use
// the work context. A snapshot must have been published first.
func (s *Scheduler) Run(ctx, work context.Context) (api.Summary, error) {
	if s.config.Steering != nil {
		done := make(chan struct{})
		defer close(done)
		go s.followAdmissions(done)
	}
	s.queue.run(ctx, work)
	switch summary := s.summary(); {
	case s.queue.fatal != nil:
		return summary, s.queue.fatal
	case !s.queue.started:
		return summary, ctx.Err()
	case s.endsByItself():
		return summary, cmp.Or(s.lost, s.snapshot.Err)
	default:
		return summary, nil
	}
}

func (s *Scheduler) endsByItself() bool { return s.config.Run.Once || s.snapshot.TeardownOnly }

// waitsForReady reports whether the run goes on until every instance is ready. It stops waiting once that has become impossible.
func (s *Scheduler) waitsForReady() bool {
	if !s.config.Run.Wait || s.snapshot.Err != nil {
		return false
	}
	for _, e := range s.queue.entries {
		if e.concluded != nil && e.concluded.Verdict.Health.HasFinal() {
			return false
		}
	}
	return true
}

// waitsFor reports whether an instance keeps a waiting run from ending. A run that deletes does not wait for an instance that has failed.
func (s *Scheduler) waitsFor(result *pass.Result) bool {
	return result != nil && len(result.Verdict.Reasons)+len(result.Verdict.Health) > 0 && (!s.mode().DeletesInstances || !result.Verdict.Reasons.Failed())
}

func (s *Scheduler) keepsTrying(e *entry) bool {
	return !s.endsByItself() || s.waitsForReady() && (!s.mode().DeletesInstances || !e.last.Verdict.Reasons.Failed())
}

func (s *Scheduler) mayEnd() bool {
	if !s.endsByItself() {
		return false
	}
	for _, f := range s.feeds {
		if !f.listed || f.syncing() {
			return false
		}
	}
	if s.waitsForReady() {
		for _, e := range s.queue.entries {
			if s.waitsFor(e.concluded) {
				return false
			}
		}
	}
	return true
}

func (s *Scheduler) flush() { s.config.Session.Hub.Flush() }

func (s *Scheduler) refresh(ctx context.Context) { s.config.Session.Hub.Refresh(ctx) }

func (s *Scheduler) reportRequeue(e *entry, w wakeup) {
	event := api.Event{Type: api.EventRequeue, Instance: e.key.String(), Node: w.node, Object: w.object, Reason: w.reason, Message: w.message}
	if f := s.feeds[e.key.Kind]; f != nil {
		event.Graph = f.compiled.Name()
	}
	s.config.Stream.Emit(event)
}

func (s *Scheduler) prepare(e *entry, trigger pass.Trigger) func(context.Context) pass.Result {
	f := s.feeds[e.key.Kind]
	if f == nil && e.memory.HasRequestedLoan() { // the instance must be handed back even if its graph is gone
		request := s.request(e, e.compiled)
		return func(ctx context.Context) pass.Result { return pass.Run(ctx, request) }
	} else if f == nil {
		s.drop(e)
		return nil
	}
	live, known := f.get(e, s.selects)
	var document *unstructured.Unstructured
	if !s.config.Run.Apply && f.compiled.Runnable() {
		document = s.snapshot.Selection.Documents[e.key].Object
	}
	switch {
	case !known: // its subscription will requeue it
		return nil
	case live == nil && document == nil && !e.memory.OutlastsInstance():
		s.tellSteering(e.key, nil, assess.Verdict{})
		s.drop(e)
		return nil
	}

	s.initEntry(e, live)
	e.compiled = f.compiled
	request := s.request(e, f.compiled)
	request.Live, request.Document, request.Trigger, request.IsNested = live, document, trigger, e.nested != nil
	request.PlanDeletion, request.Cached = live != nil && s.toDelete[live.GetUID()], func() *unstructured.Unstructured { return s.cached(e.key) }
	return func(ctx context.Context) pass.Result {
		result := pass.Run(ctx, request)
		if nested := request.Subscriptions.Children(request.Snapshot.Serves); len(nested) > 0 && result.Phase != assess.Blocked {
			s.queue.inbox.post(func() { s.followNested(nested) })
		}
		if s.config.Steering != nil && !result.Unfinished && !result.Requeue.OnSync {
			s.queue.inbox.post(func() { s.tellSteering(e.key, live, result.Verdict) })
		}
		return result
	}
}

func (s *Scheduler) request(e *entry, rgd *definition.Compiled) pass.Request {
	return pass.Request{
		Env: pass.Env{
			Session: s.config.Session, Snapshot: s.snapshot, Compiled: rgd, Emit: s.emit, AwaitsRollouts: s.config.Run.Wait,
			SendsDryRuns: s.config.Steering != nil && !s.config.Run.Apply, Borrowed: s.borrowed,
		},
		Target: pass.Target{Key: e.key, Ended: e.ended}, Subscriptions: e.subscriptions, Memory: e.memory,
	}
}

// emit emits a pass's event. If the stream was left unopened because no graph can run, the first event about real work opens it.
func (s *Scheduler) emit(event api.Event) {
	if event.Type != api.EventWait && event.Type != api.EventReady {
		s.config.Stream.Open()
	}
	s.config.Stream.Emit(event)
}

// Retract deletes the children that were created for instances that turn out to be gone. Call it after [Scheduler.Run].
func (s *Scheduler) Retract(ctx context.Context) {
	var requests []pass.Request
	for _, e := range s.queue.entries {
		if f := s.feeds[e.key.Kind]; f != nil && e.memory.HasOpenCreates() {
			requests = append(requests, s.request(e, f.compiled))
		}
	}
	pace.Map(s.config.Session.Options.Concurrency, requests, func(r pass.Request) struct{} {
		pass.Retract(ctx, r)
		return struct{}{}
	})
}

// initEntry creates an entry's memory and subscriptions if needed. An instance that was recreated with the same name gets a new memory.
func (s *Scheduler) initEntry(e *entry, live *unstructured.Unstructured) {
	if e.subscriptions == nil {
		e.memory = pass.NewMemory(nil, nil)
		e.subscriptions = cluster.NewSubscriptions(s.config.Session.Hub, e.key, func(role cluster.Role, event watch.Event) {
			w := wakeupFor(role, event, !s.config.Run.Apply)
			s.queue.inbox.post(func() { s.queue.wake(e, w) })
		})
	}
	if live != nil && e.uid != live.GetUID() {
		e.uid, e.memory = live.GetUID(), pass.NewMemory(live, e.memory)
	}
}

// drop forgets an instance that is gone or out of scope.
func (s *Scheduler) drop(e *entry) {
	s.queue.drop(e)
	if e.subscriptions != nil {
		e.subscriptions.Close()
	}
	if e.nested != nil {
		e.nested.Close()
	}
}
