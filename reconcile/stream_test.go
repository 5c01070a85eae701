package reconcile

import (
	"strings"
	"testing"
)

func TestABlockedReaderCostsBoundedMemoryAndIsTold(t *testing.T) {
	s := newStream()
	s.open()
	for range maxBacklog + 7 {
		s.emit(Event{Type: EventCreate})
	}
	s.close()

	var got []Event
	if err := s.drain(func(e Event) error { got = append(got, e); return nil }); err != nil {
		t.Fatal(err)
	}
	if last := got[len(got)-1]; len(got) != maxBacklog+1 || !strings.HasPrefix(last.Message, "7 events dropped") {
		t.Errorf("got %d events, ending in %+v", len(got), last)
	}
	if total := s.totals()[EventCreate]; total != maxBacklog+7 {
		t.Errorf("the summary counts %d events", total)
	}
}
