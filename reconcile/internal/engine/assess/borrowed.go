package assess

import (
	"context"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// ReasonAwaitingKro is the reason of the obstacles that [Assessment.NestedBehind] returns.
const ReasonAwaitingKro = "AwaitingKro"

// Leftovers returns the removal of the members that a deleted instance's graph does not declare. The instance
// may be terminating or already gone. A member is kept if it is not certain that the graph does not declare it.
func (in Instance) Leftovers(ctx context.Context) Removal {
	in.PlanDeletion = true
	a := in.Assess(ctx, View{})
	a.skipMember = func(m Member) bool {
		return applyset.Label(m.Live, applyset.LabelInstanceID) != string(in.Object.GetUID()) || // it belongs to a later instance
			in.Compiled.Graph == nil && !m.IsAddedByDraft() || a.mayDeclare(ctx, m)
	}
	return a.Removal(ctx, Fresh)
}

// DraftLeftovers returns the removal of the members that a draft has added and the graph does not declare, whatever the
// graph's nodes are waiting for. Without a graph, that is every member which still has the mark of a draft's addition.
func (in Instance) DraftLeftovers(ctx context.Context) Removal {
	in.PlanDeletion = true
	a := in.Assess(ctx, View{})
	a.whyRemoved = "it was added by the draft RGD"
	a.skipMember = func(m Member) bool { return !m.IsAddedByDraft() || a.mayDeclare(ctx, m) }
	removal := a.Removal(ctx, Fresh)
	removal.teardown = false // as in pruning, no delete waits for a finalizer
	return removal
}

func (a *Assessment) mayDeclare(ctx context.Context, m Member) bool {
	return a.Instance.Compiled.Graph != nil && a.speculate(ctx).MayWant(m.Node(), m.Key())
}

// IsAddedByDraft reports whether a draft has created the member during a loan, and no other definition has applied it since.
func (m Member) IsAddedByDraft() bool {
	return applyset.Label(m.Live, applyset.LabelDraft) == applyset.DraftAdded
}

// MarkAsDraft prepares the apply of a draft during a loan, so that it can be found and undone. It leaves a child alone that does not change.
func (c *Child) MarkAsDraft() {
	if !c.Action.IsChange() || applyset.Label(c.Live, applyset.LabelDraft) != "" {
		return
	}
	desired, mark := c.Desired(), applyset.DraftAdded
	if c.Live != nil {
		desired, mark = c.Applier().Removable(desired, c.Live.Object), applyset.DraftChanged
	}
	c.desired, c.digest = object.WithLabels(desired, map[string]string{applyset.LabelDraft: mark}), 0
}

// RevertDraft calls apply for each child that a draft has marked, and returns what keeps any of them from being applied. It does not
// wait for a node to be ready, as the draft may be the reason why it is not.
func (in Instance) RevertDraft(ctx context.Context, parallel int, apply Observer) (failures Obstacles) {
	a := in.assess(ctx, View{speculate: true, applies: true, parallel: parallel, observer: func(ctx context.Context, c *Child) graph.Observed {
		switch {
		case applyset.Label(c.Live, applyset.LabelDraft) == "":
			return c.AsLive()
		case len(c.Rendered.Unknown) > 0:
			return graph.Observed{Err: guardError{api.EventConflict, "NotRestored", "the RGD that kro runs has no value for " + c.Rendered.Unknown[0].String() + " yet"}}
		}
		return apply(ctx, c)
	}}, in.maskKnownSecrets())
	return slices.DeleteFunc(slices.Concat(a.Obstacles, a.Walk.obstacles(a.Mask, true)), func(o Obstacle) bool { return !o.Failed() })
}

// InventoryWithoutDraft returns the inventory without the kinds and namespaces that only a draft has used, given all the members.
// kro fails on a kind in the inventory that it may not list.
func (in Instance) InventoryWithoutDraft(members []Member) applyset.Inventory {
	stored, _ := applyset.ReadInventory(in.Object)
	inventory := stored.Empty()
	for _, node := range in.nodes() {
		if kind := node.Kind.GVK.GroupKind(); !node.External && stored.Covers(kind, "") {
			inventory = inventory.With(kind, "")
		}
	}
	for _, m := range members {
		// With a graph, an addition that is still there is left for kro to prune. Without, it is deleted once kro has passed it over.
		if !m.IsAddedByDraft() || in.Compiled.Graph != nil && !object.IsDeleting(m.Live) {
			inventory = inventory.With(m.Key().Kind, m.Key().Namespace)
		}
	}
	return inventory
}

// LiveMembers lists the members from the server.
func (in Instance) LiveMembers(ctx context.Context) ([]Member, error) {
	listing := in.Store.Members(ctx, in.inventory(), Fresh)
	if len(listing.Unread) > 0 {
		return nil, listing.Unread[0].Err
	}
	return slices.DeleteFunc(listing.Found, func(m Member) bool { return !IsMember(m.Live, in.ID()) }), nil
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
				waits = append(waits, Obstacle{Type: api.EventWait, Reason: ReasonAwaitingKro, Node: node.Node.ID, Object: object.Ref(nested), Message: "waiting for kro to reconcile it"})
			}
		}
	}
	return waits
}
