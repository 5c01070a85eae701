package survey

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/phrase"
)

// A Member is a live object that belongs to the instance, and so may be deleted.
type Member struct {
	Live *unstructured.Unstructured
	Kind *kinds.Kind
	// Unwanted says why it has to go, and is empty if it stays.
	Unwanted string
	// Rank is its node's place in dependency order. A node that the graph lacks
	// comes last, and so is deleted first.
	Rank int
}

// Node is the id on the member's label. The graph may no longer have it.
func (m Member) Node() string { return applyset.Label(m.Live, applyset.LabelNode) }

// Ref names the member in a result.
func (m Member) Ref() api.ObjectRef { return object.Ref(m.Live) }

// IsMember reports whether an object is an ApplySet's to delete. The label is not
// enough, as other controllers copy it onto objects of their own.
func IsMember(obj *unstructured.Unstructured, id string) bool {
	managed, applied := delta.AppliedBy(applyset.ChildManager, obj.Object)
	return applyset.IsPartOf(obj, id) && (applied || !managed)
}

// A Removal is what is to be deleted, by pruning or by teardown, and in which order.
type Removal struct {
	// Members holds all of them, dependents first.
	Members []Member
	// Waves holds those to delete, one node at a time, in the same order.
	Waves [][]Member
	// Hold, if set, keeps back every wave.
	Hold Hold
	// Unserved and Unread are as in [Listing].
	Unserved []schema.GroupKind
	Unread   []Unread

	// In a teardown, a wave waits until the one before it is gone. Pruning only
	// waits until that has been accepted.
	teardown bool
	mask     mask.Mask
}

// Removal reads the members. A teardown goes by the inventory and evaluates no expression.
func (a *Assessment) Removal(ctx context.Context, from Freshness) Removal {
	r := Removal{teardown: a.Phase == TearingDown, mask: a.Mask}
	if a.Phase != Converging && a.Phase != TearingDown && !a.view.Thorough {
		return r
	}
	listing := a.instance.Store.Members(ctx, a.Reach, from)
	r.Unserved, r.Unread = listing.Unserved, listing.Unread
	id := a.instance.ID()
	r.Members = a.instance.ranked(slices.DeleteFunc(listing.Found, func(m Member) bool { return !IsMember(m.Live, id) }))

	var due []Member
	switch {
	case a.Phase == TearingDown:
		for i := range r.Members {
			r.Members[i].Unwanted = "the instance is being deleted"
		}
		due, r.Hold = r.Members, a.instance.Hold
		if len(r.Unread) > 0 { // its objects may be the dependents
			kind := r.Unread[0].Kind.Kind
			r.Hold = cmp.Or(r.Hold, Hold{kind, "its " + kind + " objects can be read"})
		}
	case a.Walk != nil:
		if due = a.Walk.markOrphans(r.Members); len(due) > 0 {
			r.Hold = cmp.Or(a.HoldOnPruning(ctx), a.instance.PruneHold)
		}
	}
	for len(due) > 0 {
		n := slices.IndexFunc(due, func(m Member) bool { return m.Rank != due[0].Rank })
		if n < 0 {
			n = len(due)
		}
		r.Waves, due = append(r.Waves, due[:n]), due[n:]
	}
	return r
}

func (in Instance) ranked(members []Member) []Member {
	if in.Blueprint.Graph == nil || len(members) == 0 {
		return members
	}
	nodes, ranks := in.Blueprint.Graph.Nodes(), map[string]int{}
	for i, node := range nodes {
		ranks[node.ID] = i - len(nodes)
	}
	for i, m := range members {
		members[i].Rank = ranks[m.Node()]
	}
	slices.SortStableFunc(members, func(a, b Member) int { return cmp.Compare(b.Rank, a.Rank) })
	return members
}

// markOrphans says of each member that the walk does not want why that is, and returns
// those that are not going already. The members of an undecided node are no orphans.
func (w *Walk) markOrphans(members []Member) (standing []Member) {
	// One object can be served under two kinds.
	wanted := make(map[types.UID]bool, len(w.Children))
	for _, c := range w.Children {
		if c.Live != nil {
			wanted[c.Live.GetUID()] = true
		}
	}
	for i, m := range members {
		if wanted[m.Live.GetUID()] || w.Child(object.KeyOf(m.Live)) != nil {
			continue
		}
		members[i].Unwanted = w.whyUnwanted(m.Node())
		if members[i].Unwanted != "" && !object.IsDeleting(m.Live) {
			standing = append(standing, members[i])
		}
	}
	return standing
}

func (w *Walk) whyUnwanted(id string) string {
	switch node := w.Node(id); {
	case node == nil:
		return "the graph no longer has the node " + id
	case !IsDecided(*node):
		return ""
	case node.State == graph.Excluded && node.Why != "":
		return "excluded: " + node.Why
	case node.State == graph.Excluded:
		return "the node " + id + " is excluded"
	}
	return "the node " + id + " no longer declares it"
}

// HasUnwanted reports whether a member has to go, be it going already.
func (r Removal) HasUnwanted() bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return m.Unwanted != "" })
}

// A Deletion is what came, or would come, of deleting a member. The zero value says that it is gone.
type Deletion struct {
	// Left is the object, if something holds it.
	Left *unstructured.Unstructured
	Err  error
}

// Undeleted is what can be told of a wave without a request: those linger that already do.
func Undeleted(wave []Member) []Deletion {
	deletions := make([]Deletion, len(wave))
	for i, m := range wave {
		if object.IsDeleting(m.Live) {
			deletions[i].Left = m.Live
		}
	}
	return deletions
}

// Carry hands each wave to remove, with what holds it back, and returns the
// obstacles to all being gone. Remove answers with a deletion for each member,
// which is ignored for a wave that is held.
func (r Removal) Carry(remove func(wave []Member, held Hold) []Deletion) Obstacles {
	var obstacles Obstacles
	for _, unread := range r.Unread {
		o := Failure(unread.Err, r.mask)
		o.Object = unread.Kind
		obstacles = append(obstacles, o)
	}
	held := r.Hold
	for i, wave := range r.Waves {
		deletions := remove(wave, held)
		if !held.Holds() {
			var met Obstacles
			held, met = r.judgeWave(i, deletions)
			obstacles = append(obstacles, met...)
		}
	}
	return obstacles
}

// judgeWave says whether what came of a wave holds back the next.
func (r Removal) judgeWave(n int, deletions []Deletion) (held Hold, obstacles Obstacles) {
	var lingering []Member
	for i, d := range deletions {
		m := r.Waves[n][i]
		switch {
		case d.Err != nil:
			o := Failure(d.Err, r.mask)
			o.Node, o.Object, o.Retry = m.Node(), m.Ref(), true
			obstacles = append(obstacles, o)
		case d.Left != nil && r.teardown:
			lingering = append(lingering, Member{Live: d.Left})
		default:
			continue
		}
		held = cmp.Or(held, Hold{cmp.Or(m.Node(), m.Ref().Kind), m.Ref().String() + " is gone"})
	}
	if len(obstacles) > 0 || len(lingering) == 0 {
		return held, obstacles.folded()
	}

	first := lingering[0]
	o := Obstacle{Type: api.EventWait, Reason: ReasonFinalizer, Node: first.Node(), Object: first.Ref()}
	o.Message = phrase.AndMore(object.DescribeDeletion(first.Live), len(lingering))
	o.cause = strings.Join(first.Live.GetFinalizers(), ",") + "."
	if queued := slices.Concat(r.Waves[n+1:]...); len(queued) > 0 {
		o.Message += "; queued behind it: " + phrase.AndMore(queued[0].Ref().String(), len(queued))
	}
	return held, Obstacles{o}
}
