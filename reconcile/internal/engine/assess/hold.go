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

// A Hold keeps an action from being taken now. The zero value holds nothing.
type Hold struct {
	// By is a node, where a node is the cause. Until completes "held back until".
	By, Until string
}

// Holds reports whether h is set.
func (h Hold) Holds() bool { return h.By != "" }

// Suspension holds all that is due for a suspended instance.
var Suspension = Hold{By: "suspension", Until: "the annotation kro.run/reconcile goes"}

// provisional keeps a file that may be half written, or out of date, from pruning what the whole one declares.
var provisional = Hold{By: "file", Until: "the definition's file is valid and has been still for 2 s"}

// untilInventoryMended names both: without the hash alone, the edited kinds would be believed.
const untilInventoryMended = "its inventory is restored, or the annotations " + applyset.AnnotationKinds + " and " + applyset.AnnotationHash + " are both removed"

// holdOnTeardown returns what keeps every member from going, and the obstacle that tells of it.
func (in Instance) holdOnTeardown() (Hold, Obstacles) {
	if why := in.Newer(); why != "" { // it may say what to keep
		return Hold{"definition", "this plugin can tell what is to be kept"},
			Obstacles{{Type: api.EventWait, Reason: ReasonNewer, Message: why + "; nothing is deleted"}}
	}
	if what := applyset.Tampered(in.Object, in.ID()); what != "" && in.Compiled.KroVersion.HashesInventory {
		held := Hold{"inventory", untilInventoryMended}
		return held, Obstacles{{Type: api.EventError, Reason: "InventoryEdited", Message: what + ": nothing is deleted until " + held.Until}}
	}
	return Hold{}, nil
}

// IsProvisional reports whether only a file's being written holds the pruning.
func (h Hold) IsProvisional() bool { return h == provisional }

// HoldOn returns what keeps a pass from taking the actions of a node's children.
func (a *Assessment) HoldOn(ctx context.Context, id string) Hold {
	node := a.Walk.Node(id)
	if held := cmp.Or(a.Halt, a.Walk.HoldBy(cmp.Or(node.HeldBy, node.BlockedBy))); held.Holds() || !node.Rendered {
		return held
	}
	if rehearsed := a.Rehearse(ctx).Node(id); !rehearsed.Rendered {
		return a.awaitedBy(ctx, rehearsed)
	}
	return Hold{}
}

// HoldOnPruning returns what keeps a pass from looking for orphans. It prunes only
// after a complete walk: every node rendered or excluded, and no apply failed.
func (a *Assessment) HoldOnPruning(ctx context.Context) Hold {
	if a.Halt.Holds() {
		return a.Halt
	}
	if node := a.Walk.Incomplete(); node != nil {
		id := rootOf(*node)
		return cmp.Or(a.Walk.HoldBy(id), untilRendered(id))
	}
	if node := a.Rehearse(ctx).Incomplete(); node != nil {
		return a.awaitedBy(ctx, node)
	}
	return Hold{}
}

// awaitedBy says what a node waits for that the rehearsal did not get past.
func (a *Assessment) awaitedBy(ctx context.Context, node *graph.NodeResult) Hold {
	rehearsal := a.Rehearse(ctx)
	node = rehearsal.Node(cmp.Or(node.BlockedBy, node.Node.ID))
	for _, id := range node.Node.DependsOn {
		for _, outcome := range a.Walk.Node(id).Outcomes {
			if slices.Contains(node.WaitsOn, id) && field.HasUnknown(outcome.Observed.Object["status"]) {
				return Hold{id, object.Ref(object.Wrap(outcome.Observed.Object)).String() + " reports its status"}
			}
		}
	}
	return cmp.Or(rehearsal.HoldBy(node.Node.ID), untilRendered(node.Node.ID))
}

func untilRendered(id string) Hold { return Hold{id, id + " can be rendered"} }

// HoldBy says what has to happen to a node for those behind it to proceed.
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
		return Hold{id, what + " is gone"}
	case IsKindMissing(err):
		return Hold{id, "the cluster serves " + node.Node.Kind.GVK.Kind}
	case w.unread[id] != nil:
		return Hold{id, what + " can be read"}
	case err != nil:
		return Hold{id, what + " applies"}
	case node.State == graph.Broken:
		return Hold{id, "the expression in " + id + " is fixed"}
	case !node.Rendered:
		return untilRendered(id)
	case node.Node.External && !slices.ContainsFunc(node.Outcomes, func(o graph.Outcome) bool { return o.Observed.Object != nil }):
		return Hold{id, "the reference " + id + " exists"}
	}
	return Hold{id, what + " is ready"}
}
