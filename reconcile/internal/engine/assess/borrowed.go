package assess

import (
	"context"
	"errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// ReasonAwaitingKro is the reason of the obstacles that [Assessment.NestedBehind] returns.
const ReasonAwaitingKro = "AwaitingKro"

// errAdoptWhileBorrowed keeps a run that has borrowed an instance from adopting an object.
var errAdoptWhileBorrowed = errors.New("it exists and belongs to no instance: if it were adopted, kro would delete it after the hand-back")

// Leftovers returns the removal of the members that a deleted instance's graph does not declare. The instance
// may be terminating or already gone. A member is kept if it is not certain that the graph does not declare it.
func (in Instance) Leftovers(ctx context.Context) Removal {
	in.PlanDeletion = true
	a := in.Assess(ctx, View{})
	a.skipMember = func(m Member) bool {
		return applyset.Label(m.Live, applyset.LabelInstanceID) != string(in.Object.GetUID()) || // it belongs to a later instance
			in.Compiled.Graph == nil || a.speculate(ctx).MayWant(m.Node(), m.Key())
	}
	return a.Removal(ctx, Fresh)
}

// NestedBehind returns an obstacle for each nested instance whose status has not caught up with its spec. A run that
// borrows an instance leaves its nested instances to kro, and their dependents may change once kro has reconciled them.
func (a *Assessment) NestedBehind() (waits Obstacles) {
	for _, node := range a.Walk.Nodes {
		if node.Node.External || a.Instance.Compiled.NestedGraph(node.Node.Kind.GVK.GroupKind()) == "" {
			continue
		}
		for _, outcome := range node.Outcomes {
			if nested := object.Wrap(outcome.Observed.Object); nested.GetUID() != "" && !object.IsReconciled(nested) && !applyset.Suspended(nested) {
				waits = append(waits, Obstacle{Type: api.EventWait, Reason: ReasonAwaitingKro, Node: node.Node.ID, Object: object.Ref(nested), Message: "for kro to reconcile it"})
			}
		}
	}
	return waits
}
