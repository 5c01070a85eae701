package assess

import (
	"context"
	"fmt"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// checkBelow applies the guards to what a nested instance's own reconciler would do after an apply of that instance.
func (g Guards) checkBelow(ctx context.Context, c *Child) error {
	if g.Nested == nil || field.HasUnknown(c.Desired()) { // the apply itself knows every value
		return nil
	}
	mayLose := g.NestedLoss && applyset.GraphOf(c.Live) != ""
	inner := g.Nested(ctx, object.Wrap(Forecast(c.Applier(), c.Desired(), object.Unwrap(c.Live)).Object))
	if inner.Compiled == nil || inner.Compiled.Graph == nil || !new(nesting.Descent).Enters(g.depth, true) {
		if mayLose {
			return heldForLoss("the change may delete one of its children (the RGD " + applyset.GraphOf(c.Live) + " could not be read)")
		}
		return nil
	}
	earlier := inner
	earlier.Object = c.Live
	g.depth, g.BeyondKro, g.Earlier = g.depth+1, true, nil
	if c.Live != nil {
		g.Earlier = earlier.WalkOnce()
	}
	inner.Existence, inner.Guards = ExistenceOf(c.Live), g

	walk := inner.Walk(ctx, ForWatch(1))
	for _, child := range walk.Children {
		if isError[guardError](child.Err) {
			return fmt.Errorf("not applied, because of its child %s: %w", child.Ref(), child.Err)
		}
		if child.Action == Unknown && !child.IsHidden() && !IsKindMissing(child.Err) {
			return child.Err
		}
	}
	if !mayLose {
		return nil
	}
	return inner.checkNoLoss(ctx, walk)
}

// checkNoLoss returns an error if a nested instance has a member that the walk does not declare.
func (in Instance) checkNoLoss(ctx context.Context, walk *Walk) error {
	members, err := in.LiveMembers(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether the change would delete one of its children: %w", err)
	}
	for _, m := range members {
		switch child := walk.Child(m.Key()); {
		case object.IsDeleting(m.Live):
		case child == nil && walk.MayWant(m.Node(), m.Key()):
			return heldForLoss(fmt.Sprintf("the change may delete its child %s", m.Ref()))
		case child == nil:
			return heldForLoss(fmt.Sprintf("the change would delete its child %s", m.Ref()))
		case child.Action == Unknown:
			return child.Err
		}
	}
	return nil
}

func heldForLoss(why string) error {
	return guardError{api.EventWait, ReasonPruneHeld, "not changed, because the RGD is a draft and " + why + "; pass --prune to allow the change"}
}
