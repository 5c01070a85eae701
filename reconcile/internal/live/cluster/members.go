package cluster

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// Members implements [assess.Store].
func (r *Reader) Members(ctx context.Context, inventory applyset.Inventory, from assess.Freshness) assess.Listing {
	fresh := r.fromServer(ctx, r.subscriptions.applySet)
	if from == assess.Everywhere {
		listing := r.listSideBySide(ctx, inventory.Kinds(), []string{""}, fresh)
		if !slices.ContainsFunc(listing.Unread, func(u assess.Unread) bool { return apierrors.IsForbidden(u.Err) }) {
			return listing
		}
	}
	if from != assess.Cached {
		if r.subscriptions.watches() {
			fresh = r.fromSharedList(ctx)
			pace.Yield(ctx)
		}
		return r.listSideBySide(ctx, inventory.Kinds(), inventory.Namespaces(), fresh)
	}
	listing := r.list(ctx, inventory, func(kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
		cache, err := r.labelled(ctx, kind, namespace)
		if err != nil {
			return nil, err
		}
		return cache.List(), nil
	})
	if r.Unfamiliar && len(listing.Unread) == 0 && !r.informers.hasWhole(r.subscriptions.applySet) {
		r.addOutsiders(ctx, &listing, inventory)
	}
	return listing
}

// MembersOf implements [assess.Store].
func (r *Reader) MembersOf(ctx context.Context, id string, inventory applyset.Inventory) assess.Listing {
	return r.listSideBySide(ctx, inventory.Kinds(), inventory.Namespaces(), r.fromServer(ctx, id))
}

func (r *Reader) fromServer(ctx context.Context, applySet string) lister {
	return func(kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
		return r.session.Client.List(ctx, At(kind, object.Key{Namespace: namespace}), applyset.LabelPartOf+"="+applySet)
	}
}

// addOutsiders adds the outsiders: members that the informers miss because they have lost the instance-kind
// label, which narrows the informers to one graph. All instances share one list of each kind.
func (r *Reader) addOutsiders(ctx context.Context, listing *assess.Listing, inventory applyset.Inventory) {
	// Each list must start after its informer has synced, or an object that lost the label in between would be in neither.
	for _, collection := range r.subscriptions.syncedChildren() {
		r.informers.outsiders.Start(collection, func() (map[string][]object.Key, error) { return r.listOutsiders(ctx, collection) })
	}
	more := r.list(ctx, inventory, func(kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
		return r.outsiders(ctx, kind, namespace)
	})
	listing.Found, listing.Unread = append(listing.Found, more.Found...), append(listing.Unread, more.Unread...)
}

func (r *Reader) outsiders(ctx context.Context, kind *kinds.Kind, namespace string) (found []*unstructured.Unstructured, err error) {
	var listed map[string][]object.Key
	for _, source := range r.informers.sources(r.compiled, kind, namespace) {
		collection := At(kind, object.Key{Namespace: source.Namespace})
		listed, err = r.informers.outsiders.Get(collection, func() (map[string][]object.Key, error) { return r.listOutsiders(ctx, collection) })
		if !apierrors.IsForbidden(err) {
			break
		}
	}
	for _, key := range listed[r.subscriptions.applySet] {
		if cached, _ := r.CachedMember(ctx, kind, key); cached != nil || key.Namespace != namespace {
			continue
		}
		live, err := r.session.Client.Get(ctx, At(kind, key))
		if err != nil {
			return nil, err
		}
		if applyset.IsPartOf(live, r.subscriptions.applySet) {
			r.metOutsider.Store(true)
			r.Follow(ctx, kind, live)
			found = append(found, live)
		}
	}
	return found, err
}

func (r *Reader) listOutsiders(ctx context.Context, collection kube.Ref) (map[string][]object.Key, error) {
	listed, err := r.session.Client.List(ctx, collection, applyset.LabelPartOf+",!"+applyset.LabelInstanceKind)
	byApplySet := map[string][]object.Key{}
	for _, live := range listed {
		id := applyset.Label(live, applyset.LabelPartOf)
		byApplySet[id] = append(byApplySet[id], object.KeyOf(live))
	}
	return byApplySet, err
}

// MetOutsider reports whether the reader has found a member that the informers miss.
func (r *Reader) MetOutsider() bool { return r.metOutsider.Load() }

// Prefetch subscribes to an inventory's kinds, so that their informers sync in parallel.
func (r *Reader) Prefetch(ctx context.Context, inventory applyset.Inventory) {
	r.list(ctx, inventory, func(kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
		_, err := r.labelled(ctx, kind, namespace)
		return nil, err
	})
}

// A lister returns an instance's labelled objects of one kind in one namespace.
type lister func(kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error)

func (r *Reader) list(ctx context.Context, inventory applyset.Inventory, list lister) assess.Listing {
	return r.listIn(ctx, inventory.Kinds(), inventory.Namespaces(), list)
}

// listSideBySide is listIn for a lister that waits for the server.
func (r *Reader) listSideBySide(ctx context.Context, of []schema.GroupKind, namespaces []string, list lister) assess.Listing {
	return joined(pace.Map(r.session.InstanceShare(), of, func(gk schema.GroupKind) assess.Listing {
		return r.listIn(ctx, []schema.GroupKind{gk}, namespaces, list)
	})...)
}

func joined(parts ...assess.Listing) (all assess.Listing) {
	for _, part := range parts {
		all.Found, all.Unserved, all.Unread = append(all.Found, part.Found...), append(all.Unserved, part.Unserved...), append(all.Unread, part.Unread...)
	}
	return all
}

func (r *Reader) listIn(ctx context.Context, of []schema.GroupKind, namespaces []string, list lister) (listing assess.Listing) {
	for _, gk := range of {
		kind, err := r.Locate(ctx, gk)
		if err != nil {
			listing.Unread = append(listing.Unread, assess.Unread{GroupKind: gk, Kind: api.ObjectRef{Kind: gk.Kind}, Err: err})
		} else if kind == nil {
			listing.Unserved = append(listing.Unserved, gk)
		} else if err := r.listKind(ctx, &listing, kind, namespaces, list); err != nil {
			listing.Unread = append(listing.Unread, assess.Unread{GroupKind: gk, Kind: object.KindRef(kind.GVK), Err: err})
		}
	}
	return listing
}

func (r *Reader) listKind(ctx context.Context, listing *assess.Listing, kind *kinds.Kind, namespaces []string, list lister) (firstErr error) {
	if !kind.Namespaced {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		found, err := list(kind, namespace)
		if apierrors.IsNotFound(err) {
			// The catalog may be out of date. Only a fresh answer proves that the kind is no longer served.
			r.session.Catalog.ForgetGroup(kind.GVK.Group)
			now, failure := r.session.Catalog.Locate(ctx, kind.GVK.GroupKind())
			if now == nil && failure == nil {
				listing.Unserved = append(listing.Unserved, kind.GVK.GroupKind())
				return nil
			}
			err = cmp.Or(failure, err)
		}
		firstErr = cmp.Or(firstErr, err)
		for _, live := range found {
			listing.Found = append(listing.Found, assess.Member{Live: live, Kind: kind})
		}
	}
	return firstErr
}
