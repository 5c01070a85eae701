package assess

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// releaseKept releases the members whose deletion policy is Orphaned. It also spares each Namespace and CRD whose deletion would
// delete what is not the instance's to delete: because it was there first, or holds an object that is kept or is another instance's.
func (a *Assessment) releaseKept(ctx context.Context, r *Removal, due []*Member) {
	var kept []Member
	own := containersOf(a.Instance.Compiled.Definition.InstanceKind(), a.Instance.Key())
	for _, m := range due {
		m.KeepIfOrphaned()
		if m.isContainer() && (object.Predates(m.Live, a.Instance.Object) || m.hasOtherCreator() || slices.Contains(own[:], m.Key())) {
			m.release(ReleaseOlder, m.Unwanted+", but this instance did not create it")
		}
		if m.Release != "" {
			kept = append(kept, *m)
		}
	}
	if !slices.ContainsFunc(due, (*Member).deletesContents) {
		return
	}
	// leaving holds the ApplySets whose members are this instance's to remove.
	leaving := map[string]bool{a.Instance.ID(): true}
	for _, m := range due {
		kept = append(kept, a.keptBelow(ctx, r, *m, leaving)...)
	}
	holders := map[object.Key]Member{}
	for _, m := range kept {
		for _, container := range containersOf(m.Kind, m.Key()) {
			holders[container] = m
		}
	}
	for _, m := range due {
		if holder, found := holders[m.Key()]; found {
			m.release(holder.Release, m.Unwanted+", but it contains "+holder.Ref().String()+", which is kept")
		} else if m.deletesContents() {
			a.spareIfShared(ctx, r, m, leaving)
		}
	}
}

// hasOtherCreator reports whether another manager owns a field that a Namespace or a CRD has from its creation on.
func (m *Member) hasOtherCreator() bool {
	if m.Key().Kind == crdKind {
		return ChildApplier(m.Kind).IsOwnedByOther(m.Live.Object, "spec", "group")
	}
	return ChildApplier(m.Kind).IsOwnedByOther(m.Live.Object, "metadata", "labels", corev1.LabelMetadataName)
}

func (m *Member) deletesContents() bool { return m.Collateral() != "" && !object.IsDeleting(m.Live) }

// spareIfShared spares a Namespace or a CRD that holds other instances' children. A teardown releases it, and a prune waits.
func (a *Assessment) spareIfShared(ctx context.Context, r *Removal, container *Member, leaving map[string]bool) {
	search := Search{Selector: applyset.LabelPartOf, Namespace: container.Key().Name}
	if container.Key().Kind == crdKind {
		search.Namespace, search.Resource = "", schema.ParseGroupResource(container.Key().Name)
	}
	listing := a.Instance.Store.Search(ctx, search)
	r.holdForUnread(listing)
	var others []string
	for _, m := range listing.Found {
		if id := applyset.Label(m.Live, applyset.LabelPartOf); !leaving[id] && IsMember(m.Live, id) && !object.IsDeleting(m.Live) {
			others = append(others, m.Ref().String()+" of "+applyset.Owner(m.Live))
		}
	}
	if len(others) == 0 {
		return
	}
	names := phrase.Some(others, 3)
	if r.teardown {
		container.release(ReleaseShared, container.Unwanted+", but it contains "+names)
		return
	}
	container.Held, container.Shared = Hold{cmp.Or(container.Node(), container.Ref().Kind), "it no longer contains " + names}, true
	r.obstacles = append(r.obstacles, Obstacle{
		Type: api.EventWait, Reason: ReasonPruneHeld, Node: container.Node(), Object: container.Ref(), Retry: RetryQuietly,
		Message: "not pruned, because deleting it would also delete " + names,
	})
}

// keptBelow returns the objects that a member must keep if it is a nested instance, at any depth. It adds their ApplySets to seen.
func (a *Assessment) keptBelow(ctx context.Context, r *Removal, m Member, seen map[string]bool) (kept []Member) {
	inventory, isInstance := applyset.ReadInventory(m.Live)
	id := m.Key().ApplySet()
	if !isInstance || seen[id] {
		return nil
	}
	seen[id] = true
	listing := a.Instance.Store.MembersOf(ctx, id, inventory)
	r.holdForUnread(listing)
	for _, child := range listing.Found {
		if !applyset.IsPartOf(child.Live, id) {
			continue
		}
		if child.KeepIfOrphaned(); child.Release != "" {
			kept = append(kept, child)
		}
		kept = append(kept, a.keptBelow(ctx, r, child, seen)...)
	}
	return kept
}

// holdForUnread holds the removal back after a failed list, unless that is forbidden: the user need not have access to other graphs' kinds.
func (r *Removal) holdForUnread(listing Listing) {
	for _, unread := range listing.Unread {
		if !apierrors.IsForbidden(unread.Err) {
			r.Unread, r.Hold = append(r.Unread, unread), cmp.Or(r.Hold, unread.hold())
		}
	}
}
