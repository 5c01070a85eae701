package applyset

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

// The values of [AnnotationDeletionPolicy].
const (
	PolicyDelete   = "Delete"
	PolicyOrphaned = "Orphaned"
)

var childLabelKeys = []string{
	LabelPartOf, LabelOwned, LabelVersion, LabelNode, LabelCollectionIndex, LabelCollectionSize,
	LabelInstanceID, LabelInstanceName, LabelInstanceNamespace, LabelInstanceGroup, LabelInstanceVersion, LabelInstanceKind,
}

// StampKeys are the annotations that some releases put on a child. They follow
// from the graph and the instance, and a difference in them is never a change.
var StampKeys = []string{AnnotationApplyOrder, AnnotationNode, AnnotationInstanceName, AnnotationInstanceGroup}

// ChildLabels returns the labels that all children of an instance share.
func ChildLabels(instance *unstructured.Unstructured, kro *dialect.Dialect, version string) map[string]string {
	gvk := instance.GroupVersionKind()
	labels := map[string]string{
		LabelPartOf:          ID(gvk.GroupKind(), instance.GetNamespace(), instance.GetName()),
		LabelManagedBy:       "kro",
		LabelOwned:           "true",
		LabelVersion:         version,
		LabelInstanceID:      string(instance.GetUID()),
		LabelInstanceName:    AsLabel(kro, instance.GetName()),
		LabelInstanceGroup:   AsLabel(kro, gvk.Group),
		LabelInstanceVersion: gvk.Version,
		LabelInstanceKind:    gvk.Kind,
	}
	if namespace := instance.GetNamespace(); namespace != "" {
		labels[LabelInstanceNamespace] = namespace
	}
	return labels
}

// AsLabel returns a name as a release puts it in a label.
func AsLabel(kro *dialect.Dialect, name string) string {
	if !kro.ShortensLabels || len(name) <= validation.LabelValueMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("h-%x", sum[:20])
}

// Stamps returns the annotations of a node's children, if the release has any.
func Stamps(instance *unstructured.Unstructured, kro *dialect.Dialect, node string, applyOrder int) map[string]string {
	if !kro.StampsChildren {
		return nil
	}
	stamps := map[string]string{AnnotationApplyOrder: strconv.Itoa(applyOrder), AnnotationNode: node}
	for key, name := range map[string]string{AnnotationInstanceName: instance.GetName(), AnnotationInstanceGroup: instance.GroupVersionKind().Group} {
		if AsLabel(kro, name) != name {
			stamps[key] = name
		}
	}
	return stamps
}

// NodeOf returns the id of the node that a child was made for.
func NodeOf(child *unstructured.Unstructured) string {
	return unshortened(child, AnnotationNode, LabelNode)
}

func unshortened(child *unstructured.Unstructured, annotation, label string) string {
	full, _ := Annotation(child, annotation)
	return cmp.Or(full, Label(child, label))
}

// ApplyOrder returns what a child is stamped with, or 0.
func ApplyOrder(child *unstructured.Unstructured) int {
	stamp, _ := Annotation(child, AnnotationApplyOrder)
	order, _ := strconv.Atoi(stamp)
	return max(order, 0)
}

// IsKept reports whether a live child asks to be released in place of being deleted.
func IsKept(child *unstructured.Unstructured) bool {
	policy, _ := Annotation(child, AnnotationDeletionPolicy)
	return policy == PolicyOrphaned
}

// Marks returns the keys of the labels and annotations by which a child belongs to its instance.
func Marks(child *unstructured.Unstructured) (labels, annotations []string) {
	labels = slices.Clone(childLabelKeys)
	if Label(child, LabelManagedBy) == "kro" {
		labels = append(labels, LabelManagedBy)
	}
	return labels, append(slices.Clone(StampKeys), AnnotationDeletionPolicy)
}

// IsUnknownOnChild reports whether a label or annotation is the bookkeeping of a kro that we do not know.
func IsUnknownOnChild(key string) bool {
	return IsReserved(key) && IsBookkeeping(key) && !slices.Contains(childLabelKeys, key) && !slices.Contains(StampKeys, key)
}

// InstanceOf returns the instance that a child's labels name, as an object with nothing but its
// identity. It is nil unless they agree with the ApplySet label.
func InstanceOf(child *unstructured.Unstructured) *unstructured.Unstructured {
	gvk := schema.GroupVersionKind{
		Group: unshortened(child, AnnotationInstanceGroup, LabelInstanceGroup), Version: Label(child, LabelInstanceVersion), Kind: Label(child, LabelInstanceKind),
	}
	instance := &unstructured.Unstructured{}
	instance.SetGroupVersionKind(gvk)
	instance.SetNamespace(Label(child, LabelInstanceNamespace))
	instance.SetName(unshortened(child, AnnotationInstanceName, LabelInstanceName))
	if !IsPartOf(child, ID(gvk.GroupKind(), instance.GetNamespace(), instance.GetName())) {
		return nil
	}
	return instance
}

// GraphOf names the graph of an object that has been served as an instance. It is empty for any other.
func GraphOf(live *unstructured.Unstructured) string {
	if live == nil || !slices.Contains(live.GetFinalizers(), Finalizer) && Label(live, LabelID) == "" {
		return ""
	}
	return Label(live, LabelGraphName)
}

// Owner names the instance, or failing that the ApplySet, that a child belongs to.
func Owner(child *unstructured.Unstructured) string {
	kind, name := Label(child, LabelInstanceKind), unshortened(child, AnnotationInstanceName, LabelInstanceName)
	if kind == "" || name == "" {
		return "ApplySet " + Label(child, LabelPartOf)
	}
	return kind + " " + strings.TrimPrefix(Label(child, LabelInstanceNamespace)+"/"+name, "/")
}
