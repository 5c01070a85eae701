package assess

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A View says how an assessment looks ahead. Each command has its constructor here. The zero
// value takes the live objects as they are, and goes as far as a pass could.
type View struct {
	// observer is nil to show dependents the live objects.
	observer Observer
	overlay  Overlay
	// speculate goes on past nodes that are not ready. What it finds there is held.
	speculate bool
	// thorough also looks where a pass would not: at the graph of a suspended
	// instance, and at the members of a blocked or finalized one.
	thorough bool
	// presumesHidden takes a child that the user may not read to be as declared, and ready.
	presumesHidden bool
	// absence says who must confirm that a child is absent. A cache is enough where a
	// create-only apply follows.
	absence Freshness
	// judged is told the outcome of each includeWhen and readyWhen.
	judged func(test field.Path, holds bool)
	// parallel bounds the children that are looked at side by side.
	parallel int
	// earlier is another walk of the instance, or nil. Nodes with the same inputs are not rendered again.
	earlier *Walk
	// applies says that the observer takes the action itself, so it is too late to halt.
	applies bool
}

// An Observer says what a child looks like to its dependents once its action is taken.
// It may refine that action, and is called once for each child.
type Observer func(context.Context, *Child) graph.Observed

// An Overlay returns what a reference will find once other instances have acted.
type Overlay func(ref graph.Reference, found []map[string]any) []map[string]any

// ForLiveObjects takes the objects as they are. It serves eval, and a teardown.
func ForLiveObjects(absence Freshness, parallel int) View {
	return View{absence: absence, parallel: parallel}
}

// ForReconcile forecasts the applies of a pass from the caches alone. Earlier may be nil.
func ForReconcile(earlier *Walk) View {
	return View{observer: AsForecast, absence: Cached, earlier: earlier}
}

// ForWatch forecasts the applies too, and goes past what is not ready.
func ForWatch(parallel int) View {
	return View{observer: AsForecast, speculate: true, parallel: parallel}
}

// ForTree takes the live objects of an instance in any phase, as far as the user may read them.
func ForTree(parallel int) View {
	return View{thorough: true, presumesHidden: true, parallel: parallel}
}

// ForExplain goes past what is not ready, so that the fields of every child can be listed.
func ForExplain() View { return View{speculate: true, presumesHidden: true} }

// ForPlan goes past what is not ready, with the planner's prediction of each child. The overlay may be nil.
func ForPlan(predict Observer, overlay Overlay, parallel int) View {
	return View{observer: predict, overlay: overlay, speculate: true, parallel: parallel}
}

// ForComparison looks ahead as a plan does, but sends no request.
func ForComparison() View { return View{observer: AsForecast, speculate: true, absence: Cached} }

// ForRender renders every node that it can, whatever the instance's phase.
func ForRender(observer Observer) View {
	return View{observer: observer, speculate: true, thorough: true}
}

// ForCoverage tells judged the outcome of each includeWhen and readyWhen on the live objects.
func ForCoverage(judged func(test field.Path, holds bool)) View { return View{judged: judged} }

func (v View) observe(ctx context.Context, c *Child) graph.Observed {
	if v.presumesHidden && c.IsHidden() {
		observed := Forecast(ChildApplier(c.Kind()), c.Desired(), nil)
		observed.Presumed = true
		return observed
	}
	if v.observer == nil {
		return c.AsLive()
	}
	return v.observer(ctx, c)
}

func (v View) reference(ctx context.Context, in Instance, ref graph.Reference) ([]map[string]any, error) {
	var objects []*unstructured.Unstructured
	missing, err := in.lacks(ref.Node.Kind)
	if !missing {
		objects, err = in.Store.Reference(ctx, ref)
	}
	if err != nil {
		return nil, err
	}
	found := make([]map[string]any, len(objects))
	for i, obj := range objects {
		found[i] = obj.Object
	}
	if v.overlay != nil {
		found = v.overlay(ref, found)
	}
	return found, nil
}
