package assess

import (
	"context"
	"errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// ReasonAwaitingKro is that of a borrower's wait for kro.
const ReasonAwaitingKro = "AwaitingKro"

// errWouldBeKros keeps a borrower from adopting an object.
var errWouldBeKros = errors.New("it exists and belongs to no instance: if it were adopted, kro would delete it after the hand-back")

// Leftovers returns the removal of those members of an instance, deleted or gone, that its
// graph does not declare. Where that cannot be told, a member stays.
func (in Instance) Leftovers(ctx context.Context) Removal {
	in.PlanDeletion = true
	a := in.Assess(ctx, View{})
	a.spares = func(m Member) bool {
		return applyset.Label(m.Live, applyset.LabelInstanceID) != string(in.Object.GetUID()) || // it is a later instance's
			in.Compiled.Graph == nil || a.speculate(ctx).MayWant(m.Node(), m.Key())
	}
	return a.Removal(ctx, Fresh)
}

// NestedBehind returns a wait for each nested instance whose status is not yet that of its present spec. A
// borrower leaves those to kro, and what reads them may change when that has caught up.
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
