package cluster

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// maxRereadMembers is the most members of one kind that are read one by one. For more, a list is cheaper.
const maxRereadMembers = 8

// A MemberIndex holds the names of the members of some borrowed instances. It lists each kind in each namespace once for all of
// them, when that is first needed. It is safe for concurrent use.
type MemberIndex struct {
	// borrowers holds the run that had borrowed each instance when the index was made, by ApplySet.
	borrowers map[string]string
	names     once.Memo[kube.Ref, map[string][]string]
}

// NewMemberIndex returns an index for some instances, given with the run that has borrowed each. It sends no request.
func NewMemberIndex(borrowers map[object.Key]string) *MemberIndex {
	index := &MemberIndex{borrowers: map[string]string{}}
	for key, run := range borrowers {
		index.borrowers[key.ApplySet()] = run
	}
	return index
}

// covers reports whether an instance is in the index, and no other run has borrowed it since. The index may be nil.
func (x *MemberIndex) covers(instance *unstructured.Unstructured) bool {
	record, isRecorded := applyset.ReadLoan(instance)
	return x != nil && isRecorded && record.Run != "" && x.borrowers[object.KeyOf(instance).ApplySet()] == record.Run
}

// A SuspendedStore is an [assess.Store] for an instance whose members only the caller writes. It reads each
// member from the server by name, and reads it again only after the caller has said that it has changed.
type SuspendedStore struct {
	directStore
	// home is the namespace of the instance.
	home string
	// index may be nil. listed holds the names of the members in the collections that it does not answer for.
	index  *MemberIndex
	listed once.Memo[kube.Ref, []string]
	// asked holds every child that the caller has asked for, as it may have created that since the index was listed.
	asked once.Set[object.Key]
	read  once.Memo[object.Key, *unstructured.Unstructured]
}

// StoreWhileSuspended is like [Session.DirectStore], for a suspended instance. The index may be nil.
func (s *Session) StoreWhileSuspended(rgd *definition.Compiled, instance *unstructured.Unstructured, index *MemberIndex) *SuspendedStore {
	store := &SuspendedStore{directStore: directStore{s.Reader(rgd, nil, NewSubscriptions(s.Hub, object.KeyOf(instance), nil))}, home: instance.GetNamespace()}
	if index.covers(instance) {
		store.index = index
	}
	return store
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
	return s.listSideBySide(ctx, inventory.Kinds(), inventory.Namespaces(), func(kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
		listed, err := s.namesIn(ctx, kind, namespace)
		if err != nil {
			return nil, err
		}
		names := sets.New(listed...)
		for _, key := range s.asked.Keys() {
			if key.Kind == kind.GVK.GroupKind() && key.Namespace == namespace {
				names.Insert(key.Name)
			}
		}
		if len(names) > maxRereadMembers {
			return s.fromSharedList(ctx)(kind, namespace)
		}
		return s.readByName(ctx, kind, namespace, sets.List(names))
	})
}

// namesIn returns the names of the members of one kind in one namespace. The index may be old, so it answers only for the kinds
// that the graph has. Any other kind is about to leave the inventory, after which nothing would find a member that was missed.
func (s *SuspendedStore) namesIn(ctx context.Context, kind *kinds.Kind, namespace string) ([]string, error) {
	collection := At(kind, object.Key{Namespace: namespace})
	if s.index != nil && s.keepsInInventory(kind, namespace) {
		names, err := s.index.names.Get(collection, func() (map[string][]string, error) {
			return s.session.memberNames(ctx, collection, sets.KeySet(s.index.borrowers))
		})
		return names[s.subscriptions.applySet], err
	}
	return s.listed.Get(collection, func() (names []string, _ error) {
		members, err := s.fromSharedList(ctx)(kind, namespace)
		for _, live := range members {
			names = append(names, live.GetName())
		}
		return names, err
	})
}

func (s *SuspendedStore) keepsInInventory(kind *kinds.Kind, namespace string) bool {
	hasKind := func(n *graph.Node) bool { return !n.External && n.Kind.GVK.GroupKind() == kind.GVK.GroupKind() }
	return s.compiled.Graph != nil && slices.ContainsFunc(s.compiled.Graph.Nodes(), hasKind) && (namespace == "" || namespace == s.home)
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
