package schedule

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/pass"
)

// An owner is what the queue needs from the scheduler. Every method except refresh is called on the queue's goroutine.
type owner interface {
	// prepare returns the pass to run for an entry, or nil if there is nothing to run now.
	prepare(*entry, pass.Trigger) func(context.Context) pass.Result
	reportRequeue(*entry, wakeup)
	// keepsTrying reports whether a transient error is retried without limit.
	keepsTrying(*entry) bool
	// mayEnd reports whether the run is over if nothing is queued.
	mayEnd() bool
	// flush returns once every change that a cache holds has been posted.
	flush()
	// refresh is called before each resync, and may block.
	refresh(context.Context)
}

// A queue runs passes, never two at once for one instance. One goroutine owns its state; other goroutines post to its inbox.
type queue struct {
	owner       owner
	concurrency int
	resync      time.Duration
	inbox       inbox

	// No pass runs before started is set. Setting fatal ends the run.
	started bool
	fatal   error

	entries map[object.Key]*entry
	// The urgent lane holds repairs and edits. It is served before the bulk lane, which holds first passes and resyncs.
	urgent, bulk []*entry
	// running counts the passes in progress. Of those, active counts the ones that hold a worker, as they have not yielded it.
	running, active, activeBulk int
	// awaited holds the entries that a syncing cache or a timer will requeue. The run does not end while there are any.
	awaited map[*entry]bool
	// tornDown counts the finished teardowns, and teardownVersions holds the versions of kro that they assumed.
	tornDown         int
	teardownVersions once.Set[*dialect.Dialect]
	returns          []pass.Return
}

func newQueue(o owner, concurrency int, resync time.Duration) *queue {
	return &queue{
		owner: o, concurrency: concurrency, resync: resync, inbox: inbox{ready: pace.NewSignal()},
		entries: map[object.Key]*entry{}, awaited: map[*entry]bool{},
	}
}

// run blocks until ctx ends or the work is done, and then waits for the running passes. The passes use the work context.
func (q *queue) run(ctx, work context.Context) {
	var resyncs sync.WaitGroup
	resyncing, stopResync := context.WithCancel(ctx)
	if q.resync > 0 {
		resyncs.Go(func() { q.resyncForever(resyncing) })
	}
	for flushed := false; ; {
		q.inbox.runAll()
		if ctx.Err() != nil || q.fatal != nil {
			break
		}
		q.dispatch(work)
		if !q.finished() {
			flushed = false
			select {
			case <-q.inbox.ready:
			case <-ctx.Done():
			}
			continue
		}
		if flushed {
			break
		}
		// A write is in the caches before its pass ends. But if the watch delivered it first, its wakeups may not have been posted yet.
		q.owner.flush()
		flushed = true
	}
	stopResync()
	resyncs.Wait()
	for q.running > 0 {
		<-q.inbox.ready
		q.inbox.runAll()
	}
	for _, e := range q.entries {
		e.stopTimer()
	}
}

func (q *queue) finished() bool {
	return q.running+len(q.urgent)+len(q.bulk)+len(q.awaited) == 0 && q.owner.mayEnd()
}

func (q *queue) resyncForever(ctx context.Context) {
	for pace.Sleep(ctx, q.resync) {
		q.owner.refresh(ctx)
		q.inbox.post(func() {
			for _, key := range object.SortedKeys(q.entries) {
				q.wake(q.entries[key], wakeup{reason: "Resync", message: "resync", bulk: true, retryRefused: true})
			}
		})
	}
}

// entry returns an instance's entry, and creates it if needed.
func (q *queue) entry(key object.Key) *entry {
	if q.entries[key] == nil {
		q.entries[key] = &entry{key: key}
	}
	return q.entries[key]
}

// drop forgets an instance. It must not be in a pass.
func (q *queue) drop(e *entry) {
	e.stopTimer()
	delete(q.entries, e.key)
	delete(q.awaited, e)
}

// wake queues an entry, unless the wakeup is the echo of its own pass.
func (q *queue) wake(e *entry, w wakeup) {
	if w.at.IsZero() {
		w.at = time.Now()
	}
	switch {
	case q.entries[e.key] != e:
		return
	case e.running && len(e.deferred) >= maxWakeups:
		e.deferred[len(e.deferred)-1] = wakeup{retryRefused: true}
		return
	case e.running:
		e.deferred = append(e.deferred, w)
		return
	case e.last.Effects.Echoes.Has(w.echo):
		return
	}

	if w.edit.Object != nil && len(e.next.Edits) < maxWakeups {
		e.next.Edits = append(e.next.Edits, w.edit)
	}
	if e.next.Woken.IsZero() {
		e.next.Woken = w.at
	}
	e.next.RetryRefused = e.next.RetryRefused || w.retryRefused

	wanted, waiting := urgentLane, &q.urgent
	if w.bulk {
		wanted, waiting = bulkLane, &q.bulk
	}
	if e.lane >= wanted {
		return
	}
	if w.reason != "" {
		q.owner.reportRequeue(e, w)
	}
	e.lane, *waiting = wanted, append(*waiting, e)
}

// retryNow ends the back-off of every instance that has failed.
func (q *queue) retryNow(w wakeup) {
	for _, e := range q.entries {
		if e.retries > 0 {
			e.retries = 0
			q.wake(e, w)
		}
	}
}

// maxYielded limits the passes that wait for a shared list, each of which keeps its assessment in memory.
const maxYielded = 1000

// dispatch starts passes. There are more workers than request slots, so that passes stuck on one slow
// kind leave room for others. Half of the workers are reserved for the urgent lane.
func (q *queue) dispatch(work context.Context) {
	for q.started && q.active < 4*q.concurrency && q.running-q.active < maxYielded {
		var e *entry
		switch {
		case len(q.urgent) > 0:
			e, q.urgent = q.urgent[0], q.urgent[1:]
		case len(q.bulk) > 0 && q.activeBulk < 2*q.concurrency:
			e, q.bulk = q.bulk[0], q.bulk[1:]
		default:
			return
		}
		if e.lane != idle { // an entry that was promoted is in both lanes
			q.start(work, e)
		}
	}
}

func (q *queue) start(work context.Context, e *entry) {
	bulk, trigger := e.lane == bulkLane, e.next
	e.lane = idle
	run := q.owner.prepare(e, trigger)
	if run == nil {
		return
	}
	e.stopTimer()
	e.running, e.next = true, pass.Trigger{}
	q.running++
	q.active++
	if bulk {
		q.activeBulk++
		work = kube.Bulk(work)
	}
	freeWorker := sync.OnceFunc(func() {
		q.active--
		if bulk {
			q.activeBulk--
		}
	})
	go func() {
		result := run(pace.WithYield(work, func() { q.inbox.post(freeWorker) }))
		q.inbox.post(func() {
			freeWorker()
			q.running--
			q.complete(e, trigger, result)
		})
	}()
}

// complete records the result of a pass, and decides when the next pass runs.
func (q *queue) complete(e *entry, trigger pass.Trigger, result pass.Result) {
	e.repeats++
	if !result.Requeue.Now {
		e.repeats = 0
	} else if e.repeats > pass.MaxImmediateRequeues {
		result.Verdict, result.Requeue.Now, result.Unfinished, result.Requeue.After = pass.NotConverging(), false, false, 0
	}
	e.running, e.last, e.unanswered = false, result, cmp.Or(result.Effects.Unanswered, e.unanswered)
	if result.Unfinished { // the next pass takes over this pass's trigger
		e.next.Woken, e.next.Edits = trigger.Woken, trigger.Edits
	} else {
		e.concluded = &result
	}
	if result.Effects.ToreDown {
		q.tornDown++
		q.teardownVersions.Add(result.KroVersion)
	}
	if result.Effects.Return != (pass.Return{}) {
		q.returns = append(q.returns, result.Effects.Return)
	}

	delete(q.awaited, e)
	if result.Requeue.OnSync || result.Requeue.Awaited {
		q.awaited[e] = true
	}
	switch retry := result.Verdict.Reasons.Retry(); {
	case result.Requeue.Now:
		q.wake(e, wakeup{})
	case result.Requeue.OnReload: // retry, because a new snapshot that changes nothing requeues nothing
		q.retry(e, assess.RetryPatiently, false, 0)
	case result.Unfinished:
	case retry != assess.NoRetry:
		q.retry(e, retry, retry != assess.RetryQuietly, result.Requeue.After)
	default:
		e.retries = 0
		if result.Requeue.After > 0 {
			q.wakeAfter(e, result.Requeue.After)
		}
	}
	deferred := e.deferred
	e.deferred = nil
	for _, w := range deferred {
		q.wake(e, w)
	}
}

// maxTries limits the attempts for each class of error, in a run that does not keep trying. Seven attempts take over 15 s.
var maxTries = map[assess.Retry]int{assess.RetryQuietly: 1, assess.RetrySoon: pace.FewTries, assess.RetryPatiently: 7}

// retry is the one place that schedules another try after an error.
func (q *queue) retry(e *entry, class assess.Retry, report bool, sooner time.Duration) {
	e.retries++
	if e.retries >= maxTries[class] && !q.owner.keepsTrying(e) {
		return
	}
	delay := pace.RetryDelay(e.retries)
	if sooner > 0 {
		delay = min(delay, sooner)
	}
	if report {
		q.owner.reportRequeue(e, wakeup{reason: "Retry", message: fmt.Sprintf("retry %d in %s", e.retries, phrase.Duration(delay))})
	}
	q.awaited[e] = true
	q.wakeAfter(e, delay)
}

func (q *queue) wakeAfter(e *entry, delay time.Duration) {
	e.timer = time.AfterFunc(delay, func() {
		q.inbox.post(func() { q.wake(e, wakeup{bulk: true}) })
	})
}
