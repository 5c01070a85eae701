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

// StampKeys are the annotations that some kro versions put on a child. They are derived from the graph and the instance, and a
// difference in them never counts as a change.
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

// AsLabel returns name as the kro version writes it in a label value: hashed if it is too long and the version does so.
func AsLabel(kro *dialect.Dialect, name string) string {
	if !kro.ShortensLabels || len(name) <= validation.LabelValueMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("h-%x", sum[:20])
}

// Stamps returns the annotations for a node's children, or nil if the kro version writes none.
func Stamps(instance *unstructured.Unstructured, kro *dialect.Dialect, node string, applyOrder int) map[string]string {
	if !kro.StampsOrder {
		return nil
	}
	stamps := map[string]string{AnnotationApplyOrder: strconv.Itoa(applyOrder)}
	if kro.StampsNode {
		stamps[AnnotationNode] = node
	}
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

// ApplyOrder returns the value of a child's apply-order annotation, or 0 if it has none.
func ApplyOrder(child *unstructured.Unstructured) int {
	stamp, _ := Annotation(child, AnnotationApplyOrder)
	order, _ := strconv.Atoi(stamp)
	return max(order, 0)
}

// IsKept reports whether a live child's deletion policy asks for it to be released instead of deleted.
func IsKept(child *unstructured.Unstructured) bool {
	policy, _ := Annotation(child, AnnotationDeletionPolicy)
	return policy == PolicyOrphaned
}

// Marks returns the keys of the labels and annotations that tie a child to its instance.
func Marks(child *unstructured.Unstructured) (labels, annotations []string) {
	labels = append(slices.Clone(childLabelKeys), LabelDraft)
	if Label(child, LabelManagedBy) == "kro" {
		labels = append(labels, LabelManagedBy)
	}
	return labels, append(slices.Clone(StampKeys), AnnotationDeletionPolicy)
}

// IsUnknownOnChild reports whether a label or annotation key is bookkeeping written by a kro version that we do not know.
func IsUnknownOnChild(key string) bool {
	return IsReserved(key) && IsBookkeeping(key) && !slices.Contains(childLabelKeys, key) && !slices.Contains(StampKeys, key)
}

// InstanceOf returns the instance that a child's labels name, with only its apiVersion, kind, namespace and name. It returns nil if
// those labels do not match the child's ApplySet label.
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

// GraphOf returns the name of the RGD of an object that has been reconciled as an instance, and "" for any other object or nil.
func GraphOf(live *unstructured.Unstructured) string {
	if live == nil || !slices.Contains(live.GetFinalizers(), Finalizer) && Label(live, LabelID) == "" {
		return ""
	}
	return Label(live, LabelGraphName)
}

// Owner names, for a message, the instance that a child belongs to, or its ApplySet if the labels name no instance.
func Owner(child *unstructured.Unstructured) string {
	kind, name := Label(child, LabelInstanceKind), unshortened(child, AnnotationInstanceName, LabelInstanceName)
	if kind == "" || name == "" {
		return "ApplySet " + Label(child, LabelPartOf)
	}
	return kind + " " + strings.TrimPrefix(Label(child, LabelInstanceNamespace)+"/"+name, "/")
}
