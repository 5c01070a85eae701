package reconcile

import (
	"fmt"
	"maps"
	"sync"
	"time"
)

const (
	// maxBacklog bounds the bytes that a blocked reader can cost. An event counts
	// as eventBytes and its values.
	maxBacklog = 32 << 20
	eventBytes = 512
	// Within foldWindow, a row is shown this often before its repeats are counted instead.
	foldWindow       = 5 * time.Second
	requeuesUnfolded = 5
	failuresUnfolded = 1
)

// A stream carries events to the caller without ever blocking their source.
type stream struct {
	wake chan struct{}

	mu      sync.Mutex
	backlog []Event
	bytes   int
	dropped int
	counts  map[EventType]int
	folds   map[foldKey]*folded
	// opened is false while the run may still end with nothing but an error.
	opened, closed bool
}

type foldKey struct {
	kind                               EventType
	graph, instance, resource, message string
	object                             ObjectRef
}

type folded struct {
	until        time.Time
	shown, count int
	last         Event
}

func newStream() *stream {
	return &stream{wake: make(chan struct{}, 1), counts: map[EventType]int{}, folds: map[foldKey]*folded{}}
}

func (s *stream) emit(event Event) {
	defer signal(s.wake)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	event.Time = time.Now()
	s.counts[event.Type]++
	if !s.foldLocked(event) {
		s.appendLocked(event)
	}
}

func (s *stream) open() { s.set(&s.opened) }

// close drops all later events, and the earlier ones too if the stream was never opened.
func (s *stream) close() { s.set(&s.closed) }

func (s *stream) set(flag *bool) {
	s.mu.Lock()
	*flag = true
	s.mu.Unlock()
	signal(s.wake)
}

func (s *stream) totals() map[EventType]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.counts)
}

func (s *stream) appendLocked(event Event) {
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
func (s *stream) foldLocked(event Event) bool {
	unfolded := requeuesUnfolded
	if event.Type == EventError {
		unfolded = failuresUnfolded
	} else if event.Type != EventRequeue {
		return false
	}
	key := foldKey{event.Type, event.Graph, event.Instance, event.Resource, event.Message, event.Object}
	if s.folds[key] == nil {
		s.folds[key] = &folded{until: event.Time.Add(foldWindow)}
	}
	fold := s.folds[key]
	if fold.shown < unfolded {
		fold.shown++
		return false
	}
	fold.count, fold.last = fold.count+1, event
	return true
}

// take returns the events that are due, and whether some are still being counted.
func (s *stream) take(unfold bool) (events []Event, counting, closed bool) {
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
		events = append(events, Event{
			Time: now, Type: EventError, Reason: "EventsDropped",
			Message: fmt.Sprintf("%s dropped because the output was blocked; the work went on", count(s.dropped, "event")),
		})
		s.dropped = 0
	}
	return events, len(s.folds) > 0, s.closed
}

func (s *stream) unfoldLocked(now time.Time) {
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

// drain hands events to emit until the stream is closed and empty, or emit fails.
func (s *stream) drain(emit func(Event) error) error {
	var tick <-chan time.Time
	for unfold := false; ; {
		events, counting, closed := s.take(unfold)
		for _, event := range events {
			event.Time = event.Time.Truncate(time.Millisecond)
			if err := emit(event); err != nil {
				return err
			}
		}
		if closed {
			return nil
		}
		if counting && tick == nil {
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
