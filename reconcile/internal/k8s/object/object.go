package object

import (
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// StatusPath is the path of an object's status.
var StatusPath = field.Keys("status")

// MetadataPath returns the path of a field under metadata.
func MetadataPath(keys ...string) field.Path {
	return field.Keys(append([]string{"metadata"}, keys...)...)
}

// Wrap returns content as an Unstructured, without copying it.
func Wrap(content map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: content}
}

// Unwrap returns an object's content without copying it, or nil for a nil object.
func Unwrap(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return nil
	}
	return obj.Object
}

// MapsAt returns the maps in the list that some keys lead to.
func MapsAt(content map[string]any, keys ...string) (entries []map[string]any) {
	for _, item := range field.At[[]any](content, keys...) {
		if entry, ok := item.(map[string]any); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Version returns the resourceVersion, which is empty for a nil object.
func Version(obj *unstructured.Unstructured) string {
	if obj == nil {
		return ""
	}
	return obj.GetResourceVersion()
}

// IsDeleting reports whether an object's deletion has begun.
func IsDeleting(obj *unstructured.Unstructured) bool {
	return field.At[any](obj.Object, "metadata", "deletionTimestamp") != nil
}

// DeletionBegan returns when the object's deletion was requested, or the zero time if it is not being deleted.
func DeletionBegan(obj *unstructured.Unstructured) time.Time {
	deadline := obj.GetDeletionTimestamp()
	if deadline == nil {
		return time.Time{}
	}
	return deadline.Add(-time.Duration(ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0)) * time.Second)
}

// DescribeDeletion describes an object that is being deleted, and names the finalizers that block it.
func DescribeDeletion(obj *unstructured.Unstructured) string {
	if finalizers := obj.GetFinalizers(); len(finalizers) > 0 {
		return "being deleted, held by the finalizer " + strings.Join(finalizers, ", ")
	}
	return "being deleted"
}

// WithLabels returns a shallow copy of content with the labels added.
func WithLabels(content map[string]any, labels ...map[string]string) map[string]any {
	return withEntries(content, "labels", labels)
}

// WithAnnotations returns a shallow copy of content with the annotations added.
func WithAnnotations(content map[string]any, annotations ...map[string]string) map[string]any {
	return withEntries(content, "annotations", annotations)
}

func withEntries(content map[string]any, section string, entries []map[string]string) map[string]any {
	existing := field.At[map[string]any](content, "metadata", section)
	size := len(existing)
	for _, more := range entries {
		size += len(more)
	}
	merged := make(map[string]any, size)
	maps.Copy(merged, existing)
	for _, more := range entries {
		for key, value := range more {
			merged[key] = value
		}
	}
	return MetadataPath(section).With(content, merged)
}

// LastWriteBy returns when a field manager last wrote, or the zero time.
func LastWriteBy(obj *unstructured.Unstructured, manager string) time.Time {
	return LastWrite(obj, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
}

// LastWrite returns the latest time among the managedFields entries that by selects, or the zero time. The entries passed to by
// have only Manager, Subresource and Time set.
func LastWrite(obj *unstructured.Unstructured, by func(metav1.ManagedFieldsEntry) bool) (last time.Time) {
	for _, entry := range field.At[[]any](obj.Object, "metadata", "managedFields") { // GetManagedFields would also decode every field set
		text := func(key string) string { return field.At[string](entry, key) }
		written, _ := time.Parse(time.RFC3339, text("time"))
		if written.After(last) && by(metav1.ManagedFieldsEntry{Manager: text("manager"), Subresource: text("subresource"), Time: &metav1.Time{Time: written}}) {
			last = written.Local()
		}
	}
	return last
}
