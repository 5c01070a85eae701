package harness

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A false plan must not get past the conformance cases.
func TestPlanCheckCatchesFalsePlans(t *testing.T) {
	t.Parallel()
	ref := api.ObjectRef{Kind: "ConfigMap", Name: "a"}
	state := func(data string) Snapshot {
		s := Snapshot{CRDs: map[string]*Object{}}
		if data != "" {
			o := ParseObjects(t, fmt.Sprintf("kind: ConfigMap\nmetadata: {name: a, resourceVersion: %q}\ndata: %[1]s", data))[0]
			s.Children = map[string]*Object{KeyOf(ref): o}
		}
		return s
	}
	update := func(live, desired any) api.ObjectPlan {
		return api.ObjectPlan{Action: api.ActionUpdate, Changes: []api.Change{{Path: `data["k.v"]`, Live: live, Desired: desired}}}
	}
	for name, tc := range map[string]struct {
		before, after string
		plan          api.ObjectPlan
		wantErr       string
	}{
		"true update":     {"{k.v: a}", "{k.v: b}", update("a", "b"), ""},
		"true removal":    {"{k.v: a}", "{}", update("a", nil), ""},
		"unknown value":   {"{k.v: a}", "{k.v: b}", update("a", api.KnownAfterApply), ""},
		"held delete":     {"{}", "{}", api.ObjectPlan{Action: api.ActionDelete, HeldBy: "db"}, ""},
		"wrong value":     {"{k.v: a}", "{k.v: c}", update("a", "b"), `is "c", not "b"`},
		"wrong old value": {"{k.v: c}", "{k.v: b}", update("a", "b"), `was "c", not "a"`},
		"no removal":      {"{k.v: a}", "{k.v: a}", update("a", nil), `is "a", not null`},
		"unlisted field":  {"{k.v: a}", "{k.v: b, z: c}", update("a", "b"), "[data z] changed too"},
		"no create":       {"", "", api.ObjectPlan{Action: api.ActionCreate}, "nothing happened"},
		"no delete":       {"{}", "{}", api.ObjectPlan{Action: api.ActionDelete}, "nothing happened"},
		"no failure":      {"", "{}", api.ObjectPlan{Action: api.ActionFail}, "it was created"},
		"unlisted delete": {"{}", "", api.ObjectPlan{}, "not in the plan, but it was deleted"},
	} {
		var instance api.InstancePlan
		tc.plan.Object = ref
		if tc.plan.Action != "" {
			instance.Objects = append(instance.Objects, tc.plan)
		}
		err := outcome{state(tc.before), state(tc.after)}.verify(api.Plan{Instances: []api.InstancePlan{instance}})
		if (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
			t.Errorf("%s: got %v, want %q", name, err, tc.wantErr)
		}
	}
}
