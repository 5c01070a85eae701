package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// An earlierWalk is a walk of the live instance with one changed input undone, as well as those before it in causes.earlier.
type earlierWalk struct {
	input    api.Cause
	instance assess.Instance
	walk     *assess.Walk
	// outlook is computed on first use.
	outlook *assess.Outlook
}

// causeInOthers returns a cause if the documents may change a nested instance's status or a referenced object, or else "".
func (ip *instancePlanner) causeInOthers() (cause api.Cause) {
	if ip.readsChanges() {
		return api.CauseUnknown
	}
	for _, inner := range ip.nested {
		status := inner.plan.Status
		if status == nil {
			continue
		}
		for _, change := range append(slices.Clip(status.Changes), api.Change{Cause: status.Cause, Existing: status.Existing || !status.HasNewVerdict()}) {
			switch {
			case change.Existing || change.Cause == api.CauseInstance: // the parent's own plan causes the latter
			case change.Cause != api.CauseDefinition:
				return api.CauseUnknown
			default:
				cause = api.CauseDefinition
			}
		}
	}
	return cause
}

// walkEarlier returns a walk for each input that has changed.
func (c *causes) walkEarlier(ctx context.Context) []*earlierWalk {
	if c.walked || c.live == nil {
		return c.earlier
	}
	c.walked = true
	add := func(input api.Cause, rgd *definition.Compiled) {
		if instance := c.liveUnder(rgd); instance.Compiled.Graph == nil {
			c.unblocking = cmp.Or(c.unblocking, input)
		} else {
			c.earlier = append(c.earlier, &earlierWalk{input: input, instance: instance, walk: instance.Walk(ctx, assess.ForComparison())})
		}
	}
	if object.InstanceChange(c.live, c.instance.Object) != "" {
		add(api.CauseInstance, c.instance.Compiled)
	}
	if c.baseline != nil {
		add(api.CauseDefinition, c.baseline)
	}
	if c.others != "" && c.earlier == nil { // an earlier walk never sees the other plans' changes
		add(c.others, c.instance.Compiled)
	}
	return c.earlier
}

func (c *causes) liveUnder(rgd *definition.Compiled) assess.Instance {
	earlier := c.instance
	earlier.Compiled, earlier.Object = rgd.InsteadOf(c.instance.Compiled, c.live), c.live
	if earlier.Existence == assess.NotInCluster {
		earlier.Existence = assess.InCluster
	}
	return earlier
}

// blame returns the first changed input whose earlier walk differs, or "". For a new instance, it returns the instance.
func (c *causes) blame(ctx context.Context, differs func(*assess.Walk) bool) api.Cause {
	return c.blameEarlier(ctx, func(e *earlierWalk) bool { return differs(e.walk) })
}

func (c *causes) blameEarlier(ctx context.Context, differs func(*earlierWalk) bool) api.Cause {
	if c.live == nil {
		return api.CauseInstance
	}
	if i := slices.IndexFunc(c.walkEarlier(ctx), differs); i >= 0 {
		return c.earlier[i].input
	}
	return c.unblocking
}

// liveVerdict returns the verdict for the live objects under the cluster's RGD.
func (c *causes) liveVerdict(ctx context.Context) api.State {
	return cmp.Or(outlookOf(ctx, c.liveUnder(cmp.Or(c.baseline, c.instance.Compiled)), assess.ForLiveObjects(assess.Cached, 0)).Verdict, api.StateWaiting)
}

func outlookOf(ctx context.Context, instance assess.Instance, view assess.View) assess.Outlook {
	if a := instance.Assess(ctx, view); a.Phase == assess.Converging {
		return a.Outlook(ctx, nil)
	}
	return assess.Outlook{}
}
