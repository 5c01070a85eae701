package assess

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// The reasons for which a member is released.
const (
	ReleaseReferenced = "Referenced"
	ReleaseOrphaned   = "Orphaned"
)

// release marks a member to lose the instance's labels instead of being deleted.
func (m *Member) release(reason, why string) {
	if object.IsDeleting(m.Live) || m.Release != "" {
		return
	}
	m.Release, m.Unwanted = reason, why+"; it stays, without this instance's labels"
	instance := applyset.Label(m.Live, applyset.LabelInstanceID)
	if slices.ContainsFunc(m.Live.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return string(owner.UID) == instance }) {
		m.Unwanted += ", until the garbage collector follows its owner reference"
	}
}

// orphan releases a member unconditionally, and drops its owner reference so that the garbage collector keeps it too.
func (m *Member) orphan() {
	if !object.IsDeleting(m.Live) {
		m.Release, m.Disowned, m.Unwanted = ReleaseOrphaned, true, "the instance goes without it; it stays, without this instance's labels"
	}
}

// releaseTo releases a member that an externalRef finds. A selector only keeps its own node's former
// members, because it can easily match an object that another node has dropped on purpose.
func (m *Member) releaseTo(reference *graph.Node) {
	if reference != nil && (!reference.Collection || reference.ID == m.Node()) {
		m.release(ReleaseReferenced, "the node "+reference.ID+" now only refers to it")
	}
}

// KeepIfOrphaned releases a member whose live deletion policy is Orphaned, under every version of kro.
func (m *Member) KeepIfOrphaned() {
	if applyset.IsKept(m.Live) {
		m.release(ReleaseOrphaned, m.Unwanted+", and its deletion policy is "+applyset.PolicyOrphaned)
	}
}

// releaseKept releases the members whose deletion policy is Orphaned. It also releases each Namespace
// and CRD whose deletion would delete a released member, or an object that a nested instance must keep.
func (a *Assessment) releaseKept(ctx context.Context, r *Removal, due []*Member) {
	var kept []Member
	for _, m := range due {
		m.KeepIfOrphaned()
		if m.Release != "" {
			kept = append(kept, *m)
		}
	}
	if slices.ContainsFunc(due, func(m *Member) bool { return m.Collateral() != "" && !object.IsDeleting(m.Live) }) {
		kept = append(kept, a.keptBelow(ctx, r, r.Members, map[string]bool{a.Instance.ID(): true})...)
	}
	holders := map[object.Key]Member{}
	for _, m := range kept {
		for _, container := range containersOf(m.Kind, m.Key()) {
			holders[container] = m
		}
	}
	for _, m := range due {
		if holder, found := holders[m.Key()]; found {
			m.release(holder.Release, m.Unwanted+", and "+holder.Ref().String()+" would go with it")
		}
	}
}

// keptBelow returns the objects that nested instances among members must keep, at any depth. A failed list holds
// back the removal, unless it is forbidden: the user need not have access to the children of a nested graph.
func (a *Assessment) keptBelow(ctx context.Context, r *Removal, members []Member, seen map[string]bool) (kept []Member) {
	for _, m := range members {
		inventory, isInstance := applyset.ReadInventory(m.Live)
		if !isInstance || seen[m.Key().ApplySet()] {
			continue
		}
		id := m.Key().ApplySet()
		seen[id] = true
		listing := a.Instance.Store.MembersOf(ctx, id, inventory)
		for _, unread := range listing.Unread {
			if !apierrors.IsForbidden(unread.Err) {
				r.Unread, r.Hold = append(r.Unread, unread), cmp.Or(r.Hold, unread.hold())
			}
		}
		inner := slices.DeleteFunc(listing.Found, func(child Member) bool { return !applyset.IsPartOf(child.Live, id) })
		for _, child := range inner {
			child.KeepIfOrphaned()
			if child.Release != "" {
				kept = append(kept, child)
			}
		}
		kept = append(kept, a.keptBelow(ctx, r, inner, seen)...)
	}
	return kept
}
