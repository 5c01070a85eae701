package plugin

import (
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// These gates do not stand for changes, so they affect the exit code only if --fail-on names them.
const (
	gateForeign = "foreign"
	gateLeftOut = "left-out"
)

// changeGates returns the kinds of change. Without --fail-on, any of them makes diff exit 1.
func changeGates() []string {
	return []string{"create", "update", "delete", "release", "adopt", "fail", "unknown", "held", "drift", "breaking", "status", "unready"}
}

// gates returns the values that --fail-on accepts.
func gates() []string { return append(changeGates(), gateForeign, gateLeftOut) }

func planVerdict(plan *api.Plan, failOn []string) error {
	if n := plan.Summary.Unreadable; n > 0 {
		return fmt.Errorf("the plan is incomplete: live state could not be read or understood for %d of its entries", n)
	}
	found := trippedGates(plan, len(failOn) > 0)
	if len(failOn) == 0 {
		failOn = changeGates()
	}
	return commandResult(nil, slices.ContainsFunc(failOn, func(gate string) bool { return found[gate] }))
}

// trippedGates returns the gates that a plan trips, counting both what reconcile and what kro would do. If onResume is set, it also
// counts the changes that wait for a suspended instance to be resumed.
func trippedGates(plan *api.Plan, onResume bool) map[string]bool {
	found := map[string]bool{}
	note := func(gate string, trips bool) { found[gate] = found[gate] || trips }
	note(gateLeftOut, plan.Scope.LeftOut > 0 || plan.Scope.Uncounted != "")
	for _, o := range plan.Entries() {
		if o.OnResume && !onResume {
			continue
		}
		note(string(o.Action), true)
		if o.Kro != nil {
			note(string(o.Kro.Action), true)
		}
		note("held", o.HeldBy != "")
		note("breaking", len(o.Invalidates) > 0)
		note("drift", o.Cause == api.CauseDrift)
		note(gateForeign, len(o.Foreign) > 0)
		for _, c := range o.Changes {
			note("drift", c.Cause == api.CauseDrift)
			note("breaking", c.Breaking)
		}
	}
	for _, instance := range plan.Instances {
		if s := instance.Status; s != nil && (onResume || !s.OnResume) {
			note("status", true)
			note("unready", s.TurnsUnready())
		}
	}
	return found
}
