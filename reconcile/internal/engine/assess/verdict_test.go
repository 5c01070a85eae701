package assess_test

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess/assesstest"
)

func TestVerdictOf(t *testing.T) {
	wait, failure := assess.Obstacle{Type: api.EventWait}, assess.Obstacle{Type: api.EventError}
	node := func(state api.State) assess.Obstacle { return assess.Obstacle{State: state} }
	for _, c := range []struct {
		name    string
		phase   assess.Phase
		reasons assess.Obstacles
		want    api.State
	}{
		{"converging", assess.Converging, nil, api.StateReady},
		{"suspended", assess.Suspended, nil, api.StateSuspended},
		{"blocked", assess.Blocked, nil, api.StateUnserved},
		{"tearing down", assess.TearingDown, nil, api.StateDeleting},
		{"finalized", assess.Finalized, nil, api.StateDeleting},
		{"a wait", assess.Converging, assess.Obstacles{wait}, api.StateWaiting},
		{"a conflict", assess.Converging, assess.Obstacles{{Type: api.EventConflict}}, api.StateFailed},
		{"a failure between waits", assess.Converging, assess.Obstacles{wait, failure, wait}, api.StateFailed},
		{"a wait is worse than drift", assess.Converging, assess.Obstacles{wait, node(api.StateDrifted)}, api.StateWaiting},
		{"drift is worse than an unread node", assess.Converging, assess.Obstacles{node(api.StateDrifted), node(api.StateNotVisible)}, api.StateDrifted},
		{"an unread node is not ready", assess.Converging, assess.Obstacles{node(api.StateNotVisible)}, api.StateNotVisible},
		{"only a child is being deleted", assess.Converging, assess.Obstacles{node(api.StateDeleting)}, api.StateWaiting},
		{"a reason outranks the phase", assess.Blocked, assess.Obstacles{node(api.StateNotVisible)}, api.StateNotVisible},
	} {
		assesstest.Equal(t, c.name, assess.VerdictOf(c.phase, c.reasons).State, c.want)
	}
}

func TestAssessmentVerdict(t *testing.T) {
	status := func(state, ready string) assess.Status {
		return assess.Status{Fields: map[string]any{"state": state, "conditions": []any{map[string]any{"type": "Ready", "status": ready}}}}
	}
	notReady := assess.Obstacles{{Type: api.EventWait, Reason: "NotReady", Node: "web"}}
	failing := assess.Status{Obstacles: assess.Obstacles{{Type: api.EventError, Reason: "ExpressionFailed", Node: "status"}}}
	for _, c := range []struct {
		name      string
		phase     assess.Phase
		status    assess.Status
		obstacles assess.Obstacles
		want      api.State
		reasons   []string
	}{
		{"ready", assess.Converging, status("ACTIVE", "True"), nil, api.StateReady, nil},
		{"the built-in condition adds no reason", assess.Converging, status("IN_PROGRESS", "False"), notReady, api.StateWaiting, []string{"NotReady web"}},
		{"its own condition is False", assess.Converging, status("ACTIVE", "False"), nil, api.StateWaiting, []string{"ConditionNotMet"}},
		{"its own condition is Unknown", assess.Converging, status("ACTIVE", "Unknown"), nil, api.StateWaiting, []string{"ConditionNotMet"}},
		{"its own True condition hides no wait", assess.Converging, status("IN_PROGRESS", "True"), notReady, api.StateWaiting, []string{"NotReady web"}},
		{"a status expression fails", assess.Converging, failing, notReady, api.StateFailed, []string{"NotReady web", "ExpressionFailed status"}},
		{"suspension outranks a failure", assess.Suspended, failing, nil, api.StateSuspended, []string{"ExpressionFailed status"}},
	} {
		got := (&assess.Assessment{Phase: c.phase}).Verdict(c.status, c.obstacles)
		assesstest.Equal(t, c.name+": state", got.State, c.want)
		assesstest.Equal(t, c.name+": reasons", assesstest.Reasons(got.Reasons), c.reasons)
	}
}
