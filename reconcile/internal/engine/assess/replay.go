package assess

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// An ObservedChild is a child in the assessment's walk, and the state of it that its dependents saw.
// The zero value stands for an object that the walk did not render.
type ObservedChild struct {
	Child    *Child
	Observed graph.Observed
}

// JustApplied is the child as its apply returns it.
func (s ObservedChild) JustApplied() graph.Observed {
	if s.Child == nil {
		return graph.Observed{}
	}
	return *cmp.Or(s.Child.JustApplied, &s.Observed)
}

// Replay renders the graph again, with the state of each child that show returns. It reads nothing from the store.
func (a *Assessment) Replay(ctx context.Context, speculate bool, show func(graph.Child, ObservedChild) graph.Observed) *Walk {
	w, in := a.Walk, a.Instance
	seen, referenced := map[childID]ObservedChild{}, map[string][]map[string]any{}
	for _, node := range w.Nodes {
		for _, outcome := range node.Outcomes {
			if c := w.ChildOf(outcome); c != nil {
				seen[childID{node.Node, c.Key}] = ObservedChild{c, outcome.Observed}
			} else if outcome.Observed.Object != nil {
				referenced[node.Node.ID] = append(referenced[node.Node.ID], outcome.Observed.Object)
			}
		}
	}
	again := *w
	again.result = in.Compiled.Graph.Walk(ctx, in.asVariable(in.asManaged().Object, a.view), graph.WalkOptions{
		KroVersion: in.Compiled.KroVersion, Forecast: true, Speculate: speculate, ShowSecrets: in.BaseMask.ShowsSecrets(),
		Child: func(_ context.Context, child graph.Child) graph.Observed {
			return show(child, seen[childID{child.Node, object.KeyOf(object.Wrap(child.Object))}])
		},
		Reference: func(_ context.Context, ref graph.Reference) ([]map[string]any, error) {
			return referenced[ref.Node.ID], w.unread[ref.Node.ID]
		},
	})
	again.Nodes = again.result.Nodes
	return &again
}

// NextPassWalk returns the walk that the next pass would make: it stops at nodes that are not ready, and
// sees each child as just applied. If the view does not speculate, that is the assessment's own walk.
func (a *Assessment) NextPassWalk(ctx context.Context) *Walk {
	if a.nextPass != nil {
		return a.nextPass
	}
	a.nextPass = a.Walk
	speculated := slices.ContainsFunc(a.Walk.Nodes, func(node graph.NodeResult) bool { return node.HeldBy != "" })
	if a.view.speculate && (speculated || a.Walk.NeedsApply()) {
		a.nextPass = a.Replay(ctx, false, func(_ graph.Child, s ObservedChild) graph.Observed { return s.JustApplied() })
	}
	return a.nextPass
}
