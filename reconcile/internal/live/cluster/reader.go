package cluster

import (
	"context"
	"errors"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A Reader implements [assess.Store] for one instance, for the duration of one pass or one command.
type Reader struct {
	// Unfamiliar says that another process has reconciled the instance, so some children may have lost labels without our seeing it.
	Unfamiliar bool

	session       *Session
	compiled      *definition.Compiled
	informers     *ChildInformers
	subscriptions *Subscriptions

	syncing, missed, metOutsider atomic.Bool
}

// Reader returns a reader that uses an instance's subscriptions, and adds the subscriptions that its reads need.
func (s *Session) Reader(rgd *definition.Compiled, informers *ChildInformers, subscriptions *Subscriptions) *Reader {
	return &Reader{session: s, compiled: rgd, informers: informers, subscriptions: subscriptions}
}

// Syncing reports whether a read found a cache that had not synced. The subscription sends an event when it has.
func (r *Reader) Syncing() bool { return r.syncing.Load() }

// Missed reports whether an object changed before its watch began, so that no event will report the change.
func (r *Reader) Missed() bool { return r.missed.Load() }

// Child implements [assess.Store].
func (r *Reader) Child(ctx context.Context, kind *kinds.Kind, key object.Key, absence assess.Freshness) (*unstructured.Unstructured, error) {
	if live, err := r.CachedMember(ctx, kind, key); live != nil || err != nil {
		return live, err
	}
	if r.subscriptions.has(subscriptionKey{role: RoleWanted, resource: kind.Resource(), namespace: key.Namespace, name: key.Name}) {
		found, err := r.others(ctx, RoleWanted, kind, key, nil)
		if errors.Is(err, assess.ErrSyncing) {
			return nil, err
		}
		if len(found) > 0 {
			return found[0], nil
		}
	}
	if absence == assess.Cached {
		return nil, nil
	}
	return r.session.Client.Get(ctx, At(kind, key))
}

// CachedMember returns an object if it is in the cache with the instance's labels, and subscribes to its changes.
func (r *Reader) CachedMember(ctx context.Context, kind *kinds.Kind, key object.Key) (*unstructured.Unstructured, error) {
	cache, err := r.labelled(ctx, kind, key.Namespace)
	if err != nil {
		return nil, err
	}
	return cache.Get(key.Namespace, key.Name), nil
}

// Follow implements [assess.Store].
func (r *Reader) Follow(ctx context.Context, kind *kinds.Kind, live *unstructured.Unstructured) {
	if !r.subscriptions.watches() || r.informers.listOnly || r.compiled.CannotWatch(kind) {
		return
	}
	found, err := r.others(ctx, RoleWanted, kind, object.KeyOf(live), nil)
	// The other owner may have released the object between our read and the subscription.
	if err == nil && (len(found) == 0 || object.Version(found[0]) != object.Version(live)) {
		r.missed.Store(true)
	}
}

// Reference implements [assess.Store]. If the kind cannot be listed, it gets a named object directly.
func (r *Reader) Reference(ctx context.Context, ref graph.Reference) ([]*unstructured.Unstructured, error) {
	key := object.Key{Namespace: ref.Namespace, Name: ref.Name}
	found, err := r.others(ctx, RoleReference, ref.Node.Kind, key, ref.Selector)
	if !apierrors.IsForbidden(err) && !apierrors.IsMethodNotSupported(err) || ref.Selector != nil {
		return found, err
	}
	live, failure := r.session.Client.Get(ctx, At(ref.Node.Kind, key))
	if failure != nil {
		return nil, err
	}
	if r.subscriptions.watches() {
		r.session.Warnf("cannot watch the externalRef %s for changes: %s", ref.Node.ID, fault.Describe(err))
	}
	if live == nil {
		return nil, nil
	}
	return []*unstructured.Unstructured{live}, nil
}

// Locate is [Catalog.Locate], but prefers the version that the graph uses, whose informer is running anyway.
func (r *Reader) Locate(ctx context.Context, gk schema.GroupKind) (*kinds.Kind, error) {
	if kind := r.compiled.UsedKind(gk); kind != nil {
		return kind, nil
	}
	return r.session.Catalog.Locate(ctx, gk)
}

// labelled returns the cache of the instance's objects of a kind in a namespace.
func (r *Reader) labelled(ctx context.Context, kind *kinds.Kind, namespace string) (cache *watch.Subscription, err error) {
	for _, source := range r.informers.sources(r.compiled, kind, namespace) {
		cache, err = r.read(ctx, subscriptionKey{role: RoleChild, resource: kind.Resource(), namespace: namespace, source: source}, kind, r.subscriptions.members)
		if !apierrors.IsForbidden(err) {
			break
		}
	}
	return cache, err
}

// others returns objects by name or by selector, whether or not they have the instance's labels.
func (r *Reader) others(ctx context.Context, as Role, kind *kinds.Kind, at object.Key, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	key := subscriptionKey{role: as, resource: kind.Resource(), namespace: at.Namespace, name: at.Name}
	if selector != nil {
		key.selector = selector.String()
	}
	if !r.subscriptions.watches() || r.compiled.CannotWatch(kind) {
		key.source = watch.Source{Namespace: at.Namespace, LabelSelector: key.selector, ListOnly: true}
		if at.Name != "" {
			key.source.FieldSelector = fields.OneTermEqualSelector("metadata.name", at.Name).String()
		}
	}
	cache, err := r.read(ctx, key, kind, selector)
	if err != nil {
		return nil, err
	}
	return cache.List(), nil
}

func (r *Reader) read(ctx context.Context, key subscriptionKey, kind *kinds.Kind, selector labels.Selector) (*watch.Subscription, error) {
	cache := r.subscriptions.subscribe(key, kind, selector)
	ready, err := cache.Ready()
	if !ready && err == nil && !r.subscriptions.watches() {
		ready, err = true, cache.Wait(ctx)
	}
	switch {
	case err != nil:
		return nil, assess.CacheError{Err: err}
	case !ready:
		r.syncing.Store(true)
		return nil, assess.ErrSyncing
	}
	return cache, nil
}
