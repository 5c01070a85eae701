package harness

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// AwaitEvent waits, with -o json, for an event of that type whose JSON line
// matches every pattern, as in AwaitEvent(api.EventDrift, `"name":"web"`).
func (p *Process) AwaitEvent(eventType api.EventType, patterns ...string) api.Event {
	p.t.Helper()
	line := p.await(p.stdout, fmt.Sprintf("%s event with %#q", eventType, patterns), func(line string) bool {
		var event api.Event
		if json.Unmarshal([]byte(line), &event) != nil || event.Type != eventType {
			return false
		}
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(line) {
				return false
			}
		}
		return true
	})
	return parseEvents(p.t, line+"\n")[0]
}

// Events returns all that have been printed so far, awaited or not.
func (p *Process) Events() []api.Event {
	p.t.Helper()
	return parseEvents(p.t, p.stdout.String())
}

// parseEvents leaves out a last line that is not complete yet.
func parseEvents(t testing.TB, text string) (events []api.Event) {
	t.Helper()
	for line := range strings.Lines(text[:strings.LastIndex(text, "\n")+1]) {
		var event api.Event
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatalf("not an event: %v: %s", err, line)
		}
		events = append(events, event)
	}
	return events
}

// OfType returns the events of one type.
func OfType(events []api.Event, eventType api.EventType) []api.Event {
	return Filter(events, func(e api.Event) bool { return e.Type == eventType })
}

// Steps formats the Wave events as their reason, followed by the names of the instances for one that starts a wave or skips an instance.
func Steps(events []api.Event) (steps []string) {
	for _, e := range OfType(events, api.EventWave) {
		names := []string{e.Instance}
		if e.Reason == "Started" || e.Reason == "Planned" && e.Wave != nil {
			names = e.Wave.Instances
		}
		step := e.Reason
		for _, name := range names {
			_, name, _ = strings.Cut(name, "/")
			step = strings.TrimSpace(step + " " + name)
		}
		steps = append(steps, step)
	}
	return steps
}
