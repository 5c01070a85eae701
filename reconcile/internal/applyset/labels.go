// Package applyset reads and builds the metadata that ties children to their
// instance, exactly as kro writes it. It makes no request.
package applyset

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KroVersion is the release whose behaviour we match.
const KroVersion = "v0.9.3"

// Finalizer holds an instance until its children are gone.
const Finalizer = "kro.run/finalizer"

// The field managers. A field written under another name could never be
// removed by kro.
const (
	ChildManager    = "kro.run/applyset"
	ParentManager   = "kro.run/applyset-parent"
	LabellerManager = "kro.run/labeller"
	UpdateManager   = "kro"
)

// Labels.
const (
	LabelID                = "applyset.kubernetes.io/id"
	LabelPartOf            = "applyset.kubernetes.io/part-of"
	LabelManagedBy         = "app.kubernetes.io/managed-by"
	LabelOwned             = "kro.run/owned"
	LabelVersion           = "kro.run/kro-version"
	LabelGraphID           = "kro.run/resource-graph-definition-id"
	LabelGraphName         = "kro.run/resource-graph-definition-name"
	LabelNode              = "kro.run/node-id"
	LabelInstanceID        = "kro.run/instance-id"
	LabelInstanceName      = "kro.run/instance-name"
	LabelInstanceNamespace = "kro.run/instance-namespace"
	LabelInstanceGroup     = "kro.run/instance-group"
	LabelInstanceVersion   = "kro.run/instance-version"
	LabelInstanceKind      = "kro.run/instance-kind"
	LabelCollectionIndex   = "kro.run/collection-index"
	LabelCollectionSize    = "kro.run/collection-size"
)

// Annotations.
const (
	AnnotationTooling    = "applyset.kubernetes.io/tooling"
	AnnotationKinds      = "applyset.kubernetes.io/contains-group-kinds"
	AnnotationNamespaces = "applyset.kubernetes.io/additional-namespaces"
	// Only releases after 0.9.3 write these two. We keep them correct where we find them.
	AnnotationHash       = "internal.kro.run/applyset-inventory-hash"
	AnnotationApplyOrder = "internal.kro.run/apply-order"

	annotationReconcile = "kro.run/reconcile"
)

// ID returns an instance's ApplySet id.
func ID(kind schema.GroupKind, namespace, name string) string {
	return "applyset-" + digest(name+"."+namespace+"."+kind.Kind+"."+kind.Group) + "-v1"
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Label returns a label's value without copying the others. The object may be nil.
func Label(object *unstructured.Unstructured, key string) string {
	value, _ := metadataEntry(object, "labels", key)
	return value
}

// Annotation is the same for an annotation.
func Annotation(object *unstructured.Unstructured, key string) (value string, found bool) {
	return metadataEntry(object, "annotations", key)
}

func metadataEntry(object *unstructured.Unstructured, section, key string) (string, bool) {
	if object == nil {
		return "", false
	}
	value, found, _ := unstructured.NestedString(object.Object, "metadata", section, key)
	return value, found
}

// IsPartOf reports whether an object, which may be nil, has an ApplySet's label.
func IsPartOf(object *unstructured.Unstructured, id string) bool {
	return Label(object, LabelPartOf) == id
}

// Suspended reports whether an instance asks to be left alone.
func Suspended(instance *unstructured.Unstructured) bool {
	value, _ := Annotation(instance, annotationReconcile)
	return strings.EqualFold(value, "suspended") || strings.EqualFold(value, "disabled")
}

// OwnerLabels returns the labels of a graph's CRD or instance. The version and
// id come from the first of the found label sets that has them, because any
// other value would have kro and us rewrite each other's objects.
func OwnerLabels(graph string, found ...map[string]string) map[string]string {
	var version, id string
	for _, labels := range found {
		version, id = cmp.Or(version, labels[LabelVersion]), cmp.Or(id, labels[LabelGraphID])
	}
	labels := map[string]string{LabelOwned: "true", LabelGraphName: graph, LabelVersion: cmp.Or(version, KroVersion)}
	if id != "" {
		labels[LabelGraphID] = id
	}
	return labels
}

// ChildLabels returns the labels that all children of an instance share.
func ChildLabels(instance *unstructured.Unstructured, version string) map[string]string {
	gvk := instance.GroupVersionKind()
	labels := map[string]string{
		LabelPartOf:          ID(gvk.GroupKind(), instance.GetNamespace(), instance.GetName()),
		LabelManagedBy:       "kro",
		LabelOwned:           "true",
		LabelVersion:         version,
		LabelInstanceID:      string(instance.GetUID()),
		LabelInstanceName:    instance.GetName(),
		LabelInstanceGroup:   gvk.Group,
		LabelInstanceVersion: gvk.Version,
		LabelInstanceKind:    gvk.Kind,
	}
	if namespace := instance.GetNamespace(); namespace != "" {
		labels[LabelInstanceNamespace] = namespace
	}
	return labels
}

// Marks returns the keys of the labels and annotations by which a child belongs to its instance.
func Marks(child *unstructured.Unstructured) (labels, annotations []string) {
	labels = []string{
		LabelPartOf, LabelOwned, LabelVersion, LabelNode, LabelCollectionIndex, LabelCollectionSize,
		LabelInstanceID, LabelInstanceName, LabelInstanceNamespace, LabelInstanceGroup, LabelInstanceVersion, LabelInstanceKind,
	}
	if Label(child, LabelManagedBy) == "kro" {
		labels = append(labels, LabelManagedBy)
	}
	return labels, []string{AnnotationApplyOrder}
}

// Owner names the instance, or failing that the ApplySet, that a child belongs to.
func Owner(child *unstructured.Unstructured) string {
	kind, name := Label(child, LabelInstanceKind), Label(child, LabelInstanceName)
	if kind == "" || name == "" {
		return "ApplySet " + Label(child, LabelPartOf)
	}
	return kind + " " + strings.TrimPrefix(Label(child, LabelInstanceNamespace)+"/"+name, "/")
}

// IsBookkeeping reports whether a label or annotation of an instance is written
// by a reconciler rather than by its author.
func IsBookkeeping(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return key != annotationReconcile && (prefix == "kro.run" || prefix == "internal.kro.run" || prefix == "applyset.kubernetes.io")
}
