package survey

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
)

// Files is the store of a command without a cluster. It is immutable, and its zero value holds nothing.
type Files struct {
	namespace string
	// byName has each object under its kind and name, and under its kind alone.
	byName map[kindAndName][]*unstructured.Unstructured
}

type kindAndName struct {
	kind schema.GroupKind
	name string
}

// NewFiles takes objects that stand in for live ones, and the namespace of those that name none.
// Of two with one name, the later counts.
func NewFiles(namespace string, objects ...*unstructured.Unstructured) Files {
	f := Files{namespace: namespace, byName: map[kindAndName][]*unstructured.Unstructured{}}
	for _, obj := range objects {
		key := object.KeyOf(obj)
		for _, name := range slices.Compact([]string{"", key.Name}) {
			f.byName[kindAndName{key.Kind, name}] = append(f.byName[kindAndName{key.Kind, name}], obj)
		}
	}
	return f
}

// Child implements [Store].
func (f Files) Child(_ context.Context, kind *kinds.Kind, key object.Key, _ Freshness) (*unstructured.Unstructured, error) {
	found := f.find(kind, graph.Reference{Namespace: key.Namespace, Name: key.Name})
	if len(found) == 0 {
		return nil, nil
	}
	return found[0], nil
}

// Follow implements [Store]. Files do not change.
func (Files) Follow(context.Context, *kinds.Kind, *unstructured.Unstructured) {}

// Reference implements [Store].
func (f Files) Reference(_ context.Context, ref graph.Reference) ([]*unstructured.Unstructured, error) {
	return f.find(ref.Node.Kind, ref), nil
}

// Members implements [Store]. Files serve every kind.
func (f Files) Members(_ context.Context, inventory applyset.Inventory, from Freshness) (listing Listing) {
	for _, kind := range inventory.Kinds() {
		objects, last := f.byName[kindAndName{kind: kind}], map[object.Key]*unstructured.Unstructured{}
		for _, obj := range objects {
			last[object.KeyOf(obj)] = obj
		}
		for _, obj := range objects {
			if key := object.KeyOf(obj); last[key] == obj && (from == Everywhere || inventory.Covers(kind, key.Namespace)) {
				listing.Found = append(listing.Found, Member{Live: obj, Kind: &kinds.Kind{GVK: obj.GroupVersionKind()}})
			}
		}
	}
	return listing
}

// MembersOf implements [Store].
func (f Files) MembersOf(ctx context.Context, _ string, inventory applyset.Inventory) Listing {
	return f.Members(ctx, inventory, Fresh)
}

// find returns the objects of a kind that a reference leads to, as a server would store them.
func (f Files) find(kind *kinds.Kind, ref graph.Reference) []*unstructured.Unstructured {
	found := map[object.Key]*unstructured.Unstructured{}
	for _, given := range f.byName[kindAndName{kind.GVK.GroupKind(), ref.Name}] {
		if !Refers(ref, given) {
			continue
		}
		stored := ChildApplier(kind).Forecast(given.Object, nil)
		for _, kept := range []field.Path{object.StatusPath, object.MetadataPath()} {
			if value, ok := kept.Get(given.Object); ok {
				stored = kept.With(stored, value)
			}
		}
		if kind.Namespaced && given.GetNamespace() == "" {
			stored = object.MetadataPath("namespace").With(stored, f.namespace)
		}
		if obj := object.Wrap(stored); ref.Namespace == "" || obj.GetNamespace() == ref.Namespace {
			found[object.KeyOf(obj)] = obj
		}
	}
	var objects []*unstructured.Unstructured
	for _, key := range object.SortedKeys(found) {
		objects = append(objects, found[key])
	}
	return objects
}
