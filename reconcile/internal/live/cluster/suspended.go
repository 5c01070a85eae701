package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// maxRereadMembers is the most members of one kind that are read one by one. For more, a list is cheaper.
const maxRereadMembers = 8

// A MemberIndex holds the names of the members of some suspended instances, to which nobody adds members that matter. It lists
// each kind in each namespace once for all of the instances, when that is first needed. It is safe for concurrent use.
type MemberIndex struct {
	applySets sets.Set[string]
	names     once.Memo[kube.Ref, map[string][]string]
}

// NewMemberIndex returns an index for some instances. It sends no request.
func NewMemberIndex(instances ...object.Key) *MemberIndex {
	return &MemberIndex{applySets: applySetsOf(instances)}
}

// A SuspendedStore is an [assess.Store] for an instance whose members only the caller writes. It reads each
// member from the server by name, and reads it again only after the caller has said that it has changed.
type SuspendedStore struct {
	directStore
	index *MemberIndex
	// asked holds every child that the caller has asked for, as it may have created that since the index was listed.
	asked once.Set[object.Key]
	read  once.Memo[object.Key, *unstructured.Unstructured]
}

// StoreWhileSuspended is like [Session.DirectStore], for a suspended instance. The index may be nil, or lack the instance.
func (s *Session) StoreWhileSuspended(rgd *definition.Compiled, instance object.Key, index *MemberIndex) *SuspendedStore {
	if index == nil || !index.applySets.Has(instance.ApplySet()) {
		index = NewMemberIndex(instance)
	}
	return &SuspendedStore{directStore: directStore{s.Reader(rgd, nil, NewSubscriptions(s.Hub, instance, nil))}, index: index}
}

// Forget says that an object has changed.
func (s *SuspendedStore) Forget(key object.Key) { s.read.Forget(key) }

// ForgetAll says that any object may have changed.
func (s *SuspendedStore) ForgetAll() { s.read.Clear() }

// Child implements [assess.Store].
func (s *SuspendedStore) Child(ctx context.Context, kind *kinds.Kind, key object.Key, from assess.Freshness) (*unstructured.Unstructured, error) {
	s.asked.Add(key)
	return s.read.Get(key, func() (*unstructured.Unstructured, error) { return s.directStore.Child(ctx, kind, key, from) })
}

// Members implements [assess.Store].
func (s *SuspendedStore) Members(ctx context.Context, inventory applyset.Inventory, from assess.Freshness) assess.Listing {
	if from == assess.Everywhere {
		return s.directStore.Members(ctx, inventory, from)
	}
	id := s.subscriptions.applySet
	return s.listSideBySide(ctx, inventory.Kinds(), inventory.Namespaces(), func(kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
		collection := At(kind, object.Key{Namespace: namespace})
		indexed, err := s.index.names.Get(collection, func() (map[string][]string, error) { return s.session.memberNames(ctx, collection, s.index.applySets) })
		if err != nil {
			return nil, err
		}
		names := sets.New(indexed[id]...)
		for _, key := range s.asked.Keys() {
			if key.Kind == kind.GVK.GroupKind() && key.Namespace == namespace {
				names.Insert(key.Name)
			}
		}
		if len(names) > maxRereadMembers {
			return s.fromServer(ctx, id)(kind, namespace)
		}
		return s.readByName(ctx, kind, namespace, sets.List(names))
	})
}

// readByName returns those of some objects that are members.
func (s *SuspendedStore) readByName(ctx context.Context, kind *kinds.Kind, namespace string, names []string) (members []*unstructured.Unstructured, _ error) {
	for _, name := range names {
		live, err := s.Child(ctx, kind, object.Key{Kind: kind.GVK.GroupKind(), Namespace: namespace, Name: name}, assess.Fresh)
		if err != nil {
			return nil, err
		}
		if applyset.IsPartOf(live, s.subscriptions.applySet) {
			members = append(members, live)
		}
	}
	return members, nil
}
