package plugin

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestEachGateTripsOnWhatItNames(t *testing.T) {
	type object = api.ObjectPlan
	with := func(p api.InstancePlan) api.Plan {
		return api.Plan{Instances: []api.InstancePlan{p}}
	}
	child := func(o object) api.Plan { return with(api.InstancePlan{Objects: []object{o}}) }
	untouched := func(o object) api.Plan { return with(api.InstancePlan{Untouched: []object{o}}) }
	status := func(s api.StatusPlan) api.Plan { return with(api.InstancePlan{Status: &s}) }
	drift, kroDeletes := []api.Change{{Cause: api.CauseDrift}}, &api.KroPlan{Action: api.ActionDelete}
	const ready, waiting = api.StateReady, api.StateWaiting

	for name, c := range map[string]struct {
		plan  api.Plan
		trips string
		plain int
	}{
		"nothing":            {api.Plan{Unchecked: []string{"admission"}}, "", exitOK},
		"unknown":            {child(object{Action: api.ActionUnknown}), "unknown", exitFindings},
		"a held delete":      {child(object{Action: api.ActionDelete, HeldBy: "db"}), "delete held", exitFindings},
		"drift":              {child(object{Action: api.ActionUpdate, Changes: drift}), "update drift", exitFindings},
		"breaking":           {api.Plan{CRDs: []object{{Changes: []api.Change{{Breaking: true}}}}}, "breaking", exitFindings},
		"kro deletes":        {child(object{Action: api.ActionDelete, Kro: kroDeletes}), "delete", exitFindings},
		"kro ignores it":     {untouched(object{Kro: &api.KroPlan{Action: api.ActionNone}}), "", exitFindings},
		"data loss":          {child(object{Action: api.ActionDelete, Risk: api.RiskDataLoss}), "delete data-loss", exitFindings},
		"a restart":          {child(object{Action: api.ActionUpdate, Risk: api.RiskRestart}), "update restart", exitFindings},
		"allowed":            {child(object{Action: api.ActionDelete, Risk: api.RiskDataLoss, Allowed: true}), "", exitOK},
		"an allowed status":  {status(api.StatusPlan{From: ready, To: waiting, Allowed: true}), "", exitOK},
		"unserved":           {status(api.StatusPlan{From: ready, To: api.StateUnserved}), "status unready", exitFindings},
		"a pruned Namespace": {api.Plan{Others: []object{{Action: api.ActionDelete}}}, "delete", exitFindings},
		"checkable":          {api.Plan{Unchecked: []string{"a right"}, Checkable: []string{"a right"}}, "unchecked", exitOK},
		"a refused RGD":      {api.Plan{Definitions: []object{{Action: api.ActionFail}}}, "fail", exitFindings},
		"going already":      {untouched(object{Message: "being deleted"}), "", exitOK},
		"foreign":            {untouched(object{Foreign: drift}), "foreign", exitOK},
		"on resume":          {child(object{Action: api.ActionDelete, HeldBy: "suspension", OnResume: true}), "delete held", exitOK},
		"a status field":     {status(api.StatusPlan{From: ready, To: ready, Changes: drift}), "status", exitFindings},
		"unready":            {status(api.StatusPlan{From: ready, To: waiting}), "status unready", exitFindings},
		"unready on resume":  {status(api.StatusPlan{From: ready, To: waiting, OnResume: true}), "status unready", exitOK},
		"a rollout's wait":   {status(api.StatusPlan{From: ready, To: api.StateUnknown}), "status", exitFindings},
		"it was not ready":   {status(api.StatusPlan{From: waiting, To: api.StateFailed}), "status", exitFindings},
		"left out":           {api.Plan{Scope: api.Scope{LeftOut: 2}}, "left-out", exitOK},
		"cannot be counted":  {api.Plan{Scope: api.Scope{Uncounted: "forbidden"}}, "left-out", exitOK},
	} {
		if got := exitOf(planVerdict(&c.plan)); got != c.plain {
			t.Errorf("%s: exit %d without --fail-on, want %d", name, got, c.plain)
		}
		for _, gate := range gates() {
			c.plan.Gate = judge(&c.plan, []string{gate})
			if got := exitOf(planVerdict(&c.plan)) == exitFindings; got != slices.Contains(strings.Fields(c.trips), gate) {
				t.Errorf("%s: --fail-on=%s trips: %t", name, gate, got)
			}
		}
	}
}

func TestIncompletePlanIsAnErrorForEveryGate(t *testing.T) {
	plan := &api.Plan{Summary: api.PlanSummary{Unknown: 1, Unreadable: 1}, Gate: &api.Gate{FailOn: []string{"delete"}}}
	if got := exitOf(planVerdict(plan)); got != exitError {
		t.Errorf("exit %d", got)
	}
}
