package cluster

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A Role says why an instance has a subscription.
type Role int

const (
	// RoleChild is for the objects with the instance's labels.
	RoleChild Role = iota
	// RoleReference is for the objects that an externalRef selects.
	RoleReference
	// RoleWanted is for an object that the graph declares but the instance does not own.
	RoleWanted
	// RoleBelow is for the objects below a child that affect its health: a workload's Pods, and a nested instance's members.
	RoleBelow
)

type subscriptionKey struct {
	role            Role
	resource        schema.GroupVersionResource
	namespace, name string
	selector        string
	source          watch.Source
}

type heldSubscription struct {
	subscription *watch.Subscription
	kind         schema.GroupKind
	used         bool
}

// Subscriptions holds one instance's subscriptions from pass to pass. A pass subscribes before it reads, so that no change
// is missed, and then drops the subscriptions that it did not use. The exported methods must not be called during a read.
type Subscriptions struct {
	hub *watch.Hub
	// applySet is the instance's ApplySet ID, and members selects the objects that are labelled with it.
	applySet string
	members  labels.Selector
	notify   func(Role, watch.Event)

	mu   sync.Mutex
	held map[subscriptionKey]*heldSubscription
}

// NewSubscriptions returns subscriptions that send every event to notify. If notify is nil, nothing is
// watched, and a read blocks until its list has arrived.
func NewSubscriptions(hub *watch.Hub, instance object.Key, notify func(Role, watch.Event)) *Subscriptions {
	id := instance.ApplySet()
	members := labels.SelectorFromValidatedSet(labels.Set{applyset.LabelPartOf: id})
	return &Subscriptions{hub: hub, applySet: id, members: members, notify: notify, held: map[subscriptionKey]*heldSubscription{}}
}

func (s *Subscriptions) watches() bool { return s.notify != nil }

// subscribe returns the subscription for a key, and marks it as used.
func (s *Subscriptions) subscribe(key subscriptionKey, kind *kinds.Kind, selector labels.Selector) *watch.Subscription {
	if held := s.hold(key, nil); held != nil {
		return held
	}
	query := watch.Query{Resource: key.resource, Namespace: key.namespace, Name: key.name, Selector: selector}
	if key.source != (watch.Source{}) {
		query.Source = new(key.source)
	}
	var handler func(watch.Event)
	if role := key.role; s.watches() {
		handler = func(event watch.Event) { s.notify(role, event) }
	}
	fresh := s.hub.Subscribe(query, handler)
	held := s.hold(key, &heldSubscription{subscription: fresh, kind: kind.GVK.GroupKind()})
	if held != fresh {
		fresh.Close()
	}
	return held
}

// hold marks the key's subscription as used and returns it. If the key has none, it stores offered, which may be nil.
func (s *Subscriptions) hold(key subscriptionKey, offered *heldSubscription) *watch.Subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[key] == nil && offered != nil {
		s.held[key] = offered
	}
	held := s.held[key]
	if held == nil {
		return nil
	}
	held.used = true
	return held.subscription
}

func (s *Subscriptions) has(key subscriptionKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[key] != nil
}

// syncedChildren returns the collections whose child informers have synced.
func (s *Subscriptions) syncedChildren() (collections []kube.Ref) {
	s.mu.Lock()
	all := maps.Clone(s.held)
	s.mu.Unlock()
	for key, held := range all {
		if ready, _ := held.subscription.Ready(); ready && key.role == RoleChild {
			collections = append(collections, kube.Ref{Resource: key.resource, Namespace: key.source.Namespace})
		}
	}
	return collections
}

// Sweep closes the subscriptions that were not used since the last sweep.
func (s *Subscriptions) Sweep() {
	for key, held := range s.held {
		if !held.used {
			held.subscription.Close()
			delete(s.held, key)
		}
		held.used = false
	}
}

// KeepAll spares every subscription from the next sweep.
func (s *Subscriptions) KeepAll() {
	for _, held := range s.held {
		held.used = true
	}
}

// Children returns the cached children of the wanted kinds, with the source that holds each.
func (s *Subscriptions) Children(wanted func(schema.GroupKind) bool) map[object.Key]watch.Source {
	children := map[object.Key]watch.Source{}
	for key, held := range s.held {
		if key.role == RoleChild && wanted(held.kind) {
			for _, child := range held.subscription.List() {
				children[object.KeyOf(child)] = key.source
			}
		}
	}
	return children
}

// Close closes every subscription.
func (s *Subscriptions) Close() {
	for _, held := range s.held {
		held.subscription.Close()
	}
	clear(s.held)
}
