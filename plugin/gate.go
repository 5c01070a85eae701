package plugin

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// These gates do not stand for changes, so they affect the exit code only if --fail-on names them.
const (
	gateForeign   = "foreign"
	gateLeftOut   = "left-out"
	gateUnchecked = "unchecked"
)

// gateIgnored stands for an edit that kro ignores. It has no word in --fail-on, but counts as a change without that flag.
const gateIgnored = "ignored"

// mergeGates returns what --gate fails on.
func mergeGates() []string {
	return []string{"delete", "fail", "unknown", "breaking", "unready", gateLeftOut, gateUnchecked}
}

// changeGates returns the kinds of change. Without --fail-on, any of them makes diff exit 1.
func changeGates() []string {
	return []string{"create", "update", "delete", "release", "adopt", "fail", "unknown", "held", "drift", "breaking", "status", "unready", string(api.RiskDataLoss), string(api.RiskRestart)}
}

// gates returns the values that --fail-on accepts.
func gates() []string { return append(changeGates(), gateForeign, gateLeftOut, gateUnchecked) }

// judge returns which of the words in failOn a plan trips.
func judge(plan *api.Plan, failOn []string) *api.Gate {
	found := trippedGates(plan, true)
	return &api.Gate{FailOn: failOn, Tripped: slices.DeleteFunc(slices.Clone(failOn), func(gate string) bool { return !found[gate] })}
}

// planVerdict returns the result of diff. A plan without a gate fails on every change that does not wait for a resume.
func planVerdict(plan *api.Plan) error {
	if err := plan.Incomplete(); err != nil {
		return err
	}
	if plan.Gate != nil {
		return commandResult(nil, len(plan.Gate.Tripped) > 0)
	}
	found := trippedGates(plan, false)
	return commandResult(nil, slices.ContainsFunc(append(changeGates(), gateIgnored), func(gate string) bool { return found[gate] }))
}

// trippedGates returns the gates that a plan trips, apart from its allowed rows. If onResume
// is set, it also counts the changes that wait for a suspended instance to be resumed.
func trippedGates(plan *api.Plan, onResume bool) map[string]bool {
	found := map[string]bool{}
	note := func(gate string, trips bool) { found[gate] = found[gate] || trips }
	note(gateLeftOut, plan.Scope.LeftOut > 0 || plan.Scope.Uncounted != "")
	note(gateUnchecked, len(plan.Checkable) > 0)
	for _, o := range plan.Entries() {
		if o.Allowed || o.OnResume && !onResume {
			continue
		}
		note(string(o.Action), true)
		note(string(o.Risk), true)
		note(gateIgnored, o.Kro != nil)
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
		if s := instance.Status; s != nil && !s.Allowed && (onResume || !s.OnResume) {
			note("status", true)
			note("unready", s.TurnsUnready())
		}
	}
	return found
}
