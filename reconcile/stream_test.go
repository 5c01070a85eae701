package reconcile

import (
	"fmt"
	"strings"
	"testing"
)

func TestABlockedReaderCostsBoundedMemoryAndIsTold(t *testing.T) {
	megabyte := map[string]any{"items": []any{strings.Repeat("x", 1<<20)}}
	for name, c := range map[string]struct {
		event Event
		kept  int
	}{
		"many small events": {Event{Type: EventCreate}, maxBacklog / eventBytes},
		"a few large ones":  {Event{Type: EventCreate, Changes: []Change{{Live: megabyte}}}, maxBacklog >> 20},
	} {
		t.Run(name, func(t *testing.T) {
			const excess = 7
			s := newStream()
			s.open()
			for range c.kept + excess {
				s.emit(c.event)
			}
			s.close()

			var got []Event
			if err := s.drain(func(e Event) error { got = append(got, e); return nil }); err != nil {
				t.Fatal(err)
			}
			if last := got[len(got)-1]; len(got) != c.kept+1 || !strings.HasPrefix(last.Message, fmt.Sprint(excess, " events dropped")) {
				t.Errorf("got %d events, the last saying %q", len(got), last.Message)
			}
			if total := s.totals()[EventCreate]; total != c.kept+excess {
				t.Errorf("the summary counts %d events", total)
			}
		})
	}
}
