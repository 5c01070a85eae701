package plan

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// Where kro pins revisions, an edited RGD reaches some instances only once they are promoted. This file plans that too.

// planPromotions returns what promoting each instance that stays behind an edited RGD would add to its plan.
func (p *planner) planPromotions(ctx context.Context, planned []*plannedInstance) (plans []api.InstancePlan) {
	var behind []*plannedInstance
	atMerge := map[object.Key]*api.InstancePlan{}
	for _, ip := range planned {
		atMerge[ip.key] = &ip.plan
		if rgd := ip.instance.Compiled; rgd.IsBehind() && rgd.IssuesRevision() && ip.live != nil && !object.IsDeleting(ip.instance.Object) {
			behind = append(behind, ip)
		}
	}
	if len(behind) == 0 {
		return nil
	}
	others := effectsOf(planned)
	promoted := pace.Map(p.opts.Concurrency, behind, func(ip *plannedInstance) *plannedInstance { return p.planPromoted(ctx, ip, others) })
	for _, ip := range withNested(promoted...) {
		plans = append(plans, beyond(ip.plan, atMerge[ip.key]))
	}
	return plans
}

func (p *planner) planPromoted(ctx context.Context, ip *plannedInstance, others effects) *plannedInstance {
	promoted := p.newInstancePlanner(ctx, p.source.graphs[ip.key.Kind].Promoted(), ip.instance.Object, ip.live, others)
	promoted.descent, promoted.instance.Hold = &nesting.Descent{}, ip.instance.Hold
	promoted.plan.OnPromotion, promoted.plan.Revision = true, ip.plan.Revision
	if promoted.run(ctx); promoted.descent.Overran() {
		p.server.noteCheckable("once promoted, %s %s %v, so its plan is incomplete", ip.key.Kind.Kind, ip.key, nesting.ErrLimit)
	}
	return promoted.plannedInstance
}

// beyond returns a promoted instance's plan without what happens at the merge anyway. atMerge may be nil.
func beyond(promoted api.InstancePlan, atMerge *api.InstancePlan) api.InstancePlan {
	if atMerge == nil {
		return promoted
	}
	byObject := map[api.ObjectRef]api.ObjectPlan{}
	for _, entry := range atMerge.Objects {
		byObject[entry.Object] = entry
	}
	promoted.Self, promoted.Untouched = nil, nil
	added := []api.ObjectPlan{}
	for _, entry := range promoted.Objects {
		if earlier, found := byObject[entry.Object]; found && earlier.Action == entry.Action {
			entry.Changes = changesBeyond(entry.Changes, earlier.Changes)
			isSame := entry.Action != api.ActionCreate || reflect.DeepEqual(entry.After, earlier.After)
			if len(entry.Changes) == 0 && isSame && entry.Existing == earlier.Existing {
				continue
			}
		}
		added = append(added, entry)
	}
	promoted.Objects = added
	if status, earlier := promoted.Status, atMerge.Status; status != nil && earlier != nil {
		if status.Changes = changesBeyond(status.Changes, earlier.Changes); len(status.Changes) == 0 && status.To == earlier.To {
			promoted.Status = nil
		}
	}
	if len(added) == 0 && promoted.Status == nil {
		promoted.Message = ""
	}
	return promoted
}

func changesBeyond(changes, earlier []api.Change) []api.Change {
	return slices.DeleteFunc(changes, func(c api.Change) bool {
		return slices.ContainsFunc(earlier, func(other api.Change) bool { return reflect.DeepEqual(c, other) })
	})
}

// running returns the graph that the live instance runs now.
func (ip *instancePlanner) running() *definition.Compiled {
	planned := ip.instance.Compiled
	return cmp.Or(ip.baseline, planned).InsteadOf(planned, cmp.Or(ip.live, ip.instance.Object))
}

// addRevisionFailure adds the failure of an instance that is pinned to a revision that kro cannot run.
func (ip *instancePlanner) addRevisionFailure(why *causes) {
	failure, found := ip.instance.RevisionFailure()
	if !found {
		return
	}
	entry := api.ObjectPlan{Action: api.ActionFail, Object: object.Ref(ip.instance.Object), Message: failure.Message}
	switch {
	case ip.live != nil && ip.running().WhyRevisionUnavailable() == failure.Message:
		entry.Cause, entry.Existing = why.finalCause("", api.CauseInstance)
	case ip.live != nil && object.InstanceChange(ip.live, ip.instance.Object) == "":
		entry.Cause = api.CauseDefinition
	default:
		entry.Cause = api.CauseInstance
	}
	ip.add(entry, assess.Hold{})
	ip.turnUnready(api.StateFailed, failure.Message, &entry)
}

// addUnseenPromotion says what an offline plan misses, as it has no revisions and takes every instance to run the given definition.
func (ip *instancePlanner) addUnseenPromotion() {
	if ip.planner.source.prior == nil {
		return
	}
	wasManual, isManual := ip.baseline != nil && ip.baseline.Definition.Header.Manual, ip.instance.Compiled.Definition.Header.Manual
	before, _ := object.PinOf(ip.live)
	after, _ := object.PinOf(ip.instance.Object)
	wasPinned := before.Number > 0 || !before.Latest && (wasManual || ip.baseline == nil && isManual)
	entry := api.ObjectPlan{Action: api.ActionUnknown, Object: object.Ref(ip.instance.Object)}
	switch {
	case after.Number > 0 && after != before:
		entry.Message = fmt.Sprintf("it moves to revision %d, which exists only in the cluster; add --live", after.Number)
	case after.Number > 0 || !after.Latest && isManual:
		ip.planner.server.noteUnchecked("the revisions that instances of %s are pinned to, which exist only in the cluster; each instance is planned with the new RGD", ip.plan.Graph)
		return
	case wasPinned && ip.live != nil:
		entry.Message = "it leaves the revision that it was pinned to, which exists only in the cluster; add --live"
	default:
		return
	}
	ip.add(entry, assess.Hold{})
}
