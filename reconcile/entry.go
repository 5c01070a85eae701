package reconcile

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

const (
	// onceTries is how often a run that ends by itself tries what may be a passing error.
	onceTries = 3
	// maxImmediate bounds the passes that follow each other for no outside reason.
	maxImmediate = 2 * churnRounds
	// maxWakeups bounds what is kept for an instance that is queued or in a pass.
	maxWakeups = 4096
)

type lane int

const (
	idle lane = iota
	bulkLane
	urgentLane
)

// An entry is the scheduler's record of one instance. A running pass owns its
// reader and memory.
type entry struct {
	key    objectKey
	uid    types.UID
	reader *reader
	memory *memory
	// nested follows an instance that is in scope only as another's child.
	nested *watch.Subscription

	lane    lane
	running bool
	// woken, edits and afresh are for the next pass.
	woken  time.Time
	edits  []edit
	afresh bool
	// deferred holds the wakeups that came during a pass, and may be its echoes.
	deferred []wakeup
	echoes   map[echo]bool

	timer              *time.Timer
	retries, immediate int
	// outcome is that of the last pass that came to a conclusion, if concluded.
	outcome              outcome
	concluded, finalized bool
}

func (e *entry) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

// A wakeup is a reason for a pass. One without a reason gets no row.
type wakeup struct {
	reason, message string
	at              time.Time
	node            string
	object          ObjectRef
	// echo is set if the instance's own pass can have caused it.
	echo echo
	edit edit
	bulk bool
	// afresh tries again what was refused for good.
	afresh bool
}

func (s *scheduler) entry(key objectKey) *entry {
	if s.entries[key] == nil {
		e := &entry{key: key, memory: newMemory()}
		e.reader = newReader(s.hub, key, func(as role, event watch.Event) {
			w := wakeupFor(as, event, !s.opts.Apply)
			s.inbox.post(func() { s.wake(e, w) })
		})
		s.entries[key] = e
	}
	return s.entries[key]
}

func echoOf(event watch.Event) echo {
	if event.Type == watch.Removed {
		return echo{uid: event.Object.GetUID()}
	}
	return echo{event.Object.GetUID(), versionOf(event.Object)}
}

func wakeupFor(as role, event watch.Event, keepEdit bool) wakeup {
	if event.Object == nil { // a cache has synced or failed
		return wakeup{bulk: true}
	}
	w := wakeup{at: time.Now(), object: refTo(event.Object), reason: "ChildChanged", message: "child changed"}
	switch as {
	case roleReference: // even our own write changes what the walk read
		w.reason, w.message = "ReferenceChanged", "reference changed"
		return w
	case roleWanted:
		w.reason, w.message = "ObjectChanged", "wanted object changed"
	default:
		w.node = applyset.Label(event.Object, applyset.LabelNode)
		if event.Type == watch.Removed {
			w.reason, w.message = "ChildRemoved", "child deleted or unlabelled"
		} else if w.bulk = event.Old != nil && onlyStatusChanged(event.Old, event.Object); w.bulk {
			w.message = "child changed: status"
		}
		if keepEdit && !w.bulk {
			w.edit = edit{event.Object, event.Type == watch.Removed}
		}
	}
	w.echo = echoOf(event)
	return w
}

func onlyStatusChanged(old, current *unstructured.Unstructured) bool {
	return current.GetGeneration() != 0 && instanceChange(old, current) == ""
}

// wake queues an entry, unless the wakeup is the echo of its own pass.
func (s *scheduler) wake(e *entry, w wakeup) {
	if w.at.IsZero() {
		w.at = time.Now()
	}
	switch {
	case s.entries[e.key] != e:
		return
	case e.running && len(e.deferred) >= maxWakeups:
		e.deferred[len(e.deferred)-1] = wakeup{afresh: true}
		return
	case e.running:
		e.deferred = append(e.deferred, w)
		return
	case e.echoes[w.echo]:
		return
	}

	if w.edit.object != nil && len(e.edits) < maxWakeups {
		e.edits = append(e.edits, w.edit)
	}
	if e.afresh = e.afresh || w.afresh; e.woken.IsZero() {
		e.woken = w.at
	}
	wanted := urgentLane
	if w.bulk {
		wanted = bulkLane
	}
	if e.lane >= wanted {
		return
	}
	if w.reason != "" {
		s.reportRequeue(e, w)
	}
	if e.lane = wanted; w.bulk {
		s.bulk = append(s.bulk, e)
	} else {
		s.urgent = append(s.urgent, e)
	}
}

func (s *scheduler) reportRequeue(e *entry, w wakeup) {
	event := Event{Type: EventRequeue, Instance: e.key.String(), Node: w.node, Object: w.object, Reason: w.reason, Message: w.message}
	if f := s.feeds[e.key.kind]; f != nil {
		event.Graph = f.blueprint.Name
	}
	s.stream.emit(event)
}

// complete takes the outcome of a pass, and decides on the next one.
func (s *scheduler) complete(e *entry, p *pass, out outcome) {
	e.running, e.echoes = false, p.echoes
	e.finalized = p.latest != nil && hasFinalizer(p.latest) && !out.gone
	if e.immediate++; !out.again {
		e.immediate = 0
	} else if e.immediate > maxImmediate {
		out = outcome{obstacles: []obstacle{failure(errStale, keepText)}}
	}
	if out.unfinished {
		e.edits, e.woken = slices.Concat(p.edits, e.edits), p.woken
	} else {
		e.outcome, e.concluded = out, true
		if out.gone && p.write && hasFinalizer(p.instance) {
			s.gone++
		}
	}

	delete(s.unsettled, e)
	if e.reader.syncing.Load() {
		s.unsettled[e] = true
	}
	switch {
	case out.again:
		s.wake(e, wakeup{})
	case out.unfinished:
	case out.wantsRetry():
		s.retry(e, out.after)
	default:
		if e.retries = 0; out.after > 0 {
			s.wakeAfter(e, out.after)
		}
	}
	deferred := e.deferred
	e.deferred = nil
	for _, w := range deferred {
		s.wake(e, w)
	}
}

// retry is the one place that schedules another try after an error.
func (s *scheduler) retry(e *entry, sooner time.Duration) {
	e.retries++
	if waits := s.opts.Wait && s.snapshot.trouble == nil; !waits && s.endsByItself() && e.retries >= onceTries {
		return
	}
	delay := retryDelay(e.retries)
	if sooner > 0 {
		delay = min(delay, sooner)
	}
	s.reportRequeue(e, wakeup{reason: "Retry", message: fmt.Sprintf("retry %d in %s", e.retries, rounded(delay))})
	s.unsettled[e] = true
	s.wakeAfter(e, delay)
}

func (s *scheduler) wakeAfter(e *entry, delay time.Duration) {
	e.timer = time.AfterFunc(delay, func() {
		s.inbox.post(func() { s.wake(e, wakeup{bulk: true}) })
	})
}

// drop forgets an instance that is gone or out of scope. It must not be in a pass.
func (s *scheduler) drop(e *entry) {
	e.stopTimer()
	e.reader.close()
	if e.nested != nil {
		e.nested.Close()
	}
	delete(s.entries, e.key)
	delete(s.unsettled, e)
}
