package object

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
)

// HasFinalizer reports whether an instance has kro's finalizer.
func HasFinalizer(instance *unstructured.Unstructured) bool {
	return slices.Contains(instance.GetFinalizers(), applyset.Finalizer)
}

// OtherFinalizers returns an instance's finalizers other than kro's.
func OtherFinalizers(instance *unstructured.Unstructured) []string {
	return slices.DeleteFunc(instance.GetFinalizers(), func(name string) bool { return name == applyset.Finalizer })
}

// State returns an instance's status.state.
func State(instance *unstructured.Unstructured) string {
	return field.At[string](instance.Object, "status", "state")
}

// IsReconciled reports whether any of the instance's conditions has observed its current generation.
func IsReconciled(instance *unstructured.Unstructured) bool {
	return slices.ContainsFunc(ConditionEntries(instance.Object), func(entry map[string]any) bool {
		return entry["observedGeneration"] == instance.GetGeneration()
	})
}

// InstanceChange returns why an update to an instance needs a reconcile pass, or "" if it does not.
func InstanceChange(old, current *unstructured.Unstructured) string {
	differs := func(name string) bool {
		return Digest(field.At[any](old.Object, "metadata", name)) != Digest(field.At[any](current.Object, "metadata", name))
	}
	switch {
	case differs("uid"):
		return "instance re-created"
	case differs("deletionTimestamp"):
		return "instance deleted"
	case differs("generation"):
		return "spec changed"
	case differs("labels") || differs("annotations") || differs("finalizers") || differs("ownerReferences"):
		return "metadata changed"
	case RecordedRevision(old) != 0 && RecordedRevision(old) != RecordedRevision(current):
		return "revision changed"
	}
	return ""
}

// Authored returns a copy of an instance as its author wrote it: without status, and without the server's or kro's metadata.
func Authored(instance *unstructured.Unstructured) map[string]any {
	authored := Wrap(StatusPath.Without(instance.DeepCopy().Object))
	for _, name := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "selfLink",
	} {
		unstructured.RemoveNestedField(authored.Object, "metadata", name)
	}
	unstructured.RemoveNestedField(authored.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	for _, section := range []string{"labels", "annotations"} {
		entries := field.At[map[string]any](authored.Object, "metadata", section)
		maps.DeleteFunc(entries, func(key string, _ any) bool { return applyset.IsBookkeeping(key) })
	}
	authored.SetFinalizers(OtherFinalizers(authored))
	return delta.Clean(authored.Object)
}

// IsForEarlierSpec reports whether an object has conditions, and they all observed an earlier generation.
func IsForEarlierSpec(obj *unstructured.Unstructured) bool {
	return len(ConditionEntries(obj.Object)) > 0 && !IsReconciled(obj)
}
