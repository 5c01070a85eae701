package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// observe is the plan's [assess.Observer]. It predicts the result of applying a child, and returns that to the dependents.
func (ip *instancePlanner) observe(ctx context.Context, c *assess.Child) graph.Observed {
	ip.adjustForOtherPlans(c)
	ip.compareWithPriorState(c)
	observed := c.AsLive()
	if c.Action.NeedsApply() {
		predicted := ip.predict(ctx, c)
		ip.mu.Lock()
		ip.predictions[c] = predicted
		ip.mu.Unlock()
		observed = c.MarkSimulated(graph.Observed{Object: predicted.after, Err: cmp.Or(predicted.refusal, predicted.failure), Forecast: true, Open: predicted.open})
		if observed.Object["status"] == field.Unknown && !observed.Presumed {
			c.JustApplied = withStatus(observed, predicted.firstStatus)
		}
	}
	observed.Presumed = observed.Presumed && ip.sameInPriorState(c.Node().ID, "readyWhen")
	if observed.Err == nil {
		observed = ip.planNested(ctx, c, observed)
	}
	ip.judgeSettled(ctx, c, observed)
	return observed
}

// withStatus returns observed with the given status, or without a status for nil, and with no unknown defaults.
func withStatus(observed graph.Observed, status any) *graph.Observed {
	observed.Object, observed.Forecast, observed.Open = object.StatusPath.Without(observed.Object), true, false
	if status != nil {
		observed.Object = object.StatusPath.With(observed.Object, status)
	}
	return &observed
}

// adjustForOtherPlans changes a child's action if the plan of another instance deletes or claims the same object.
func (ip *instancePlanner) adjustForOtherPlans(c *assess.Child) {
	key := c.Key
	if c.Action == assess.Yield {
		deletes, lingers := ip.others.deletes(key, applyset.Label(c.Live, applyset.LabelPartOf))
		if deletes {
			c.Compare(nil)
		}
		if lingers {
			ip.awaited.Add(key)
		}
	}
	if c.Action != assess.Create && c.Action != assess.Adopt {
		return
	}
	if rival := ip.others.firstClaimant(key, ip.key); rival != "" {
		c.Action, c.Err = assess.Yield, fmt.Errorf("%s declares it too, and only the instance that applies it first will own it", rival)
	}
}

func (ip *instancePlanner) addChild(ctx context.Context, m mask.Mask, c *assess.Child, held assess.Hold, why *causes) {
	predicted := ip.predictions[c]
	entry, changes := entryFor(c, predicted, m, ip.instance.ByKro)
	if ip.awaited.Has(c.Key) {
		held = cmp.Or(held, assess.Hold{By: c.Node().ID, Until: "the existing " + c.Ref().String() + " is deleted"})
	}
	showForeign := ip.planner.opts.ShowForeign && c.Live != nil && c.Action != assess.Yield
	if entry.Action != "" || showForeign {
		m = c.Mask(m)
		if c.Live != nil {
			m = why.extendMask(ctx, m, c.Live)
		}
	}
	if showForeign {
		entry.Foreign = m.Changes(c.Foreign())
	}
	if lingering := c.Lingering(); len(lingering) > 0 && entry.Message == "" {
		entry.Message = phrase.AndMore(fmt.Sprintf("%s is removed from the template but stays on the object, because %s also owns the field", lingering[0].Path, lingering[0].Manager), len(lingering))
		entry.Cause = api.CauseUnknown
	}
	if stale := c.StaleKeys(); len(stale) > 0 && entry.Message == "" {
		entry.Message, entry.Cause = phrase.AndMore(stale[0].String(), len(stale))+" is removed from the template but stays on the object", api.CauseUnknown
		entry.Kro = &api.KroPlan{Action: cmp.Or(entry.Action, api.ActionNone), Message: "kro never removes a key that was set through stringData"}
	}
	switch {
	case entry.Action != "":
		if predicted.verified || entry.Action == api.ActionFail {
			entry.Changes = m.Changes(changes)
		} else {
			entry.Changes = m.Unverified(changes)
		}
		for i, change := range changes {
			why.explain(ctx, m, c, change, &entry.Changes[i])
		}
		entry.Cause, entry.Existing = why.ofChild(ctx, c, entry)
		if entry.Cause == api.CauseDrift && entry.Action == api.ActionCreate {
			entry.Message = "drift: it was deleted"
		}
		if predicted.after != nil {
			entry.Before, entry.After = shownStates(m, c.Kind(), object.Unwrap(c.Live), predicted.after, predicted.changes)
		}
		ip.add(entry, held)
	case len(entry.Foreign) > 0 || entry.Message != "":
		ip.plan.Untouched = append(ip.plan.Untouched, entry)
	}

	ip.addPrunedChild(c)
	if c.Action != assess.Yield && entry.Action != api.ActionFail {
		ip.addKrosRewrites(ctx, c, held, why)
	}

	if !held.Holds() && slices.Contains([]api.Action{api.ActionCreate, api.ActionUpdate, api.ActionAdopt}, entry.Action) {
		ip.effects[c.Key] = effect{by: ip.key, after: predicted.after, claims: entry.Action != api.ActionUpdate}
	}
	if entry.Action == "" {
		held = assess.Hold{}
	}
	if inner := ip.nested[c]; inner != nil {
		ip.addNested(inner, held)
	}
}

// entryFor returns the plan entry for a child's predicted action, and the changes to show. An unchanged child has no action.
func entryFor(c *assess.Child, predicted prediction, m mask.Mask, byKro bool) (api.ObjectPlan, []delta.Change) {
	entry, changes := api.ObjectPlan{Node: c.Node().ID, Object: c.Ref()}, predicted.changes
	switch {
	case c.Action == assess.Unknown || predicted.failure != nil:
		entry.Action, entry.Unreadable, entry.Message = api.ActionUnknown, !assess.IsKindMissing(c.Err), m.Error(cmp.Or(c.Err, predicted.failure))
	case c.Action == assess.Yield || predicted.refusal != nil:
		entry.Action, entry.Message = api.ActionFail, m.Error(cmp.Or(c.Err, predicted.refusal))
	case c.Action == assess.Recreate:
		entry.Action, entry.Message = api.ActionCreate, object.DescribeDeletion(c.Live)
	case c.Action == assess.Create:
		entry.Action = api.ActionCreate
		for _, path := range c.Rendered.Unknown {
			changes = append(changes, delta.Change{Path: path, Template: path, Desired: field.Unknown})
		}
	case c.Action == assess.Adopt:
		entry.Action, entry.Message, changes = api.ActionAdopt, "deleting this instance will then delete it too", c.Shown(changes)
		if tool := c.FormerOwner(); tool != "" {
			entry.Message = "it belongs to " + tool + ", which may still prune it"
			if !byKro {
				entry.Message += "; reconcile needs --take-ownership"
			}
		}
	case len(changes) > 0:
		entry.Action = api.ActionUpdate
	}
	return entry, changes
}
