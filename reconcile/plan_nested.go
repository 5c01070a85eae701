package reconcile

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

// lookInto plans a child that is an instance of another graph, and gives it the
// status that it would come to have.
func (d *draft) lookInto(ctx context.Context, f *finding, observed graph.Observed) graph.Observed {
	b := d.planner.graphs[f.key.kind]
	if b == nil || b.graph == nil || d.depth >= maxNesting || d.planner.unobtainable(b) != "" {
		return observed
	}
	inner := d.nest(b, wrap(observed.Object), f.live)
	inner.make(ctx)
	d.mu.Lock()
	d.nested[f] = inner
	d.mu.Unlock()
	if inner.status != nil {
		observed.Object, observed.Forecast = statusPath.With(observed.Object, inner.status), true
	}
	return observed
}

func (d *draft) nest(b *blueprint, instance, live *unstructured.Unstructured) *draft {
	inner := d.planner.newDraft(b, instance, live, d.world)
	inner.depth, inner.plan.Parent = d.depth+1, d.key.kind.Kind+"/"+d.key.String()
	return inner
}

// adoptDraft takes in a nested plan, which waits for whatever its instance waits for.
func (d *draft) adoptDraft(inner *draft, held hold) {
	d.inner = append(d.inner, inner)
	if held.by == "" {
		return
	}
	inner.visit(func(inner *draft) {
		clear(inner.effects)
		for i, object := range inner.plan.Objects {
			if object.HeldBy == "" {
				inner.plan.Objects[i].HeldBy, inner.plan.Objects[i].HeldUntil = held.by, held.until
			}
		}
	})
}

// forecastStatus returns nil if a pass would write none.
func (d *draft) forecastStatus(w walked) map[string]any {
	out := outcome{obstacles: w.obstacles(w.Redact)}
	status := d.project(w, &out)
	if status == nil {
		return nil
	}
	if slices.ContainsFunc(w.Nodes, func(n graph.NodeResult) bool { return n.Undecided || n.State == graph.Deferred }) {
		status["state"], status["conditions"] = field.Unknown, field.Unknown
	} else if conditions, _ := status["conditions"].([]any); d.live == nil || storedState(d.live) != status["state"] {
		for i := range conditions {
			status = field.Keys("conditions").Index(i).Key("lastTransitionTime").With(status, field.Unknown)
		}
	}
	status, _ = d.blueprint.normalized(wrap(statusPath.With(identityOf(d.instance), status)))["status"].(map[string]any)
	return status
}
