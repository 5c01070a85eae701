package stream

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
)

func TestAJournalReportsALastingConditionOnce(t *testing.T) {
	// A round lists the causes that occur in it. The word "keep" calls KeepPrevious instead.
	for name, c := range map[string]struct{ rounds, want []string }{
		"twice in one round":       {[]string{"a a"}, []string{"a"}},
		"in every round":           {[]string{"a", "a", "a"}, []string{"a", "", ""}},
		"beside a new cause":       {[]string{"a", "a b"}, []string{"a", "b"}},
		"after a round without it": {[]string{"a", "", "a"}, []string{"a", "", "a"}},
		"after a round that keeps": {[]string{"a", "keep", "a"}, []string{"a", "", ""}},
		"keeping lasts one round":  {[]string{"a", "keep", "", "a"}, []string{"a", "", "", "a"}},
		"keeping in a first round": {[]string{"keep a"}, []string{"a"}},
	} {
		var got []string
		var previous *once.Set[string]
		for _, round := range c.rounds {
			var emitted []string
			j := NewJournal(func(e api.Event) { emitted = append(emitted, e.Message) }, previous)
			for cause := range strings.FieldsSeq(round) {
				if cause == "keep" {
					j.KeepPrevious()
				} else {
					j.EmitOnce(cause, api.Event{Message: cause})
				}
			}
			got, previous = append(got, strings.Join(emitted, " ")), j.Causes()
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the rounds reported %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatMakesAnEventDistinct(t *testing.T) {
	for name, c := range map[string]struct {
		second api.Event
		want   int
	}{
		"the same event":  {api.Event{}, 1},
		"another reason":  {api.Event{Reason: "Other"}, 1},
		"another type":    {api.Event{Type: api.EventWait}, 2},
		"another graph":   {api.Event{Graph: "shop"}, 2},
		"another object":  {api.Event{Object: api.ObjectRef{Name: "other"}}, 2},
		"another message": {api.Event{Message: "other"}, 2},
	} {
		got := 0
		j := NewJournal(func(api.Event) { got++ }, nil)
		j.EmitDistinct(api.Event{})
		j.EmitDistinct(c.second)
		if got != c.want {
			t.Errorf("%s: got %d events, want %d", name, got, c.want)
		}
	}
}
