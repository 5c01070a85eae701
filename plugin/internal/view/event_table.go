package view

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	// Informers that start or stop within informerPause of each other share a row.
	informerPause = 2 * time.Second
	// After an event is first shown, its repeats are summed up in one row per period. conflictPeriod applies to the Drift and Repair
	// events of a conflict with another writer.
	requeuePeriod, conflictPeriod = 10 * time.Second, 30 * time.Second
)

// An EventTable prints events as rows, and collapses repeated events into a count. Each row is one write, and the header is part of
// the first write. It is safe for concurrent use.
type EventTable struct {
	// mu is held while writing, which is what keeps the rows in order.
	mu            sync.Mutex
	out           io.Writer
	stream        *tableStream
	headerWritten bool
	// prefix is written before the next row. Close sets it to a carriage return, to overwrite the ^C that a terminal has echoed.
	prefix string
	// lastTime is the time on the last row. A delayed row is never shown with an earlier time.
	lastTime time.Time
	err      error

	// informers holds Watch or Unwatch events, all of one type, until they are printed as a single row.
	informers []api.Event
	pause     *time.Timer
	repeats   map[instanceID][]*repeatCounter
}

type instanceID struct{ graph, instance string }

// A repeatCounter counts the repeats of an event that has already been shown.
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

// NewEventTable returns a table with default column widths. The caller must close it.
func NewEventTable(w io.Writer, style Style) *EventTable {
	return &EventTable{out: w, stream: newTableStream(eventTable(style, api.Outline{})), repeats: map[instanceID][]*repeatCounter{}}
}

// Begin sizes the columns. It must be called before the first event.
func (t *EventTable) Begin(outline api.Outline) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stream.table = eventTable(t.stream.style, outline)
}

// Print prints an event, now or as part of a later row. It returns the first write error, which may be from an earlier row.
func (t *EventTable) Print(e api.Event) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.Type == api.EventWatch || e.Type == api.EventUnwatch {
		t.holdInformer(e)
		return t.err
	}
	// An instance from a file is applied while informers are still starting, so that event does not end their shared row.
	appliesInstance := e.Node == "" && (e.Type == api.EventCreate || e.Type == api.EventUpdate)
	if e.Instance != "" && e.Type != api.EventGraph && !appliesInstance {
		t.flushInformers()
	}
	if !t.countRepeat(e) {
		t.write(e)
	}
	return t.err
}

// Close prints the pending informer events and repeat counts.
func (t *EventTable) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prefix = when(t.stream.style.columns() > 0, "\r")
	t.flushInformers()
	all := slices.Concat(slices.Collect(maps.Values(t.repeats))...)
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
		t.err = cmp.Or(err, write(t.out, t.prefix+text+attachments(t.stream.style, e)))
	}
	t.lastTime, t.headerWritten, t.prefix = e.Time, true, ""
}

// after calls f after a delay, with the lock held.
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
		t.write(informersRow(t.informers, t.stream.table))
		t.informers = nil
	}
}

// informersRow merges informer events into one event that fits on a line. It names the resources only if there is room for them.
func informersRow(events []api.Event, t table) api.Event {
	const roomInPipes = 80
	row := events[len(events)-1]
	if len(events) == 1 {
		return row
	}
	var scopes, parts []string
	resources := map[string][]string{}
	for _, e := range events {
		if resources[e.Message] == nil {
			scopes = append(scopes, e.Message)
		}
		resources[e.Message] = append(resources[e.Message], e.Resource)
	}
	for _, scope := range scopes {
		slices.Sort(resources[scope])
		parts = append(parts, scope+": "+strings.Join(slices.Compact(resources[scope]), ", "))
	}
	room := roomInPipes
	if columns := t.style.columns(); columns > 0 {
		room = columns - t.textColumn()
	}
	row.Resource, row.Message = count(len(events), "informer"), strings.Join(parts, "; ")
	if len(row.Message) > room {
		row.Message = "use -o json to list them"
	}
	return row
}

// countRepeat reports whether the event was counted as a repeat, in which case the caller must not print it. Before a Drift or Ready
// event, it prints the counts of the Requeue events that led to it. After Ready, the next Requeue is shown again.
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
		if f.count > 0 && f.last.Object != e.Object { // the repeats cover several members of a collection
			e.Object.Name = ""
		}
		f.last, f.count = e, f.count+1
		return true
	}
	f := &repeatCounter{cause: cause, last: e}
	f.period = t.after(period, func() { t.endPeriod(f, period) })
	t.repeats[id] = append(t.repeats[id], f)
	if e.Round > 0 { // the Conflict row was already shown, so even the first round is only counted
		f.count = 1
	}
	return e.Round > 0
}

// endPeriod prints a counter's total, and the totals of the instance's other counters of the same sort (requeues or conflicts). A
// counter with no repeats in this period is removed instead.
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

// flush prints and resets the counters, ordered by their latest event so that the last row shows the current state.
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
