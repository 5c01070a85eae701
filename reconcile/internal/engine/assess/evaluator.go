package assess

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// Evaluator returns an evaluator of CEL expressions in [Instance.Scope]. The last argument may be nil.
func (in Instance) Evaluator(ctx context.Context, view View, ownerPath *api.OwnerPath) (api.Evaluator, error) {
	scope, m, err := in.Scope(ctx, view)
	if err != nil {
		return nil, err
	}
	return &evaluator{scope: scope, mask: m, ownerPath: cmp.Or(ownerPath, &api.OwnerPath{Objects: []api.ObjectRef{object.Ref(in.Object)}})}, nil
}

// Scope returns a CEL scope with the objects that view observes. If view has no [Observer], these are the live objects in
// any phase, including members that the walk no longer reaches. The returned mask hides more secrets than the scope does.
func (in Instance) Scope(ctx context.Context, view View) (*graph.Scope, mask.Mask, error) {
	if in.Compiled.Graph == nil || in.WhyUnsupported() != "" {
		return nil, mask.Mask{}, errors.New(in.Key().Kind.Kind + " " + in.Key().String() + ": " + cmp.Or(in.WhyUnsupported(), in.Compiled.WhyNotRunnable()))
	}
	view.speculate, view.anyPhase, view.evaluates = true, true, true
	a := in.Assess(ctx, view)
	w := a.Walk
	if w == nil {
		w = in.Walk(ctx, view)
	}
	if view.observer != nil {
		return w.result.Scope(), a.Mask, ctx.Err()
	}
	scope := w.result.LiveScope(in.byNode(a.Removal(ctx, Cached).Members))
	return scope, a.Mask, ctx.Err()
}

// byNode groups members by the ID of their node, in collection order. It drops members that have no template in the graph.
func (in Instance) byNode(members []Member) map[string][]graph.Object {
	index := func(m Member) int {
		i, _ := strconv.Atoi(applyset.Label(m.Live, applyset.LabelCollectionIndex))
		return i
	}
	objects := map[string][]graph.Object{}
	for _, m := range slices.SortedStableFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(index(a), index(b)) }) {
		if node := in.nodeOf(m); node != nil && !node.External {
			objects[node.ID] = append(objects[node.ID], m.Live.Object)
		}
	}
	return objects
}

// An evaluator evaluates in a scope, and also masks the values of the instance's live Secrets in the results.
type evaluator struct {
	scope     *graph.Scope
	mask      mask.Mask
	ownerPath *api.OwnerPath
}

func (e *evaluator) Eval(ctx context.Context, expression string) (any, error) {
	value, err := e.scope.Eval(ctx, expression)
	if err != nil {
		return nil, errors.New(e.mask.Error(err))
	}
	return e.mask.Value(value), nil
}

func (e *evaluator) Members(ctx context.Context, path string) []string {
	return e.scope.Members(ctx, path)
}

func (e *evaluator) OwnerPath() *api.OwnerPath { return e.ownerPath }
