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

// A suspendedStore is a [directStore] for an instance whose members only the caller creates. It reads the members by name.
type suspendedStore struct {
	directStore
	index *MemberIndex
	// asked holds every child that the caller has asked for, as it may have created that since the index was listed.
	asked once.Set[object.Key]
}

// StoreWhileSuspended is like [Session.DirectStore], for a suspended instance. The index may be nil, or lack the instance.
func (s *Session) StoreWhileSuspended(rgd *definition.Compiled, instance object.Key, index *MemberIndex) assess.Store {
	if index == nil || !index.applySets.Has(instance.ApplySet()) {
		index = NewMemberIndex(instance)
	}
	return &suspendedStore{directStore: directStore{s.Reader(rgd, nil, NewSubscriptions(s.Hub, instance, nil))}, index: index}
}

func (s *suspendedStore) Child(ctx context.Context, kind *kinds.Kind, key object.Key, from assess.Freshness) (*unstructured.Unstructured, error) {
	s.asked.Add(key)
	return s.directStore.Child(ctx, kind, key, from)
}

func (s *suspendedStore) Members(ctx context.Context, inventory applyset.Inventory, from assess.Freshness) assess.Listing {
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
		return s.reread(ctx, collection, sets.List(names))
	})
}

// reread returns those of some objects that are members now.
func (s *suspendedStore) reread(ctx context.Context, ref kube.Ref, names []string) (members []*unstructured.Unstructured, _ error) {
	for _, ref.Name = range names {
		live, err := s.session.Client.Get(ctx, ref)
		if err != nil {
			return nil, err
		}
		if applyset.IsPartOf(live, s.subscriptions.applySet) {
			members = append(members, live)
		}
	}
	return members, nil
}
