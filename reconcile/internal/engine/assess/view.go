package assess

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A View says how far an assessment looks ahead. Each command has a constructor below. The zero value
// uses the live objects as they are, and stops where a pass would stop.
type View struct {
	// If observer is nil, dependents see the live objects.
	observer Observer
	overlay  Overlay
	// speculate continues past nodes that are not ready. The actions that it finds there are held back.
	speculate bool
	// anyPhase also walks the graph of a suspended instance, and lists the members of a blocked or finalized instance.
	anyPhase bool
	// presumesHidden assumes that a child which the user may not read matches its template and is ready.
	presumesHidden bool
	// absence says whether the server must confirm that a child is absent. A cache is enough if a create-only apply follows.
	absence Freshness
	// judged, if set, is called with the result of each includeWhen and readyWhen.
	judged func(test field.Path, holds bool)
	// parallel limits how many children are processed concurrently.
	parallel int
	// applies is set if the observer really applies each child, so that it is too late to halt.
	applies bool
	// evaluates is set if the walk's scope is for the user's own expressions, which may read what the graph does not.
	evaluates bool
}

// An Observer returns the state of a child that its dependents see after its action is taken. It is
// called once for each child, and may change the child's action.
type Observer func(context.Context, *Child) graph.Observed

// An Overlay returns what a reference will find once other instances have acted.
type Overlay func(ref graph.Reference, found []map[string]any) []map[string]any

// ForLiveObjects returns the view that uses the live objects as they are, for eval and for a teardown.
func ForLiveObjects(absence Freshness, parallel int) View {
	return View{absence: absence, parallel: parallel}
}

// ForReconcile returns the view that predicts the applies of a pass from the caches alone.
func ForReconcile() View {
	return View{observer: AsForecast, absence: Cached}
}

// ForWatch returns the view that predicts the applies and continues past nodes that are not ready.
func ForWatch(parallel int) View {
	return View{observer: AsForecast, speculate: true, parallel: parallel}
}

// ForTree returns the view that uses the live objects in any phase, as far as the user may read them.
func ForTree(parallel int) View {
	return View{anyPhase: true, presumesHidden: true, parallel: parallel}
}

// ForExplain returns the view that continues past nodes that are not ready, so that every child's fields can be listed.
func ForExplain() View { return View{speculate: true, presumesHidden: true} }

// ForPlan returns the view that gets each child from predict and continues past unready nodes. overlay may be nil.
func ForPlan(predict Observer, overlay Overlay, parallel int) View {
	return View{observer: predict, overlay: overlay, speculate: true, parallel: parallel}
}

// ForComparison returns the view that looks ahead as a plan does, but uses only caches and local forecasts.
func ForComparison() View { return ForInterim(nil) }

// ForInterim is [ForComparison] with an overlay, which may be nil.
func ForInterim(overlay Overlay) View {
	return View{observer: AsForecast, overlay: overlay, speculate: true, absence: Cached}
}

// ForRender returns the view that renders every node that it can, in any phase.
func ForRender(observer Observer) View {
	return View{observer: observer, speculate: true, anyPhase: true}
}

// ForCoverage returns the view that calls judged with the result of each includeWhen and readyWhen on the live objects.
func ForCoverage(judged func(test field.Path, holds bool)) View { return View{judged: judged} }

func (v View) observe(ctx context.Context, c *Child) graph.Observed {
	if v.presumesHidden && c.IsHidden() {
		observed := Forecast(c.Applier(), c.Desired(), nil)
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
