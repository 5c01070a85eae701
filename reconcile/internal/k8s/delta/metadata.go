package delta

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

var (
	identity = []field.Path{
		field.Keys("apiVersion"), field.Keys("kind"), field.Keys("metadata", "name"), field.Keys("metadata", "namespace"),
	}
	bookkeeping = []string{"managedFields", "resourceVersion", "uid", "generation", "creationTimestamp", "selfLink"}
	// droppedIfEmpty is the metadata that [Clean] drops when it is empty.
	droppedIfEmpty = []string{"labels", "annotations", "finalizers", "ownerReferences"}
	// derivedAnnotations are set as a side effect of a write, whoever made it.
	derivedAnnotations = []string{corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"}
	rolloutAnnotations = []string{"kubectl.kubernetes.io/restartedAt", "kubernetes.io/change-cause"}
)

// isContent reports whether an apply can change the named field of the object at parent.
func isContent(k *kinds.Kind, parent field.Path, name string) bool {
	switch {
	case len(parent) == 0:
		return name != "apiVersion" && name != "kind" && (name != "status" || !k.HasStatus)
	case isMetadata(parent):
		return name != "name" && name != "namespace" && !slices.Contains(bookkeeping, name) &&
			name != "deletionTimestamp" && name != "deletionGracePeriodSeconds"
	default:
		return true
	}
}

func isMetadata(path field.Path) bool {
	return len(path) == 1 && path[0].Key == "metadata"
}

// isAnnotation reports whether name, below parent, is one of the given annotations.
func isAnnotation(parent field.Path, name string, among []string) bool {
	n := len(parent)
	return n >= 2 && parent[n-2].Key == "metadata" && parent[n-1].Key == "annotations" && slices.Contains(among, name)
}

// Retain returns desired plus the wanted labels and annotations of live that manager's apply would remove. Live may be nil.
func Retain(manager string, desired, live Object, wanted func(key string) bool) Object {
	for _, section := range []string{"labels", "annotations"} {
		for key, value := range field.At[Object](live, "metadata", section) {
			if _, declared := field.At[Object](desired, "metadata", section)[key]; declared || !wanted(key) {
				continue
			}
			if (Applier{Manager: manager}).claimsOf(live).under("metadata", section, key).has(ourApply) {
				desired = field.Keys("metadata", section, key).With(desired, value)
			}
		}
	}
	return desired
}
