package plan

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestWhatSomeCausesKeep(t *testing.T) {
	const definition, instance, drift = api.CauseDefinition, api.CauseInstance, api.CauseDrift
	named := func(name string, o api.ObjectPlan) api.ObjectPlan { o.Object.Name = name; return o }
	update := func(c api.Change) api.ObjectPlan {
		return api.ObjectPlan{Action: api.ActionUpdate, Changes: []api.Change{c}}
	}
	entries := func() []api.ObjectPlan {
		return []api.ObjectPlan{
			named("edited", update(api.Change{Cause: definition})),
			named("merged", update(api.Change{Cause: definition, Existing: true})),
			named("scaled", update(api.Change{Cause: drift})),
			named("referred", update(api.Change{Cause: api.CauseUnknown, Existing: true})),
			named("refused", api.ObjectPlan{Action: api.ActionFail, Cause: instance, Existing: true}),
			named("broken", api.ObjectPlan{Action: api.ActionFail, Existing: true}),
			named("untold", api.ObjectPlan{Action: api.ActionDelete}),
			named("unread", api.ObjectPlan{Action: api.ActionUnknown, Unreadable: true, Existing: true}),
		}
	}
	for _, c := range []struct {
		causes []api.Cause
		want   string
	}{
		{nil, "edited merged scaled referred refused broken untold unread"},
		{[]api.Cause{definition}, "edited referred untold unread"},
		{[]api.Cause{definition, instance}, "edited referred untold unread"},
		{[]api.Cause{definition, drift}, "edited scaled referred untold unread"},
		{[]api.Cause{instance}, "referred refused broken untold unread"},
		{[]api.Cause{drift}, "scaled referred broken untold unread"},
	} {
		plan := &api.Plan{Instances: []api.InstancePlan{{Objects: entries()}}}
		narrow(plan, c.causes, []api.Cause{definition})
		var kept []string
		for _, o := range plan.Entries() {
			kept = append(kept, o.Object.Name)
		}
		if got := strings.Join(kept, " "); got != c.want {
			t.Errorf("%v keeps %q, want %q", c.causes, got, c.want)
		}
	}
}
