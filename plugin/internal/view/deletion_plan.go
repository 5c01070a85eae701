package view

import (
	"cmp"
	"io"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

var plannedActions = map[api.EventType]api.Action{
	api.EventDelete: api.ActionDelete, api.EventRelease: api.ActionRelease, api.EventConflict: api.ActionFail, api.EventError: api.ActionFail, api.EventWait: "",
}

// DeletionPlan writes the events of a dry run of delete as a plan. The run's summary takes the place of the totals.
func DeletionPlan(w io.Writer, style Style, events []api.Event) error {
	events = slices.Clone(events)
	slices.SortStableFunc(events, func(a, b api.Event) int {
		return cmp.Or(cmp.Compare(a.Graph, b.Graph), cmp.Compare(a.Instance, b.Instance))
	})
	var plan api.Plan
	for _, e := range events {
		action, isPlanned := plannedActions[e.Type]
		entry := api.ObjectPlan{Action: action, Node: e.Node, Object: e.Object, Message: e.Message}
		switch last := len(plan.Instances) - 1; {
		case !isPlanned:
		case e.Instance == "" && action == api.ActionDelete:
			plan.CRDs = append(plan.CRDs, entry)
		case e.Instance == "":
			plan.Definitions = append(plan.Definitions, entry)
		case last >= 0 && plan.Instances[last].Graph == e.Graph && plan.Instances[last].Instance == e.Instance:
			plan.Instances[last].Objects = append(plan.Instances[last].Objects, entry)
		default:
			plan.Instances = append(plan.Instances, api.InstancePlan{Graph: e.Graph, Kind: e.InstanceKind, Instance: e.Instance, Objects: []api.ObjectPlan{entry}})
		}
	}
	return write(w, sectionLines(style, &plan, true))
}
