package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// errSyncing says that a cache is not filled yet. Its subscription wakes the instance.
var errSyncing = errors.New("the cache is still syncing")

// A cacheError is why an informer cannot fill its cache.
type cacheError struct{ error }

func (e cacheError) Unwrap() error { return e.error }

// narrowNamespaces is how many namespaces get informers of their own before
// one for the whole cluster is cheaper.
const narrowNamespaces = 8

// childSources says which informers hold children.
type childSources struct {
	selector      string
	allNamespaces bool
	listOnly      bool

	mu     sync.Mutex
	narrow []string
}

// newChildSources caches only one graph's children if there is one graph.
// Several graphs share informers instead.
func newChildSources(c *choice, graphs []schema.GroupKind, listOnly bool) *childSources {
	s := &childSources{selector: applyset.LabelPartOf, allNamespaces: c.opts.AllNamespaces, listOnly: listOnly}
	if len(graphs) == 1 && !c.opts.AllGraphs {
		s.selector += "," + labels.Set{applyset.LabelInstanceKind: graphs[0].Kind, applyset.LabelInstanceGroup: graphs[0].Group}.String()
	}
	return s
}

// candidates returns the sources for a namespace, the last for when the first is forbidden.
func (s *childSources) candidates(namespace string) []watch.Source {
	narrow := watch.Source{Namespace: namespace, LabelSelector: s.selector, ListOnly: s.listOnly}
	if namespace == "" || !s.allNamespaces && s.claimNarrow(namespace) {
		return []watch.Source{narrow}
	}
	wide := narrow
	wide.Namespace = ""
	return []watch.Source{wide, narrow}
}

func (s *childSources) claimNarrow(namespace string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.narrow, namespace) && len(s.narrow) < narrowNamespaces {
		s.narrow = append(s.narrow, namespace)
	}
	return slices.Contains(s.narrow, namespace)
}

// A role is what a subscription is to an instance.
type role int

const (
	roleChild role = iota
	roleReference
	// roleWanted is an object that the graph declares but that is not ours.
	roleWanted
)

type subscriptionKey struct {
	role            role
	resource        schema.GroupVersionResource
	namespace, name string
	selector        string
	source          watch.Source
}

type heldSubscription struct {
	*watch.Subscription
	kind *kinds.Kind
	used bool
}

// A reader holds one instance's subscriptions. A pass subscribes before it
// reads, so no change is missed, and then drops what it did not read.
type reader struct {
	hub *watch.Hub
	// id is the instance's ApplySet id.
	id string
	// notify receives every event. If it is nil, nothing is watched and reads
	// block until their list has arrived.
	notify func(role, watch.Event)
	// syncing is set by a read that came too early, and cleared by whoever starts a pass.
	syncing atomic.Bool

	mu   sync.Mutex
	held map[subscriptionKey]*heldSubscription
}

func newReader(hub *watch.Hub, instance objectKey, notify func(role, watch.Event)) *reader {
	id := applyset.ID(instance.kind, instance.namespace, instance.name)
	return &reader{hub: hub, id: id, notify: notify, held: map[subscriptionKey]*heldSubscription{}}
}

// children returns the instance's labelled objects of a kind in a namespace.
func (r *reader) children(ctx context.Context, sources *childSources, kind *kinds.Kind, namespace string) (s *watch.Subscription, err error) {
	for _, source := range sources.candidates(namespace) {
		key := subscriptionKey{role: roleChild, resource: kind.Resource(), namespace: namespace, source: source}
		s, err = r.read(ctx, key, kind, labels.SelectorFromValidatedSet(labels.Set{applyset.LabelPartOf: r.id}))
		if !apierrors.IsForbidden(err) {
			break
		}
	}
	return s, err
}

// others returns objects that are not ours, by name or by selector.
func (r *reader) others(ctx context.Context, as role, kind *kinds.Kind, namespace, name string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	key := subscriptionKey{role: as, resource: kind.Resource(), namespace: namespace, name: name}
	if selector != nil {
		key.selector = selector.String()
	}
	if r.notify == nil {
		key.source = watch.Source{Namespace: namespace, LabelSelector: key.selector, ListOnly: true}
		if name != "" {
			key.source.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
		}
	}
	s, err := r.read(ctx, key, kind, selector)
	if err != nil {
		return nil, err
	}
	return s.List(), nil
}

// follows reports whether an earlier pass subscribed to an object as roleWanted.
func (r *reader) follows(kind *kinds.Kind, object objectKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held[subscriptionKey{role: roleWanted, resource: kind.Resource(), namespace: object.namespace, name: object.name}] != nil
}

func (r *reader) read(ctx context.Context, key subscriptionKey, kind *kinds.Kind, selector labels.Selector) (*watch.Subscription, error) {
	s := r.hold(key, nil)
	if s == nil {
		query := watch.Query{Resource: key.resource, Namespace: key.namespace, Name: key.name, Selector: selector}
		if key.source != (watch.Source{}) {
			query.Source = &key.source
		}
		fresh := r.hub.Subscribe(query, func(event watch.Event) {
			if r.notify != nil {
				r.notify(key.role, event)
			}
		})
		if s = r.hold(key, &heldSubscription{Subscription: fresh, kind: kind}); s != fresh {
			fresh.Close()
		}
	}

	ready, err := s.Ready()
	if !ready && err == nil && r.notify == nil {
		ready, err = true, s.Wait(ctx)
	}
	switch {
	case err != nil:
		return nil, cacheError{err}
	case !ready:
		r.syncing.Store(true)
		return nil, errSyncing
	}
	return s, nil
}

// hold marks a subscription as used and returns it. If there is none, it takes the offered one.
func (r *reader) hold(key subscriptionKey, offered *heldSubscription) *watch.Subscription {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held[key] == nil && offered != nil {
		r.held[key] = offered
	}
	held := r.held[key]
	if held == nil {
		return nil
	}
	held.used = true
	return held.Subscription
}

// sweep closes the subscriptions that were not used since the last sweep.
// Like the methods below, it must not run beside a read.
func (r *reader) sweep() {
	for key, held := range r.held {
		if !held.used {
			held.Close()
			delete(r.held, key)
		}
		held.used = false
	}
}

// keepAll spares every subscription from the next sweep.
func (r *reader) keepAll() {
	for _, held := range r.held {
		held.used = true
	}
}

// ownedOf returns the cached children of the given kinds, by the source that holds them.
func (r *reader) ownedOf(wanted func(schema.GroupKind) bool) map[objectKey]watch.Source {
	owned := map[objectKey]watch.Source{}
	for key, held := range r.held {
		if key.role == roleChild && wanted(held.kind.GVK.GroupKind()) {
			for _, object := range held.List() {
				owned[keyOf(object)] = key.source
			}
		}
	}
	return owned
}

func (r *reader) close() {
	for _, held := range r.held {
		held.Close()
	}
	clear(r.held)
}
