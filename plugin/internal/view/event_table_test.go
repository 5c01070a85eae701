package view

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestRepeatsFold(t *testing.T) {
	event := func(kind api.EventType, round int) api.Event {
		return api.Event{Type: kind, Instance: "default/a", Object: ref("Pod", "p"), Round: round}
	}
	watch := func(resource, scope string) api.Event {
		return api.Event{Type: api.EventWatch, Resource: resource, Message: scope}
	}
	requeue, drift, ready := event(api.EventRequeue, 0), event(api.EventDrift, 0), event(api.EventReady, 0)
	other := requeue
	other.Instance = "default/b"
	var aMinute api.Event // stands for that much silence
	for name, c := range map[string]struct {
		events []api.Event
		want   []string
	}{
		"the informers of a start": {
			[]api.Event{watch("crds", "all"), {Type: api.EventGraph, Graph: "g"}, event(api.EventCreate, 0), watch("pods", "here"), watch("jobs", "here"), ready},
			[]string{"- Graph g", "default/a Create Pod/p", "- Watch 3 informers all: crds; here: jobs, pods", "default/a Ready Pod/p"},
		},
		"an informer with nothing after it": {[]api.Event{watch("pods", "here"), aMinute, watch("jobs", "here")}, []string{"- Watch pods here", "- Watch jobs here"}},
		"a rollout": {
			[]api.Event{requeue, requeue, other, requeue, requeue, ready, requeue},
			[]string{"default/a Requeue Pod/p", "default/b Requeue Pod/p", "default/a Requeue Pod/p (3 more times)", "default/a Ready Pod/p", "default/a Requeue Pod/p"},
		},
		"repeats are told with no further event": {
			[]api.Event{requeue, requeue, requeue, aMinute, other, requeue},
			[]string{"default/a Requeue Pod/p", "default/a Requeue Pod/p (2 more times)", "default/b Requeue Pod/p", "default/a Requeue Pod/p"},
		},
		"drift that is no fight": {[]api.Event{drift, drift}, []string{"default/a Drift Pod/p", "default/a Drift Pod/p"}},
		"a fight that ends in drift": {
			[]api.Event{event(api.EventDrift, 6), event(api.EventRepair, 6), event(api.EventDrift, 7), event(api.EventRepair, 7), event(api.EventDrift, 8), aMinute, ready},
			[]string{"default/a Repair Pod/p (2 more times)", "default/a Drift Pod/p (3 more times)", "default/a Ready Pod/p"},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			table := NewEventTable(&out, Style{})
			for _, e := range c.events {
				e.Time = time.Now()
				if e.Type == "" {
					time.Sleep(time.Minute)
				} else if err := table.Print(e); err != nil {
					t.Fatal(err)
				}
			}
			if err := table.Close(); err != nil {
				t.Fatal(err)
			}
			var got []string
			for line := range strings.Lines(out.String()) {
				got = append(got, strings.Join(strings.Fields(line)[1:], " "))
			}
			if diff := cmp.Diff(c.want, got[1:]); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		})
	}
}

func TestColumnsStayUnderTheirHeader(t *testing.T) {
	outline := api.Outline{Instance: "team-payments/checkout-eu", Object: "ConfigMap/checkout-eu-settings"}
	for width := 72; width <= 200; width += 8 {
		layout := eventTable(Style{Width: terminal(width)}, outline)
		header := streamed(t, layout, layout.header())
		for size := 1; size < 60; size++ {
			name := strings.Repeat("n", size)
			row := streamed(t, layout, eventRow(api.Event{Type: api.EventDrift, Instance: name, Object: api.ObjectRef{Kind: "K", Name: name}, Message: strings.Repeat("word ", 30) + "end"}))
			for line := range strings.Lines(row) {
				event, detail := strings.Index(line, "Drift"), strings.Index(line, "word")
				if twwidth.Width(strings.TrimSuffix(line, "\n")) > width ||
					event >= 0 && event != strings.Index(header, "EVENT") || detail >= 0 && detail != strings.Index(header, "DETAIL") {
					t.Fatalf("at %d columns:\n%s%s", width, header, row)
				}
			}
		}
	}
}
