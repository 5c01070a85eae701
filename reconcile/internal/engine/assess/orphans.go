package assess

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// markOrphans sets Unwanted and Held on each member that the walk no longer declares, and returns those
// that are not terminating yet. The members of a node that the walk has not decided are not orphans.
func (a *Assessment) markOrphans(ctx context.Context, r *Removal) (due []Member) {
	w := a.Walk
	// One object can be served under two kinds.
	wanted := make(map[types.UID]bool, len(w.Children))
	for _, c := range w.Children {
		if c.Live != nil && a.Instance.Existence != SimulatedStore {
			wanted[c.Live.GetUID()] = true
		}
	}
	var orphans []*Member
	for i := range r.Members {
		m := &r.Members[i]
		if wanted[m.Live.GetUID()] || w.Child(m.Key()) != nil {
			continue
		}
		if m.Unwanted = w.whyUnwanted(m.Node()); m.Unwanted != "" && !object.IsDeleting(m.Live) {
			orphans = append(orphans, m)
		}
	}
	r.Partial = slices.ContainsFunc(a.NextPassWalk(ctx).Nodes, func(node graph.NodeResult) bool { return !IsDecided(node) })
	if len(orphans) == 0 {
		return nil
	}

	r.Hold = cmp.Or(a.HoldOnPruning(ctx), a.Instance.PruneHold)
	if a.Instance.Compiled.Definition.Provisional {
		r.Hold = cmp.Or(r.Hold, provisional)
	}
	referenced, contents := w.Referenced(), a.Contents()
	for _, m := range orphans {
		m.releaseTo(referenced[m.Key()])
	}
	a.releaseKept(ctx, r, orphans)
	for _, m := range orphans {
		if content, inUse := contents[m.Key()]; inUse && m.Release == "" && !m.Shared {
			m.Held = Hold{cmp.Or(m.Node(), m.Ref().Kind), "the instance no longer needs " + content.String()}
			r.obstacles = append(r.obstacles, Obstacle{
				Type: api.EventWait, Reason: ReasonPruneHeld, Node: m.Node(), Object: m.Ref(),
				Message: "not pruned, because deleting it would also delete " + content.String() + ", which is still needed",
			})
		} else if r.Partial && !r.Hold.Holds() && !m.Shared {
			m.Held = a.holdForUnreached(ctx, *m)
		}
		due = append(due, *m)
	}
	return due
}

// MayWant reports whether the walk still declares an object of the given node, or stopped too early to know.
func (w *Walk) MayWant(node string, key object.Key) bool {
	return w.Child(key) != nil || w.whyUnwanted(node) == ""
}

func (w *Walk) whyUnwanted(id string) string {
	switch node := w.Node(id); {
	case node == nil:
		return "the RGD no longer has the node " + id
	case !IsDecided(*node):
		return ""
	case node.State == graph.Excluded && node.Why != "":
		return "excluded: " + node.Why
	case node.State == graph.Excluded:
		return "the node " + id + " is excluded"
	}
	return "the node " + id + " no longer declares it"
}

// Contents maps each Namespace and CRD that is in use to one object in it: a child or a referenced object.
func (a *Assessment) Contents() map[object.Key]api.ObjectRef {
	contents := map[object.Key]api.ObjectRef{}
	for _, node := range slices.Backward(a.Walk.Nodes) {
		for _, outcome := range slices.Backward(node.Outcomes) {
			wanted := object.Wrap(outcome.Child.Object)
			if node.Node.External && !node.Node.Collection {
				wanted = object.Wrap(outcome.Observed.Object)
			}
			for _, container := range containersOf(node.Node.Kind, object.KeyOf(wanted)) {
				if wanted.Object != nil {
					contents[container] = object.Ref(wanted)
				}
			}
		}
	}
	return contents
}

// holdForUnreached holds back an orphan that an unreached node may still declare. While a node waits
// for anything but a terminating child, only the orphans of fully rendered nodes are pruned.
func (a *Assessment) holdForUnreached(ctx context.Context, m Member) Hold {
	nextPass := a.NextPassWalk(ctx)
	own := nextPass.Node(m.Node())
	for _, node := range nextPass.Nodes {
		if IsDecided(node) {
			continue
		}
		waits := !nextPass.onlyTerminates(rootOf(node))
		mayWant := node.Node.ID == m.Node() || m.Collateral() != "" || waits && (own == nil || !own.Rendered)
		if !mayWant && node.Node.Kind.GVK.GroupKind() == m.Key().Kind {
			ahead := a.speculate(ctx)
			mayWant = !waits && !IsDecided(*ahead.Node(node.Node.ID)) || ahead.Child(m.Key()) != nil || ahead.Referenced()[m.Key()] != nil
		}
		if mayWant {
			return a.awaitedBy(ctx, &node)
		}
	}
	return Hold{}
}
