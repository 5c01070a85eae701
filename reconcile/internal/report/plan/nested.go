package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// planNested plans a child that is itself an instance, and returns it with the status that it is predicted to get.
func (ip *instancePlanner) planNested(ctx context.Context, c *assess.Child, observed graph.Observed) graph.Observed {
	rgd := ip.innerGraph(c.Key.Kind, c.Live != nil)
	if rgd == nil || rgd.WhyUnsupported() == "" && (rgd.Graph == nil || ip.planner.source.set.Unobtainable(rgd) != "") {
		return observed
	}
	inner := ip.nest(ctx, rgd, object.Wrap(observed.Object), c.Live)
	inner.run(ctx)
	ip.mu.Lock()
	ip.nested[c] = inner
	ip.mu.Unlock()
	o := inner.outlook
	if o.Verdict == "" || applyset.Suspended(inner.instance.Object) {
		return observed
	}
	if o.First != nil {
		c.JustApplied = withStatus(observed, o.First)
	}
	if o.Status != nil {
		observed.Object, observed.Forecast = object.StatusPath.With(observed.Object, o.Status), true
	}
	if o.Verdict != api.StateUnknown {
		c.AfterControllers = new(observed)
	}
	return observed
}

// innerGraph returns the RGD of a kind, or nil if the kind has none or the nesting limits are reached.
func (ip *instancePlanner) innerGraph(kind schema.GroupKind, exists bool) *definition.Compiled {
	if rgd := ip.planner.source.graphs[kind]; rgd != nil && ip.descent.Enters(ip.depth, exists) {
		return rgd
	}
	return nil
}

// parallel returns how many children to predict at a time. It is 1 deep in a new nesting, so that endless nesting stops early.
func (ip *instancePlanner) parallel() int {
	isGraph := func(gvk schema.GroupVersionKind) bool { return ip.planner.source.graphs[gvk.GroupKind()] != nil }
	if ip.depth > 1 && ip.live == nil && slices.ContainsFunc(ip.instance.Compiled.Definition.Header.Uses, isGraph) {
		return 1
	}
	return ip.planner.source.parallel
}

func (ip *instancePlanner) nest(ctx context.Context, rgd *definition.Compiled, instance, live *unstructured.Unstructured) *instancePlanner {
	inner := ip.planner.newInstancePlanner(ctx, rgd, instance, live, ip.others.effects)
	inner.plan.OnPromotion = ip.plan.OnPromotion
	inner.descent, inner.depth, inner.plan.Parent = ip.descent, ip.depth+1, ip.key.Kind.Kind+"/"+ip.key.String()
	return inner
}

// addNested adds a nested plan. If the nested instance's own entry is held back, so are the changes that it causes.
func (ip *instancePlanner) addNested(inner *instancePlanner, held assess.Hold) {
	ip.inner = append(ip.inner, inner.plannedInstance)
	if held.Holds() {
		inner.holdBehindParent(held)
	}
}
