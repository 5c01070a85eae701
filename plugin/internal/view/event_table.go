package view

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	// Informers that start or stop within informerPause of each other share a row.
	informerPause = 2 * time.Second
	// After a first row, its repeats get one row in each of these periods.
	requeuePeriod, conflictPeriod = 10 * time.Second, 30 * time.Second
)

// An EventTable prints events as rows, and folds what repeats. It writes once for
// each row, and the header with the first. It is safe for concurrent use.
type EventTable struct {
	// mu is held while writing, which is what keeps the rows in order.
	mu            sync.Mutex
	out           io.Writer
	stream        *tableStream
	headerWritten bool
	// prefix precedes the next row. At the end, it goes back over the ^C that a terminal has echoed.
	prefix string
	// lastTime is the time of the last row. One that was held back does not go behind it.
	lastTime time.Time
	err      error

	// informers holds Watch or Unwatch events that wait for more of their type.
	informers []api.Event
	pause     *time.Timer
	// repeats holds the repeats of each instance.
	repeats map[instanceID][]*repeatCounter
}

type instanceID struct{ graph, instance string }

// A repeatCounter counts the repeats of a row that has been shown.
type repeatCounter struct {
	cause  repeatKey
	last   api.Event
	count  int
	period *time.Timer
}

type repeatKey struct {
	kind            api.EventType
	reason, subject string
}

// NewEventTable returns a table with the usual widths. It must be closed.
func NewEventTable(w io.Writer, style Style) *EventTable {
	return &EventTable{out: w, stream: newTableStream(eventTable(style, api.Outline{})), repeats: map[instanceID][]*repeatCounter{}}
}

// Begin sizes the columns. It must precede the first event.
func (t *EventTable) Begin(outline api.Outline) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stream.table = eventTable(t.stream.style, outline)
}

// Print returns the first failure of a write, which may be that of an earlier row.
func (t *EventTable) Print(e api.Event) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.Type == api.EventWatch || e.Type == api.EventUnwatch {
		t.holdInformer(e)
		return t.err
	}
	// An instance from a file is applied before the informers have all started.
	appliesInstance := e.Node == "" && (e.Type == api.EventCreate || e.Type == api.EventUpdate)
	if e.Instance != "" && e.Type != api.EventGraph && !appliesInstance {
		t.flushInformers()
	}
	if !t.countRepeat(e) {
		t.write(e)
	}
	return t.err
}

// Close prints what was held back.
func (t *EventTable) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prefix = when(t.stream.style.columns() > 0, "\r")
	t.flushInformers()
	var all []*repeatCounter
	for _, counters := range t.repeats {
		all = append(all, counters...)
	}
	t.flush(all)
	t.forget(all)
	return t.err
}

func (t *EventTable) write(e api.Event) {
	if e.Time.Before(t.lastTime) {
		e.Time = t.lastTime
	}
	rows := [][]span{eventRow(e)}
	if !t.headerWritten {
		rows = slices.Insert(rows, 0, t.stream.header())
	}
	if t.err == nil {
		text, err := t.stream.next(rows...)
		t.err = cmp.Or(err, write(t.out, t.prefix+text))
	}
	t.lastTime, t.headerWritten, t.prefix = e.Time, true, ""
}

// after runs a function under the lock.
func (t *EventTable) after(delay time.Duration, f func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		f()
	})
}

func (t *EventTable) holdInformer(e api.Event) {
	if len(t.informers) > 0 && t.informers[0].Type != e.Type {
		t.flushInformers()
	}
	t.informers = append(t.informers, e)
	if t.pause != nil {
		t.pause.Stop()
	}
	t.pause = t.after(informerPause, t.flushInformers)
}

func (t *EventTable) flushInformers() {
	if len(t.informers) > 0 {
		t.pause.Stop()
		t.write(informersRow(t.informers))
		t.informers = nil
	}
}

// informersRow names the resources under each scope.
func informersRow(events []api.Event) api.Event {
	row := events[len(events)-1]
	if len(events) == 1 {
		return row
	}
	var scopes []string
	resources := map[string][]string{}
	for _, e := range events {
		if resources[e.Message] == nil {
			scopes = append(scopes, e.Message)
		}
		name := e.Resource
		if len(name) >= minTextWidth { // the group is what makes it long
			name, _, _ = strings.Cut(name, ".")
		}
		resources[e.Message] = append(resources[e.Message], name)
	}
	const scopesNamed = 6
	var parts []string
	for _, scope := range scopes[:min(len(scopes), scopesNamed)] {
		slices.Sort(resources[scope])
		parts = append(parts, scope+": "+strings.Join(slices.Compact(resources[scope]), ", "))
	}
	row.Resource = count(len(events), "informer")
	row.Message = join("; ", append(parts, when(len(scopes) > scopesNamed, "and "+count(len(scopes)-scopesNamed, "more scope")))...)
	return row
}

// countRepeat reports whether the event is only counted. A row that the Requeue rows of its
// instance have led to comes after their count, and once that is ready they start afresh.
func (t *EventTable) countRepeat(e api.Event) bool {
	id := instanceID{e.Graph, e.Instance}
	cause, period := repeatKey{e.Type, e.Reason, e.Object.String()}, conflictPeriod
	if e.Type == api.EventRequeue {
		cause.subject, period = cmp.Or(e.Node, cause.subject), requeuePeriod
	} else if e.Round == 0 {
		requeues := slices.DeleteFunc(slices.Clone(t.repeats[id]), func(f *repeatCounter) bool {
			return f.cause.kind != api.EventRequeue || e.Type == api.EventDrift && f.cause.subject != cmp.Or(e.Node, cause.subject)
		})
		if e.Type == api.EventDrift || e.Type == api.EventReady {
			t.flush(requeues)
		}
		if e.Type == api.EventReady {
			t.forget(requeues)
		}
		return false
	}

	i := slices.IndexFunc(t.repeats[id], func(f *repeatCounter) bool { return f.cause == cause })
	if i >= 0 {
		f := t.repeats[id][i]
		if f.count > 0 && f.last.Object != e.Object { // members of a collection
			e.Object.Name = ""
		}
		f.last, f.count = e, f.count+1
		return true
	}
	f := &repeatCounter{cause: cause, last: e}
	f.period = t.after(period, func() { t.endPeriod(f, period) })
	t.repeats[id] = append(t.repeats[id], f)
	if e.Round > 0 { // the Conflict row stands for the first
		f.count = 1
	}
	return e.Round > 0
}

// endPeriod prints the count of a fold, with those of its instance that came before, or forgets one that has none.
func (t *EventTable) endPeriod(f *repeatCounter, period time.Duration) {
	if f.count == 0 {
		t.forget([]*repeatCounter{f})
		return
	}
	t.flush(slices.DeleteFunc(slices.Clone(t.repeats[instanceID{f.last.Graph, f.last.Instance}]), func(other *repeatCounter) bool {
		return (other.last.Round > 0) != (f.last.Round > 0)
	}))
	f.period.Reset(period)
}

// flush keeps the order of the last repeats, so the last row says how things stand.
func (t *EventTable) flush(counters []*repeatCounter) {
	slices.SortStableFunc(counters, func(a, b *repeatCounter) int {
		return cmp.Or(a.last.Time.Compare(b.last.Time), cmp.Compare(a.last.Round, b.last.Round), cmp.Compare(a.last.Type, b.last.Type))
	})
	for _, f := range counters {
		if row := f.last; f.count > 0 {
			if f.count > 1 {
				row.Count = f.count
			}
			t.write(row)
			f.count = 0
		}
	}
}

func (t *EventTable) forget(counters []*repeatCounter) {
	for _, f := range counters {
		f.period.Stop()
		id := instanceID{f.last.Graph, f.last.Instance}
		if t.repeats[id] = slices.DeleteFunc(t.repeats[id], func(other *repeatCounter) bool { return other == f }); len(t.repeats[id]) == 0 {
			delete(t.repeats, id)
		}
	}
}
