package assess

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// inventory returns the stored inventory, extended to cover the children in Known.
func (in Instance) inventory() applyset.Inventory {
	inventory, _ := applyset.ReadInventory(in.Object)
	for _, key := range in.Known {
		inventory = inventory.With(key.Kind, key.Namespace)
	}
	return inventory
}

// HasLostInventory reports whether the instance may have children that its inventory does not cover.
// This happens after kubectl replace, which wipes the annotations and keeps the status.
func (in Instance) HasLostInventory() bool {
	return in.Existence == InCluster && (in.Object.Object["status"] != nil || object.IsDeleting(in.Object)) &&
		(!in.hasInventory() || applyset.Tampered(in.Object, in.ID()) != "")
}

func (in Instance) hasInventory() bool {
	_, found := applyset.Annotation(in.Object, applyset.AnnotationKinds)
	return found
}

// recoverInventory searches all namespaces for members of every kind in the graph, including the kinds
// of excluded nodes. A kind that cannot be listed is assumed to have members. Without a graph, it searches every kind.
func (a *Assessment) recoverInventory(ctx context.Context) {
	guess := a.Reach
	for _, node := range a.Instance.nodes() {
		if !node.External && !a.Instance.Compiled.Lacks(node.Kind.GVK) {
			guess = guess.With(node.Kind.GVK.GroupKind(), "")
		}
	}
	listing := a.Instance.Store.Members(ctx, guess, Everywhere)
	if a.Instance.Compiled.Graph == nil {
		listing = a.Instance.SearchMembers(ctx, applyset.LabelPartOf+"="+a.Instance.ID())
	}
	for _, m := range listing.Found {
		if applyset.IsPartOf(m.Live, a.Instance.ID()) {
			a.Owned = a.Owned.With(m.Key().Kind, m.Key().Namespace)
		}
	}
	for _, unread := range listing.Unread {
		// The user need not have the permission to list the kind of an excluded node.
		if !apierrors.IsForbidden(unread.Err) || a.Phase == TearingDown {
			a.Owned = a.Owned.With(unread.GroupKind, "")
		}
	}
	a.Reach = a.Reach.Union(a.Owned)
}

// SearchMembers searches every kind in all namespaces, and in the instance's own for the kinds that the user may list only there.
// It leaves out the kinds that the user may not list at all.
func (in Instance) SearchMembers(ctx context.Context, selector string) Listing {
	isForbidden := func(u Unread) bool { return apierrors.IsForbidden(u.Err) }
	listing := in.Store.Search(ctx, Search{Selector: selector})
	if home := in.Object.GetNamespace(); home != "" && slices.ContainsFunc(listing.Unread, isForbidden) {
		more := in.Store.Search(ctx, Search{Selector: selector, Namespace: home})
		listing = Listing{Found: slices.Concat(listing.Found, more.Found), Unread: slices.Concat(listing.Unread, more.Unread)}
	}
	listing.Unread = slices.DeleteFunc(slices.Clone(listing.Unread), isForbidden)
	return listing
}
