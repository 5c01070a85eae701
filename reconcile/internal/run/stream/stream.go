// Package stream delivers events to a reader without ever blocking the sender. It folds repeated
// errors into one event with a count, and limits the memory that a blocked reader can cost.
package stream

import (
	"fmt"
	"sync"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
)

const (
	// maxBacklog limits the bytes of undelivered events. An event counts as eventBytes plus its message and changes.
	maxBacklog = 32 << 20
	eventBytes = 512
	// Within foldWindow, an error is shown once and its repeats are counted.
	foldWindow = 5 * time.Second
	// maxDriftCounts limits the number of distinct fields whose drift is counted.
	maxDriftCounts = 1000
)

// A Stream buffers events until it is opened, and then delivers them. It is safe for concurrent use.
type Stream struct {
	wake pace.Signal

	mu             sync.Mutex
	backlog        []api.Event
	bytes          int
	dropped        int
	counts         map[api.EventType]int
	drift          map[api.DriftCount]int
	outline        api.Outline
	folds          map[foldKey]*folded
	opened, closed bool
}

type foldKey struct {
	graph, instance, resource, message string
	object                             api.ObjectRef
}

type folded struct {
	until time.Time
	count int
	last  api.Event
}

// New returns a stream that is not open yet.
func New() *Stream {
	return &Stream{wake: pace.NewSignal(), counts: map[api.EventType]int{}, drift: map[api.DriftCount]int{}, folds: map[foldKey]*folded{}}
}

// Emit sets the event's time and queues it. It never blocks.
func (s *Stream) Emit(event api.Event) {
	defer s.wake.Raise()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	event.Time = time.Now()
	s.countLocked(event)
	if !s.foldLocked(event) {
		s.appendLocked(event)
	}
}

// Open starts delivering events. It is called once the run has started, so that a failed start prints only its error.
func (s *Stream) Open() { s.set(&s.opened) }

// Close drops all later events, and the earlier ones too if the stream was never opened.
func (s *Stream) Close() { s.set(&s.closed) }

func (s *Stream) set(flag *bool) {
	s.mu.Lock()
	*flag = true
	s.mu.Unlock()
	s.wake.Raise()
}

// Widen adds names to the outline, which keeps the longest. The reader sees only the names added before the first event is drained.
func (s *Stream) Widen(more api.Outline) {
	longer := func(a, b string) string {
		if len(b) > len(a) {
			return b
		}
		return a
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outline = api.Outline{Instance: longer(s.outline.Instance, more.Instance), Object: longer(s.outline.Object, more.Object), CRD: longer(s.outline.CRD, more.CRD)}
}

// Outline returns the longest names so far.
func (s *Stream) Outline() api.Outline {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outline
}

func (s *Stream) appendLocked(event api.Event) {
	if s.bytes >= maxBacklog {
		s.dropped++
		return
	}
	s.backlog, s.bytes = append(s.backlog, event), s.bytes+eventBytes+len(event.Message)
	for _, change := range event.Changes {
		s.bytes += len(change.Path) + bytesOf(change.Live) + bytesOf(change.Desired)
	}
}

// bytesOf estimates the memory of a JSON value.
func bytesOf(value any) int {
	size := 16
	switch value := value.(type) {
	case string:
		size += len(value)
	case []any:
		for _, item := range value {
			size += bytesOf(item)
		}
	case map[string]any:
		for key, item := range value {
			size += len(key) + bytesOf(item)
		}
	}
	return size
}

// foldLocked reports whether the event is a repeat that is only counted.
func (s *Stream) foldLocked(event api.Event) bool {
	if event.Type != api.EventError {
		return false
	}
	key := foldKey{event.Graph, event.Instance, event.Resource, event.Message, event.Object}
	fold := s.folds[key]
	if fold == nil {
		s.folds[key] = &folded{until: event.Time.Add(foldWindow)}
		return false
	}
	fold.count, fold.last = fold.count+1, event
	return true
}

// take returns the events that are ready for delivery, and whether repeats of some error are still being counted.
func (s *Stream) take(unfold bool) (events []api.Event, folding, closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.opened {
		return nil, false, s.closed
	}
	now := time.Now()
	if unfold || s.closed {
		s.unfoldLocked(now)
	}
	events, s.backlog, s.bytes = s.backlog, nil, 0
	if s.dropped > 0 {
		events = append(events, api.Event{
			Time: now, Type: api.EventError, Reason: "EventsDropped",
			Message: fmt.Sprintf("%s dropped because the output was blocked; reconciling was not affected", phrase.Count(s.dropped, "event")),
		})
		s.dropped = 0
	}
	return events, len(s.folds) > 0, s.closed
}

func (s *Stream) unfoldLocked(now time.Time) {
	for key, fold := range s.folds {
		if now.Before(fold.until) && !s.closed {
			continue
		}
		if fold.count == 0 {
			delete(s.folds, key)
			continue
		}
		fold.last.Time, fold.last.Count = now, fold.count
		s.appendLocked(fold.last)
		fold.count, fold.until = 0, now.Add(foldWindow)
	}
}

// Drain passes the events to emit. It blocks until the stream is closed and empty, or emit returns an error.
func (s *Stream) Drain(emit func(api.Event) error) error {
	var tick <-chan time.Time
	for unfold := false; ; {
		events, folding, closed := s.take(unfold)
		for _, event := range events {
			event.Time = event.Time.Truncate(time.Millisecond)
			if err := emit(event); err != nil {
				return err
			}
		}
		if closed {
			return nil
		}
		if folding && tick == nil {
			tick = time.After(time.Second)
		}
		select {
		case <-s.wake:
			unfold = false
		case <-tick:
			unfold, tick = true, nil
		}
	}
}
