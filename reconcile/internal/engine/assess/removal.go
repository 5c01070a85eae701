package assess

import (
	"cmp"
	"context"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Removal is what is to go, by pruning or by teardown, and in which order.
type Removal struct {
	// Members holds all of them, dependents first.
	Members []Member
	// Spared holds the objects that have the instance's label, and are no members.
	Spared []Member
	// Hold, if set, keeps back every wave.
	Hold Hold
	// Partial is set if some nodes were not reached, so that more may be due later.
	Partial bool
	// Unserved and Unread are as in [Listing].
	Unserved []schema.GroupKind
	Unread   []Unread

	waves []wave
	// In a teardown, a wave waits until its dependents are gone. In pruning it only
	// waits until every wave before it has been accepted.
	teardown bool
	// byStamp has the members' apply order take the place of the graph's edges.
	byStamp bool
	// obstacles holds those that stand before anything is tried.
	obstacles Obstacles
	graph     *graph.Graph
	mask      mask.Mask
}

// Removal reads the members. A teardown goes by the inventory, and needs no expression to evaluate.
func (a *Assessment) Removal(ctx context.Context, from Freshness) Removal {
	in := a.Instance
	r := Removal{teardown: a.Phase == TearingDown, byStamp: in.Compiled.KroVersion.StampsChildren, graph: in.Compiled.Graph}
	if a.Phase != Converging && a.Phase != TearingDown && !a.view.thorough {
		return r
	}
	listing := in.Store.Members(ctx, a.Reach, from)
	r.Unserved, r.Unread = listing.Unserved, listing.Unread
	r.Members, r.Spared = a.sortOut(ctx, listing.Found)
	if a.spares != nil {
		r.Members = slices.DeleteFunc(r.Members, a.spares)
	}

	var due []Member
	switch {
	case r.teardown:
		r.Hold, r.obstacles = in.holdOnTeardown()
		r.Hold = cmp.Or(in.Hold, r.Hold)
		due = a.markAll(ctx, &r)
		if len(r.Unread) > 0 { // its objects may be the dependents
			r.Hold = cmp.Or(r.Hold, r.Unread[0].hold())
		}
	case a.Walk != nil:
		due = a.markOrphans(ctx, &r)
	}
	if len(due) > 0 {
		a.hideSecretsOf(due)
	}
	r.waves, r.mask = r.order(due, containersOf(in.Compiled.Definition.InstanceKind(), in.Key())), a.Mask
	return r
}

// sortOut tells the members from the copies of their labels. An object that was
// restored from a copy is a member if the graph declares it by name.
func (a *Assessment) sortOut(ctx context.Context, found []Member) (members, spared []Member) {
	id := a.Instance.ID()
	for _, m := range found {
		switch {
		case !applyset.IsPartOf(m.Live, id):
		case IsMember(m.Live, id), a.declares(ctx, m.Key()):
			members = append(members, m)
		default:
			spared = append(spared, m)
		}
	}
	nodes, ranks := a.Instance.nodes(), map[string]int{}
	for i, node := range nodes {
		ranks[node.ID] = i - len(nodes)
	}
	for i, m := range members {
		members[i].Rank = ranks[m.Node()]
		if a.Instance.Compiled.KroVersion.StampsChildren {
			members[i].Rank = applyset.ApplyOrder(m.Live)
			if members[i].Rank == 0 && a.Phase != TearingDown {
				members[i].Rank = math.MaxInt
			}
		}
	}
	slices.SortStableFunc(members, func(a, b Member) int { return cmp.Compare(b.Rank, a.Rank) })
	return members, spared
}

// declares goes by as much of the graph as can be rendered.
func (a *Assessment) declares(ctx context.Context, key object.Key) bool {
	if a.Walk != nil && a.Walk.Child(key) != nil {
		return true
	}
	hasKind := slices.ContainsFunc(a.Instance.nodes(), func(n *graph.Node) bool { return !n.External && n.Kind.GVK.GroupKind() == key.Kind })
	return hasKind && a.speculate(ctx).Child(key) != nil
}

// markAll marks the members of a teardown. One that the graph now only refers to is
// released, as pruning would have, and so is one whose node may refer to it.
func (a *Assessment) markAll(ctx context.Context, r *Removal) []Member {
	members := r.Members
	var referenced map[object.Key]*graph.Node
	for i, m := range members {
		members[i].Unwanted = "the instance is being deleted"
		if a.Instance.Orphans {
			members[i].orphan()
			continue
		}
		own := a.Instance.nodeOf(m)
		refersToKind := slices.ContainsFunc(a.Instance.nodes(), func(n *graph.Node) bool { return n.External && n.Kind.GVK.GroupKind() == m.Key().Kind })
		if own != nil && !own.External || !refersToKind {
			continue
		}
		w := a.speculate(ctx)
		if referenced == nil {
			referenced = w.Referenced()
		}
		if own != nil && !IsDecided(*w.Node(own.ID)) {
			members[i].releaseTo(own)
		} else if w.Child(m.Key()) == nil {
			members[i].releaseTo(referenced[m.Key()])
		}
	}
	due := make([]*Member, len(members))
	for i := range members {
		due[i] = &members[i]
	}
	a.releaseKept(ctx, r, due)
	return members
}

// HasUnwanted reports whether a member has to go, be it going already.
func (r Removal) HasUnwanted() bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return m.Unwanted != "" })
}

// HasHeld reports whether something that has to go is held back.
func (r Removal) HasHeld() bool {
	return r.Hold.Holds() || slices.ContainsFunc(r.Members, func(m Member) bool { return m.Held.Holds() })
}
