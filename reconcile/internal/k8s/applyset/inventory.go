package applyset

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

// An Inventory lists the kinds and namespaces in which an instance may have children. Its methods return modified copies.
type Inventory struct {
	// home is the instance's own namespace.
	home string
	// kinds and namespaces are sorted, and namespaces never contains home.
	kinds, namespaces []string
}

// ReadInventory returns an instance's inventory, and whether it has one.
func ReadInventory(instance *unstructured.Unstructured) (Inventory, bool) {
	inventory := Inventory{home: instance.GetNamespace()}
	kinds, found := Annotation(instance, AnnotationKinds)
	for kind := range strings.SplitSeq(kinds, ",") {
		inventory.kinds = insert(inventory.kinds, strings.TrimSpace(kind))
	}
	namespaces, _ := Annotation(instance, AnnotationNamespaces)
	for namespace := range strings.SplitSeq(namespaces, ",") {
		inventory = inventory.withNamespace(strings.TrimSpace(namespace))
	}
	return inventory, found
}

// Empty returns an inventory of the same instance with no entries.
func (v Inventory) Empty() Inventory {
	return Inventory{home: v.home}
}

// With returns an inventory that also covers a kind in a namespace.
func (v Inventory) With(kind schema.GroupKind, namespace string) Inventory {
	v.kinds = insert(v.kinds, kind.String())
	return v.withNamespace(namespace)
}

// withNamespace ignores an invalid namespace name, because no list request could use it.
func (v Inventory) withNamespace(namespace string) Inventory {
	if namespace != "" && namespace != v.home && !slices.Contains(v.namespaces, namespace) && len(validation.IsDNS1123Label(namespace)) == 0 {
		v.namespaces = insert(v.namespaces, namespace)
	}
	return v
}

// Covers reports whether the inventory includes both the kind and the namespace.
func (v Inventory) Covers(kind schema.GroupKind, namespace string) bool {
	return v.With(kind, namespace).Equal(v)
}

// Union returns an inventory with the kinds and namespaces of both.
func (v Inventory) Union(other Inventory) Inventory {
	v.kinds = slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.kinds, other.kinds))))
	v.namespaces = slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.namespaces, other.namespaces))))
	return v
}

// Without returns the inventory without a kind.
func (v Inventory) Without(kind schema.GroupKind) Inventory {
	v.kinds = slices.DeleteFunc(slices.Clone(v.kinds), func(k string) bool { return k == kind.String() })
	return v
}

// Only returns the inventory without any kind but the given one.
func (v Inventory) Only(kind schema.GroupKind) Inventory {
	v.kinds = slices.DeleteFunc(slices.Clone(v.kinds), func(k string) bool { return k != kind.String() })
	return v
}

// Equal reports whether both have the same entries.
func (v Inventory) Equal(other Inventory) bool {
	return slices.Equal(v.kinds, other.kinds) && slices.Equal(v.namespaces, other.namespaces)
}

// Kinds returns the kinds, in order.
func (v Inventory) Kinds() []schema.GroupKind {
	kinds := make([]schema.GroupKind, len(v.kinds))
	for i, kind := range v.kinds {
		kinds[i] = schema.ParseGroupKind(kind)
	}
	return kinds
}

// Namespaces returns the namespaces, the instance's own included.
func (v Inventory) Namespaces() []string {
	return slices.Clone(insert(v.namespaces, v.home))
}

// Annotations returns the annotations that store the inventory on an instance. An existing hash is always kept up to date.
func (v Inventory) Annotations(instance *unstructured.Unstructured, id string, kro *dialect.Dialect, version string) map[string]string {
	tooling, _ := Annotation(instance, AnnotationTooling)
	if !strings.HasPrefix(tooling, toolingPrefix) {
		tooling = toolingPrefix + version
	}
	annotations := map[string]string{
		AnnotationTooling: tooling, AnnotationKinds: strings.Join(v.kinds, ","), AnnotationNamespaces: strings.Join(v.namespaces, ","),
	}
	if _, found := Annotation(instance, AnnotationHash); found || kro.HashesInventory {
		annotations[AnnotationHash] = v.hash(id)
	}
	return annotations
}

const toolingPrefix = "kro/"

func (v Inventory) hash(id string) string {
	return "sha256:" + digest(id+"\x00"+strings.Join(v.kinds, ",")+"\x00"+strings.Join(v.namespaces, ","))
}

// Tampered describes how an instance's hashed inventory was edited. It returns "" if the inventory is intact or has no hash.
func Tampered(instance *unstructured.Unstructured, id string) string {
	hash, hasHash := Annotation(instance, AnnotationHash)
	tooling, _ := Annotation(instance, AnnotationTooling)
	inventory, hasKinds := ReadInventory(instance)
	_, hasNamespaces := Annotation(instance, AnnotationNamespaces)
	switch {
	case !hasHash:
		return ""
	case Label(instance, LabelID) != id:
		return "the label " + LabelID + " is wrong"
	case !strings.HasPrefix(tooling, toolingPrefix):
		return "the annotation " + AnnotationTooling + " is not kro's"
	case !hasKinds || !hasNamespaces:
		return "one of its ApplySet inventory annotations is missing"
	case hash != inventory.hash(id):
		return "its ApplySet inventory does not match the recorded hash"
	}
	return ""
}

// insert adds entry to a copy of sorted. It returns sorted itself if entry is empty or already present.
func insert(sorted []string, entry string) []string {
	i, found := slices.BinarySearch(sorted, entry)
	if found || entry == "" {
		return sorted
	}
	return slices.Insert(slices.Clip(sorted), i, entry)
}
