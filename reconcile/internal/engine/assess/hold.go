package assess

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Hold is the reason why an action cannot be taken yet. The zero value means that nothing holds it back.
type Hold struct {
	// By is the ID of the node that causes the hold, or a word such as "suspension". Until completes "held back until ...".
	By, Until string
}

// Holds reports whether h is set.
func (h Hold) Holds() bool { return h.By != "" }

// Suspension is the hold on every action of a suspended instance.
var Suspension = Hold{By: "suspension", Until: "the annotation kro.run/reconcile is removed"}

// provisional holds back pruning while the RGD's file may be half written or out of date, and so may lack nodes.
var provisional = Hold{By: "file", Until: "the RGD's file is valid and has not changed for 2s"}

// untilInventoryRestored names both annotations: if only the hash were removed, the edited list of kinds would be trusted.
const untilInventoryRestored = "its ApplySet inventory is restored, or the annotations " + applyset.AnnotationKinds + " and " + applyset.AnnotationHash + " are both removed"

// holdOnTeardown returns the hold that keeps all members from being deleted, if any, and the obstacle that reports it.
func (in Instance) holdOnTeardown() (Hold, Obstacles) {
	if why := in.WhyUnsupported(); why != "" { // a field that we do not know may say what to keep
		return Hold{"definition", "this plugin is upgraded and can tell which children to keep"},
			Obstacles{{Type: api.EventWait, Reason: ReasonNewer, Message: why + "; nothing is deleted"}}
	}
	if what := applyset.Tampered(in.Object, in.ID()); what != "" && in.Compiled.KroVersion.HashesInventory {
		held := Hold{"inventory", untilInventoryRestored}
		return held, Obstacles{{Type: api.EventError, Reason: "InventoryEdited", Message: what + ": nothing is deleted until " + held.Until}}
	}
	return Hold{}, nil
}

// IsProvisional reports whether h holds back pruning only because the RGD's file may still be being written.
func (h Hold) IsProvisional() bool { return h == provisional }

// HoldOn returns the hold that keeps a pass from applying the children of a node, if any.
func (a *Assessment) HoldOn(ctx context.Context, id string) Hold {
	node := a.Walk.Node(id)
	if held := cmp.Or(a.Halt, a.Walk.HoldBy(cmp.Or(node.HeldBy, node.BlockedBy))); held.Holds() || !node.Rendered {
		return held
	}
	if inNextPass := a.NextPassWalk(ctx).Node(id); !inNextPass.Rendered {
		return a.awaitedBy(ctx, inNextPass)
	}
	return Hold{}
}

// HoldOnPruning returns the hold that keeps a pass from looking for orphans, if any. A pass prunes
// only after a complete walk, in which every node was rendered or excluded and no apply failed.
func (a *Assessment) HoldOnPruning(ctx context.Context) Hold {
	if a.Halt.Holds() {
		return a.Halt
	}
	if node := a.Walk.Incomplete(); node != nil {
		id := rootOf(*node)
		return cmp.Or(a.Walk.HoldBy(id), untilRendered(id))
	}
	if node := a.NextPassWalk(ctx).Incomplete(); node != nil {
		return a.awaitedBy(ctx, node)
	}
	return Hold{}
}

// awaitedBy returns what a node is waiting for, given that the next pass does not get past it.
func (a *Assessment) awaitedBy(ctx context.Context, node *graph.NodeResult) Hold {
	nextPass := a.NextPassWalk(ctx)
	node = nextPass.Node(cmp.Or(node.BlockedBy, node.Node.ID))
	for _, id := range node.Node.DependsOn {
		for _, outcome := range a.Walk.Node(id).Outcomes {
			if slices.Contains(node.WaitsOn, id) && field.HasUnknown(outcome.Observed.Object["status"]) {
				return Hold{id, object.Ref(object.Wrap(outcome.Observed.Object)).String() + " reports its status"}
			}
		}
	}
	return cmp.Or(nextPass.HoldBy(node.Node.ID), untilRendered(node.Node.ID))
}

func untilRendered(id string) Hold { return Hold{id, id + " can be rendered"} }

// HoldBy returns a hold that says what must happen to a node before its dependents can proceed.
func (w *Walk) HoldBy(id string) Hold {
	node := w.Node(id)
	if node == nil || node.State == graph.Excluded {
		return Hold{}
	}
	what, err := id, w.unread[id]
	for _, outcome := range node.Outcomes {
		if outcome.Ready || outcome.Child.Object == nil {
			continue
		}
		what, err = object.Ref(object.Wrap(outcome.Child.Object)).String(), outcome.Observed.Err
		if err != nil {
			break
		}
	}
	switch {
	case errors.Is(err, errTerminating):
		return Hold{id, what + " is deleted"}
	case IsKindMissing(err):
		return Hold{id, "the cluster serves " + node.Node.Kind.GVK.Kind}
	case w.unread[id] != nil:
		return Hold{id, what + " can be read"}
	case err != nil:
		return Hold{id, what + " is applied"}
	case node.State == graph.Broken:
		return Hold{id, "the expression in " + id + " is fixed"}
	case !node.Rendered:
		return untilRendered(id)
	case node.Node.External && !slices.ContainsFunc(node.Outcomes, func(o graph.Outcome) bool { return o.Observed.Object != nil }):
		return Hold{id, "the externalRef " + id + " is found"}
	}
	return Hold{id, what + " is ready"}
}
