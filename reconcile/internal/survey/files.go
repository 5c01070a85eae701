package survey

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
)

// Files is the store of a command without a cluster. Its zero value holds nothing.
type Files struct {
	// Objects stand in for live ones. Of two with one name, the later counts.
	Objects []*unstructured.Unstructured
	// Namespace is where an object is that names none.
	Namespace string
}

// Child implements [Store].
func (f Files) Child(_ context.Context, kind *kinds.Kind, key object.Key, _ Freshness) (*unstructured.Unstructured, error) {
	found := f.find(kind, key.Namespace, func(obj *unstructured.Unstructured) bool { return obj.GetName() == key.Name })
	if len(found) == 0 {
		return nil, nil
	}
	return found[0], nil
}

// Follow implements [Store]. Files do not change.
func (Files) Follow(context.Context, *kinds.Kind, *unstructured.Unstructured) {}

// Reference implements [Store].
func (f Files) Reference(_ context.Context, ref graph.Reference) ([]*unstructured.Unstructured, error) {
	return f.find(ref.Node.Kind, ref.Namespace, func(obj *unstructured.Unstructured) bool { return Refers(ref, obj) }), nil
}

// Members implements [Store]. Files serve every kind.
func (f Files) Members(_ context.Context, inventory applyset.Inventory, from Freshness) (listing Listing) {
	last := make(map[object.Key]*unstructured.Unstructured, len(f.Objects))
	for _, obj := range f.Objects {
		last[object.KeyOf(obj)] = obj
	}
	for _, obj := range f.Objects {
		key := object.KeyOf(obj)
		if last[key] == obj && (inventory.Covers(key.Kind, key.Namespace) || from == Everywhere && inventory.Covers(key.Kind, "")) {
			listing.Found = append(listing.Found, Member{Live: obj, Kind: &kinds.Kind{GVK: obj.GroupVersionKind()}})
		}
	}
	return listing
}

// MembersOf implements [Store].
func (f Files) MembersOf(ctx context.Context, _ string, inventory applyset.Inventory) Listing {
	return f.Members(ctx, inventory, Fresh)
}

// find returns the objects of a kind in a namespace, or in all, as a server would store them.
func (f Files) find(kind *kinds.Kind, namespace string, match func(*unstructured.Unstructured) bool) []*unstructured.Unstructured {
	found := map[object.Key]*unstructured.Unstructured{}
	for _, given := range f.Objects {
		if given.GroupVersionKind().GroupKind() != kind.GVK.GroupKind() || !match(given) {
			continue
		}
		stored := ChildApplier(kind).Forecast(given.Object, nil)
		for _, kept := range []field.Path{object.StatusPath, object.MetadataPath()} {
			if value, ok := kept.Get(given.Object); ok {
				stored = kept.With(stored, value)
			}
		}
		if kind.Namespaced && given.GetNamespace() == "" {
			stored = object.MetadataPath("namespace").With(stored, f.Namespace)
		}
		if obj := object.Wrap(stored); namespace == "" || obj.GetNamespace() == namespace {
			found[object.KeyOf(obj)] = obj
		}
	}
	var objects []*unstructured.Unstructured
	for _, key := range object.SortedKeys(found) {
		objects = append(objects, found[key])
	}
	return objects
}
