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

// release has a member lose the instance's labels in place of being deleted.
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

// orphan keeps a member whatever it is. The garbage collector must then not take it either.
func (m *Member) orphan() {
	if !object.IsDeleting(m.Live) {
		m.Release, m.Disowned, m.Unwanted = ReleaseOrphaned, true, "the instance goes without it; it stays, without this instance's labels"
	}
}

// releaseTo keeps a member that a reference finds. A selector may well find what
// another node has dropped, and does not keep that.
func (m *Member) releaseTo(reference *graph.Node) {
	if reference != nil && (!reference.Collection || reference.ID == m.Node()) {
		m.release(ReleaseReferenced, "the node "+reference.ID+" now only refers to it")
	}
}

// KeepIfOrphaned releases a member whose live deletion policy says so, whichever kro is there.
func (m *Member) KeepIfOrphaned() {
	if applyset.IsKept(m.Live) {
		m.release(ReleaseOrphaned, m.Unwanted+", and its deletion policy is "+applyset.PolicyOrphaned)
	}
}

// releaseKept releases those that ask to be kept, and each Namespace and CRD that would take
// along a released one, or what a nested instance is to keep.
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

// keptBelow returns what the instances among some members are to keep, at any depth. A failed
// read holds the removal, unless it is forbidden: the nested graph need not be ours to serve.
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
