// Package object reads and identifies Kubernetes objects in unstructured form. It never modifies its arguments.
package object

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
)

// A Key identifies an object across the versions of its kind.
type Key struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// KeyOf returns an object's key.
func KeyOf(obj *unstructured.Unstructured) Key {
	return Key{obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
}

// String returns namespace/name.
func (k Key) String() string {
	return strings.TrimPrefix(k.Namespace+"/"+k.Name, "/")
}

// ApplySet returns the id of the ApplySet whose parent is the instance with this key.
func (k Key) ApplySet() string { return applyset.ID(k.Kind, k.Namespace, k.Name) }

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.Kind.Kind, other.Kind.Kind), cmp.Compare(k.Kind.Group, other.Kind.Group),
		cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// SortedKeys returns a map's keys in order.
func SortedKeys[V any](m map[Key]V) []Key {
	return slices.SortedFunc(maps.Keys(m), Key.Compare)
}

// Ref returns the reference that identifies obj in a result.
func Ref(obj *unstructured.Unstructured) api.ObjectRef {
	return api.ObjectRef{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// KindRef returns a reference for an object whose name is not known.
func KindRef(gvk schema.GroupVersionKind) api.ObjectRef {
	return api.ObjectRef{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
}

// Identity returns a new object with nothing but obj's kind, namespace and name.
func Identity(obj *unstructured.Unstructured) *unstructured.Unstructured {
	identity := Wrap(map[string]any{"apiVersion": obj.GetAPIVersion(), "kind": obj.GetKind()})
	identity.SetName(obj.GetName())
	identity.SetNamespace(obj.GetNamespace())
	return identity
}
