package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

var _ assess.HealthStore = (*Reader)(nil)

// Pods implements [assess.HealthStore].
func (r *Reader) Pods(ctx context.Context, namespace string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	kind, _ := kinds.Builtin(corev1.SchemeGroupVersion.WithKind("Pod"))
	return r.below(ctx, kind, namespace, selector)
}

// NestedMembers implements [assess.HealthStore].
func (r *Reader) NestedMembers(ctx context.Context, id string, inventory applyset.Inventory) assess.Listing {
	members := labels.SelectorFromValidatedSet(labels.Set{applyset.LabelPartOf: id})
	return r.list(ctx, inventory, func(kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
		return r.below(ctx, kind, namespace, members)
	})
}

// NestedStore implements [assess.HealthStore].
func (r *Reader) NestedStore(id string) assess.Store { return nestedStore{r, id} }

// A nestedStore reads the objects of a nested instance through the subscriptions of the instance that nests it.
type nestedStore struct {
	*Reader
	id string
}

func (n nestedStore) Child(ctx context.Context, kind *kinds.Kind, key object.Key, _ assess.Freshness) (*unstructured.Unstructured, error) {
	members, err := n.below(ctx, kind, key.Namespace, labels.SelectorFromValidatedSet(labels.Set{applyset.LabelPartOf: n.id}))
	if i := slices.IndexFunc(members, func(live *unstructured.Unstructured) bool { return live.GetName() == key.Name }); i >= 0 {
		return members[i], nil
	}
	return nil, err
}

func (n nestedStore) Members(ctx context.Context, inventory applyset.Inventory, _ assess.Freshness) assess.Listing {
	return n.NestedMembers(ctx, n.id, inventory)
}

// below returns the objects that a selector matches, and subscribes to their changes if the run watches children.
func (r *Reader) below(ctx context.Context, kind *kinds.Kind, namespace string, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	key := subscriptionKey{role: RoleBelow, resource: kind.Resource(), namespace: namespace, selector: selector.String()}
	if r.informers.listOnly || r.compiled.CannotWatch(kind) {
		key.source = watch.Source{Namespace: namespace, ListOnly: true}
		if r.informers.claimSelector(key) {
			key.source.LabelSelector = key.selector
		}
	}
	cache, err := r.read(ctx, key, kind, selector)
	if err != nil {
		return nil, err
	}
	return cache.List(), nil
}
