package assess

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// Files is the [Store] of a command that has no cluster. It is immutable, and its zero value is empty.
type Files struct {
	namespace string
	// byName indexes each object by kind and name, and also by kind with an empty name.
	byName fileIndex
	// byLabel indexes each object by kind and by each of its labels, as key=value.
	byLabel fileIndex
	// byOwner indexes each object by kind and ApplySet ID. It omits objects that a later duplicate overrides.
	byOwner fileIndex
	// [Files.For] sets shared to the objects that all instances see, and id to the instance's ApplySet ID.
	shared *Files
	id     string
}

type fileIndex map[kindAndName][]*unstructured.Unstructured

type kindAndName struct {
	kind schema.GroupKind
	name string
}

func (x fileIndex) add(kind schema.GroupKind, name string, obj *unstructured.Unstructured) {
	x[kindAndName{kind, name}] = append(x[kindAndName{kind, name}], obj)
}

// NewFiles returns a store of objects that stand in for live objects. namespace is the default for
// objects that have none. If two objects have the same key, the later object wins.
func NewFiles(namespace string, objects ...*unstructured.Unstructured) Files {
	f := Files{namespace: namespace, byName: fileIndex{}, byLabel: fileIndex{}, byOwner: fileIndex{}}
	for _, obj := range lastOfEach(objects) {
		f.byOwner.add(object.KeyOf(obj).Kind, applyset.Label(obj, applyset.LabelPartOf), obj)
	}
	for _, obj := range objects {
		key := object.KeyOf(obj)
		for _, name := range slices.Compact([]string{"", key.Name}) {
			f.byName.add(key.Kind, name, obj)
		}
		for label, value := range obj.GetLabels() {
			f.byLabel.add(key.Kind, label+"="+value, obj)
		}
	}
	return f
}

// For returns the store of one instance: the objects of f, followed by more. Its cost depends only on the size of more.
func (f Files) For(instance object.Key, more ...*unstructured.Unstructured) Files {
	own := NewFiles(f.namespace, more...)
	own.shared, own.id = &f, instance.ApplySet()
	return own
}

func lastOfEach(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	last := map[object.Key]*unstructured.Unstructured{}
	for _, obj := range objects {
		last[object.KeyOf(obj)] = obj
	}
	return slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool { return last[object.KeyOf(obj)] != obj })
}

// candidates returns a superset of the objects that ref matches, in their original order.
func (f Files) candidates(kind schema.GroupKind, ref graph.Reference) []*unstructured.Unstructured {
	fewest := f.byName[kindAndName{kind, ref.Name}]
	if ref.Selector != nil {
		requirements, _ := ref.Selector.Requirements()
		for _, r := range requirements {
			value, isExact := ref.Selector.RequiresExactMatch(r.Key())
			if labelled := f.byLabel[kindAndName{kind, r.Key() + "=" + value}]; isExact && len(labelled) < len(fewest) {
				fewest = labelled
			}
		}
	}
	if f.shared == nil {
		return fewest
	}
	return slices.Concat(f.shared.candidates(kind, ref), fewest)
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
func (f Files) Members(_ context.Context, inventory applyset.Inventory, from Freshness) Listing {
	return f.list(f.id, inventory, from)
}

// MembersOf implements [Store].
func (f Files) MembersOf(_ context.Context, id string, inventory applyset.Inventory) Listing {
	return f.list(id, inventory, Fresh)
}

// Search implements [Store]. Files do not say what else a cluster holds, so it finds nothing.
func (Files) Search(context.Context, Search) Listing { return Listing{} }

// list omits shared objects that lack the ApplySet's label, except for Secrets, because the mask must hide them all.
func (f Files) list(id string, inventory applyset.Inventory, from Freshness) (listing Listing) {
	for _, kind := range inventory.Kinds() {
		var objects []*unstructured.Unstructured
		if f.shared == nil || kind == secretKind {
			objects = f.candidates(kind, graph.Reference{})
		} else {
			objects = slices.Concat(f.shared.byOwner[kindAndName{kind, id}], f.byName[kindAndName{kind: kind}])
		}
		for _, obj := range lastOfEach(objects) {
			if from == Everywhere || inventory.Covers(kind, object.KeyOf(obj).Namespace) {
				listing.Found = append(listing.Found, Member{Live: obj, Kind: &kinds.Kind{GVK: obj.GroupVersionKind()}})
			}
		}
	}
	return listing
}

// find returns the objects of a kind that ref matches, as an API server would store them.
func (f Files) find(kind *kinds.Kind, ref graph.Reference) []*unstructured.Unstructured {
	found := map[object.Key]*unstructured.Unstructured{}
	for _, given := range f.candidates(kind.GVK.GroupKind(), ref) {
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
