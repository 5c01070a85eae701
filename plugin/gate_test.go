package plugin

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func TestEachGateTripsOnWhatItNames(t *testing.T) {
	type object = reconcile.ObjectPlan
	with := func(p reconcile.InstancePlan) reconcile.Plan {
		return reconcile.Plan{Instances: []reconcile.InstancePlan{p}}
	}
	child := func(o object) reconcile.Plan { return with(reconcile.InstancePlan{Objects: []object{o}}) }
	untouched := func(o object) reconcile.Plan { return with(reconcile.InstancePlan{Untouched: []object{o}}) }
	status := func(s reconcile.StatusPlan) reconcile.Plan { return with(reconcile.InstancePlan{Status: &s}) }
	drift, kroDeletes := []reconcile.Change{{Cause: reconcile.CauseDrift}}, &reconcile.KroPlan{Action: reconcile.ActionDelete}
	const ready, waiting = reconcile.StateReady, reconcile.StateWaiting

	for name, c := range map[string]struct {
		plan  reconcile.Plan
		trips string
		plain int
	}{
		"nothing":           {reconcile.Plan{Unchecked: []string{"admission"}}, "", exitOK},
		"unknown":           {child(object{Action: reconcile.ActionUnknown}), "unknown", exitFindings},
		"a held delete":     {child(object{Action: reconcile.ActionDelete, HeldBy: "db"}), "delete held", exitFindings},
		"drift":             {child(object{Action: reconcile.ActionUpdate, Changes: drift}), "update drift", exitFindings},
		"breaking":          {reconcile.Plan{CRDs: []object{{Changes: []reconcile.Change{{Breaking: true}}}}}, "breaking", exitFindings},
		"kro deletes":       {child(object{Action: reconcile.ActionRelease, Kro: kroDeletes}), "release delete", exitFindings},
		"only kro deletes":  {untouched(object{Kro: kroDeletes}), "delete", exitFindings},
		"a refused RGD":     {reconcile.Plan{Definitions: []object{{Action: reconcile.ActionFail}}}, "fail", exitFindings},
		"going already":     {untouched(object{Message: "being deleted"}), "", exitOK},
		"foreign":           {untouched(object{Foreign: drift}), "foreign", exitOK},
		"on resume":         {child(object{Action: reconcile.ActionDelete, HeldBy: "suspension", OnResume: true}), "delete held", exitOK},
		"a status field":    {status(reconcile.StatusPlan{From: ready, To: ready, Changes: drift}), "status", exitFindings},
		"unready":           {status(reconcile.StatusPlan{From: ready, To: waiting}), "status unready", exitFindings},
		"unready on resume": {status(reconcile.StatusPlan{From: ready, To: waiting, OnResume: true}), "status unready", exitOK},
		"a rollout's wait":  {status(reconcile.StatusPlan{From: ready, To: reconcile.StateUnknown}), "status", exitFindings},
		"it was not ready":  {status(reconcile.StatusPlan{From: waiting, To: reconcile.StateFailed}), "status", exitFindings},
		"left out":          {reconcile.Plan{Scope: reconcile.Scope{LeftOut: 2}}, "left-out", exitOK},
		"cannot be counted": {reconcile.Plan{Scope: reconcile.Scope{Uncounted: "forbidden"}}, "left-out", exitOK},
	} {
		if got := exitOf(planVerdict(&c.plan, nil)); got != c.plain {
			t.Errorf("%s: exit %d without --fail-on, want %d", name, got, c.plain)
		}
		for _, gate := range gates() {
			if got := exitOf(planVerdict(&c.plan, []string{gate})) == exitFindings; got != slices.Contains(strings.Fields(c.trips), gate) {
				t.Errorf("%s: --fail-on=%s trips: %t", name, gate, got)
			}
		}
	}
}

func TestAnIncompletePlanIsTroubleWhateverTheGate(t *testing.T) {
	plan := &reconcile.Plan{Summary: reconcile.PlanSummary{Unknown: 1, Unreadable: 1}}
	if got := exitOf(planVerdict(plan, []string{"delete"})); got != exitTrouble {
		t.Errorf("exit %d", got)
	}
}
