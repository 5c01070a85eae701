// Package applyset reads and builds the metadata that ties children to their instance, exactly as kro writes it.
package applyset

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// Finalizer blocks the deletion of an instance until its children are deleted.
const Finalizer = "kro.run/finalizer"

// kro's field managers. We use the same names, because kro could never remove a field that another manager owns.
const (
	ChildManager    = "kro.run/applyset"
	ParentManager   = "kro.run/applyset-parent"
	LabellerManager = "kro.run/labeller"
	UpdateManager   = "kro"
	// StatusManager applies an instance's state and conditions in some versions of kro. We never use it.
	StatusManager = "kro-instance-status"
)

// The labels that kro puts on instances, children and CRDs.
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

// The annotations that kro reads or writes.
const (
	AnnotationTooling    = "applyset.kubernetes.io/tooling"
	AnnotationKinds      = "applyset.kubernetes.io/contains-group-kinds"
	AnnotationNamespaces = "applyset.kubernetes.io/additional-namespaces"
	// Only some kro versions write these: the first two on the instance, and the others on its children.
	AnnotationHash          = "internal.kro.run/applyset-inventory-hash"
	AnnotationContributions = "internal.kro.run/patch-contributions"
	AnnotationApplyOrder    = "internal.kro.run/apply-order"
	AnnotationNode          = "internal.kro.run/node-path"
	AnnotationInstanceName  = "internal.kro.run/instance-name"
	AnnotationInstanceGroup = "internal.kro.run/instance-group"

	// Users write these, and kro reads them.
	AnnotationDeletionPolicy = "kro.run/deletion-policy"
	AnnotationRevision       = "kro.run/graph-revision"
	AnnotationAllowBreaking  = "kro.run/allow-breaking-changes"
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

// Annotation returns an annotation's value without copying the others. The object may be nil.
func Annotation(object *unstructured.Unstructured, key string) (value string, found bool) {
	return metadataEntry(object, "annotations", key)
}

func metadataEntry(object *unstructured.Unstructured, section, key string) (string, bool) {
	if object == nil {
		return "", false
	}
	value, found := field.At[any](object.Object, "metadata", section, key).(string)
	return value, found
}

// IsPartOf reports whether an object is labelled as part of the ApplySet with this id. The object may be nil.
func IsPartOf(object *unstructured.Unstructured, id string) bool {
	return Label(object, LabelPartOf) == id
}

// Suspended reports whether an instance's annotation suspends its reconciliation.
func Suspended(instance *unstructured.Unstructured) bool {
	value, _ := Annotation(instance, AnnotationReconcile)
	return strings.EqualFold(value, "suspended") || strings.EqualFold(value, "disabled")
}

// OwnerLabels returns the labels that tie a CRD or an instance to its RGD. The RGD's id may be empty.
func OwnerLabels(graph, version, id string) map[string]string {
	labels := map[string]string{LabelOwned: "true", LabelGraphName: graph, LabelVersion: version}
	if id != "" {
		labels[LabelGraphID] = id
	}
	return labels
}

// IsReserved reports whether a label or annotation has one of kro's prefixes.
func IsReserved(key string) bool {
	return strings.HasPrefix(key, "kro.run/") || strings.HasPrefix(key, "internal.kro.run/")
}

// IsBookkeeping reports whether a label or annotation is written by a reconciler rather than by an author.
func IsBookkeeping(key string) bool {
	switch key {
	case AnnotationDeletionPolicy, AnnotationRevision, AnnotationAllowBreaking, AnnotationReconcile:
		return false
	}
	return IsReserved(key) || strings.HasPrefix(key, "applyset.kubernetes.io/")
}
