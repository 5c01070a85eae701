package assess

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Removal says which members to remove, by pruning or by teardown, and in which order.
type Removal struct {
	// Members holds all of the instance's members, wanted or not, with dependents first.
	Members []Member
	// Spared holds the objects that have the instance's label but are not members (see [IsMember]).
	Spared []Member
	// Hold, if set, holds back the whole removal.
	Hold Hold
	// Partial is set if some nodes were not reached, so that more may be due later.
	Partial bool
	// Unserved holds the kinds that the server does not serve, and Unread the kinds that could not be listed.
	Unserved []schema.GroupKind
	Unread   []Unread

	waves []wave
	// In a teardown, a wave waits until its dependents are gone. In pruning, it only waits until earlier deletes are accepted.
	teardown bool
	// byStamp orders the members by their apply-order annotation instead of the graph's edges.
	byStamp bool
	// obstacles holds the obstacles that are known before any delete is sent.
	obstacles Obstacles
	graph     *graph.Graph
	mask      mask.Mask
}

// Removal lists the members and decides which to remove. A teardown uses the inventory, so it works even if expressions fail.
func (a *Assessment) Removal(ctx context.Context, from Freshness) Removal {
	in := a.Instance
	r := Removal{teardown: a.Phase == TearingDown, byStamp: a.ordersByStamp(), graph: in.Compiled.Graph}
	if a.Phase != Converging && a.Phase != TearingDown && !a.view.anyPhase {
		return r
	}
	listing := in.Store.Members(ctx, a.Reach, from)
	r.Unserved, r.Unread = listing.Unserved, listing.Unread
	r.Members, r.Spared = a.splitMembers(ctx, listing.Found)
	if a.skipMember != nil {
		r.Members = slices.DeleteFunc(r.Members, a.skipMember)
	}

	var due []Member
	switch {
	case r.teardown:
		r.Hold, r.obstacles = in.holdOnTeardown()
		r.Hold = cmp.Or(in.Hold, r.Hold)
		due = a.markAll(ctx, &r)
		if len(r.Unread) > 0 { // the unread objects may depend on the others
			r.Hold = cmp.Or(r.Hold, r.Unread[0].hold())
		}
	case a.Walk != nil:
		due = a.markOrphans(ctx, &r)
	}
	if len(due) > 0 {
		a.hideSecretsOf(due)
	}
	r.waves, r.mask = r.order(due), a.Mask
	return r
}

// ordersByStamp reports whether members are removed in the order of their apply-order annotations.
func (a *Assessment) ordersByStamp() bool {
	kro := a.Instance.Compiled.KroVersion
	return kro.PrunesByStamp || kro.StampsOrder && a.Phase == TearingDown
}

// splitMembers separates the members from objects that only carry a copy of their labels. An object
// that was restored from a backup is a member if the graph declares its name.
func (a *Assessment) splitMembers(ctx context.Context, found []Member) (members, spared []Member) {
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
		if a.ordersByStamp() {
			members[i].Rank = applyset.ApplyOrder(m.Live)
			if members[i].Rank == 0 && a.Phase != TearingDown {
				members[i].Rank = math.MaxInt
			}
		}
	}
	slices.SortStableFunc(members, func(a, b Member) int { return cmp.Compare(b.Rank, a.Rank) })
	return members, spared
}

// declares reports whether the graph declares an object, as far as the graph can be rendered.
func (a *Assessment) declares(ctx context.Context, key object.Key) bool {
	if a.Walk != nil && a.Walk.Child(key) != nil {
		return true
	}
	hasKind := slices.ContainsFunc(a.Instance.nodes(), func(n *graph.Node) bool { return !n.External && n.Kind.GVK.GroupKind() == key.Kind })
	return hasKind && a.speculate(ctx).Child(key) != nil
}

// markAll marks every member as unwanted, for a teardown. A member that the graph now only refers to is released,
// as pruning would have done. So is a member whose node has become an externalRef that cannot be resolved yet.
func (a *Assessment) markAll(ctx context.Context, r *Removal) []Member {
	members := r.Members
	due := make([]*Member, len(members))
	referenced := sync.OnceValue(func() map[object.Key]*graph.Node { return a.speculate(ctx).Referenced() })
	for i, m := range members {
		due[i] = &members[i]
		members[i].Unwanted = cmp.Or(a.whyRemoved, "the instance is being deleted")
		if a.Instance.Orphans {
			members[i].orphan()
			continue
		}
		own := a.Instance.nodeOf(m)
		refersToKind := slices.ContainsFunc(a.Instance.nodes(), func(n *graph.Node) bool { return n.External && n.Kind.GVK.GroupKind() == m.Key().Kind })
		if own != nil && !own.External || !refersToKind {
			continue
		}
		if w := a.speculate(ctx); own != nil && !IsDecided(*w.Node(own.ID)) {
			members[i].releaseTo(own)
		} else if w.Child(m.Key()) == nil {
			members[i].releaseTo(referenced()[m.Key()])
		}
	}
	a.releaseKept(ctx, r, due)
	return members
}

// HasUnwanted reports whether any member must be removed, including members that are already terminating.
func (r Removal) HasUnwanted() bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return m.Unwanted != "" })
}

// HasHeld reports whether the whole removal, or the removal of any member, is held back.
func (r Removal) HasHeld() bool {
	return r.Hold.Holds() || slices.ContainsFunc(r.Members, func(m Member) bool { return m.Held.Holds() })
}
