package stream

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestABlockedReaderCostsBoundedMemoryAndIsTold(t *testing.T) {
	megabyte := map[string]any{"items": []any{strings.Repeat("x", 1<<20)}}
	for name, c := range map[string]struct {
		event api.Event
		kept  int
	}{
		"many small events": {api.Event{Type: api.EventCreate}, maxBacklog / eventBytes},
		"a few large ones":  {api.Event{Type: api.EventCreate, Changes: []api.Change{{Live: megabyte}}}, maxBacklog >> 20},
	} {
		t.Run(name, func(t *testing.T) {
			const excess = 7
			s := New()
			s.Open()
			for range c.kept + excess {
				s.Emit(c.event)
			}
			s.Close()

			var got []api.Event
			if err := s.Drain(func(e api.Event) error { got = append(got, e); return nil }); err != nil {
				t.Fatal(err)
			}
			if last := got[len(got)-1]; len(got) != c.kept+1 || !strings.HasPrefix(last.Message, fmt.Sprint(excess, " events dropped")) {
				t.Errorf("got %d events, the last saying %q", len(got), last.Message)
			}
			if total := s.Totals()[api.EventCreate]; total != c.kept+excess {
				t.Errorf("the summary counts %d events", total)
			}
		})
	}
}
