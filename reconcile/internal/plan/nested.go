package plan

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/survey"
)

// lookInto plans a child that is an instance of another graph, and gives it the
// status that it would come to have.
func (ip *instancePlanner) lookInto(ctx context.Context, c *survey.Child, observed graph.Observed) graph.Observed {
	b := ip.innerGraph(c.Key.Kind)
	if b == nil || b.Newer() == "" && (b.Graph == nil || ip.planner.fleet.Set.Unobtainable(b) != "") {
		return observed
	}
	inner := ip.nest(ctx, b, object.Wrap(observed.Object), c.Live)
	a := inner.run(ctx)
	ip.mu.Lock()
	ip.nested[c] = inner
	ip.mu.Unlock()
	if a.Phase != survey.Converging {
		return observed
	}
	first, final := a.ForecastStatus(ctx)
	if first != nil {
		c.JustApplied = withStatus(observed, first)
	}
	if final != nil {
		observed.Object, observed.Forecast = object.StatusPath.With(observed.Object, final), true
	}
	return observed
}

// innerGraph returns nil unless objects of that kind are instances to look into.
func (ip *instancePlanner) innerGraph(kind schema.GroupKind) *definition.Blueprint {
	if ip.depth >= cluster.MaxNesting {
		return nil
	}
	return ip.planner.fleet.Graphs[kind]
}

func (ip *instancePlanner) nest(ctx context.Context, b *definition.Blueprint, instance, live *unstructured.Unstructured) *instancePlanner {
	inner := ip.planner.newInstancePlanner(ctx, b, instance, live, ip.others.effects)
	inner.depth, inner.plan.Parent = ip.depth+1, ip.key.Kind.Kind+"/"+ip.key.String()
	return inner
}

// addNested takes in a nested plan, which waits for whatever its instance waits for.
func (ip *instancePlanner) addNested(inner *instancePlanner, held survey.Hold) {
	ip.inner = append(ip.inner, inner)
	if !held.Holds() {
		return
	}
	inner.visit(func(inner *instancePlanner) {
		clear(inner.effects)
		for i, entry := range inner.plan.Objects {
			if entry.HeldBy == "" {
				inner.plan.Objects[i].HeldBy, inner.plan.Objects[i].HeldUntil = held.By, held.Until
			}
		}
	})
}
