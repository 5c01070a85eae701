package cluster

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// maxRereadMembers is the most members of one kind that are read again one by one. For more, a list is cheaper.
const maxRereadMembers = 3

// A suspendedStore is a [directStore] for an instance whose members only the caller creates. A list by label makes the server go
// through the whole namespace, so it lists each kind once, and afterwards reads the members by name.
type suspendedStore struct {
	directStore
	// listed holds each kind and namespace that has been listed, as a key without a name.
	listed once.Set[object.Key]
	// candidates holds what those lists have found, and every child that the caller has asked for, as it may have created that since.
	candidates once.Set[object.Key]
}

// StoreWhileSuspended is like [Session.DirectStore], for an instance to which no other reconciler adds members that matter.
func (s *Session) StoreWhileSuspended(rgd *definition.Compiled, instance object.Key) assess.Store {
	return &suspendedStore{directStore: directStore{s.Reader(rgd, nil, NewSubscriptions(s.Hub, instance, nil))}}
}

func (s *suspendedStore) Child(ctx context.Context, kind *kinds.Kind, key object.Key, from assess.Freshness) (*unstructured.Unstructured, error) {
	s.candidates.Add(key)
	return s.directStore.Child(ctx, kind, key, from)
}

func (s *suspendedStore) Members(ctx context.Context, inventory applyset.Inventory, from assess.Freshness) assess.Listing {
	if from == assess.Everywhere {
		return s.directStore.Members(ctx, inventory, from)
	}
	return s.list(ctx, inventory, func(kind *kinds.Kind, namespace string) (members []*unstructured.Unstructured, err error) {
		collection := object.Key{Kind: kind.GVK.GroupKind(), Namespace: namespace}
		keys := slices.DeleteFunc(s.candidates.Keys(), func(key object.Key) bool { return key.Kind != collection.Kind || key.Namespace != namespace })
		if s.listed.Has(collection) && len(keys) <= maxRereadMembers {
			return s.reread(ctx, kind, keys)
		}
		if members, err = s.fromServer(ctx, s.subscriptions.applySet)(kind, namespace); err == nil {
			for _, live := range members {
				s.candidates.Add(object.KeyOf(live))
			}
			s.listed.Add(collection)
		}
		return members, err
	})
}

// reread returns those of some objects that are members now.
func (s *suspendedStore) reread(ctx context.Context, kind *kinds.Kind, keys []object.Key) (members []*unstructured.Unstructured, _ error) {
	for _, key := range slices.SortedFunc(slices.Values(keys), object.Key.Compare) {
		live, err := s.session.Client.Get(ctx, At(kind, key))
		if err != nil {
			return nil, err
		}
		if applyset.IsPartOf(live, s.subscriptions.applySet) {
			members = append(members, live)
		}
	}
	return members, nil
}
