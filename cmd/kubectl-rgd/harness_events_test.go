package main_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// awaitEvent waits, with -o json, for an event of that type whose JSON line
// matches every pattern, as in awaitEvent(reconcile.EventDrift, `"name":"web"`).
func (p *process) awaitEvent(eventType reconcile.EventType, patterns ...string) reconcile.Event {
	p.t.Helper()
	line := p.await(p.stdout, fmt.Sprintf("%s event with %#q", eventType, patterns), func(line string) bool {
		var event reconcile.Event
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

// events returns all that have been printed so far, awaited or not.
func (p *process) events() []reconcile.Event {
	p.t.Helper()
	return parseEvents(p.t, p.stdout.String())
}

// parseEvents leaves out a last line that is not complete yet.
func parseEvents(t testing.TB, text string) (events []reconcile.Event) {
	t.Helper()
	for line := range strings.Lines(text[:strings.LastIndex(text, "\n")+1]) {
		var event reconcile.Event
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatalf("not an event: %v: %s", err, line)
		}
		events = append(events, event)
	}
	return events
}

// ofType returns the events of one type.
func ofType(events []reconcile.Event, eventType reconcile.EventType) []reconcile.Event {
	return filter(events, func(e reconcile.Event) bool { return e.Type == eventType })
}
