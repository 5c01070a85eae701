package kinds

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

// oldestSupported is the oldest Kubernetes minor version that we support. No cluster serves an API that was removed by then.
const oldestSupported = 30

// Successor returns the stable group and version of a built-in kind, if gvk names it in a version that no cluster serves.
func Successor(gvk schema.GroupVersionKind) (schema.GroupVersion, bool) {
	if _, known := builtins()[gvk]; known && !isRemoved(gvk) {
		return schema.GroupVersion{}, false
	}
	candidates := slices.DeleteFunc(slices.Collect(maps.Keys(builtins())), func(other schema.GroupVersionKind) bool {
		isStable := !strings.ContainsAny(other.Version, "ab")
		return other.Kind != gvk.Kind || !isStable || !mayMean(gvk.Group, other.Group)
	})
	if len(candidates) == 0 {
		return schema.GroupVersion{}, false
	}
	return slices.MaxFunc(candidates, func(a, b schema.GroupVersionKind) int {
		if a.Group != b.Group {
			return strings.Compare(b.Group, a.Group)
		}
		return version.CompareKubeAwareVersionStrings(a.Version, b.Version)
	}).GroupVersion(), true
}

// Misspelt returns the built-in kind that an unknown kind is probably a typo of.
func Misspelt(gvk schema.GroupVersionKind) (schema.GroupVersionKind, bool) {
	var names []string
	for other := range builtins() {
		if mayMean(gvk.Group, other.Group) {
			names = append(names, other.Kind)
		}
	}
	name, ok := suggest.Closest(gvk.Kind, names)
	meant := gvk.GroupVersion().WithKind(name)
	if served, isGone := Successor(meant); isGone {
		meant = served.WithKind(name)
	}
	return meant, ok
}

// mayMean reports whether an author who wrote a group may have meant a built-in group. A group without a dot cannot be a CRD's.
func mayMean(written, builtin string) bool {
	return written == builtin || !strings.Contains(written, ".")
}

func isRemoved(gvk schema.GroupVersionKind) bool {
	typed, _ := scheme.Scheme.New(gvk)
	lifecycle, ok := typed.(interface{ APILifecycleRemoved() (major, minor int) })
	if !ok {
		return false
	}
	_, minor := lifecycle.APILifecycleRemoved()
	return minor <= oldestSupported
}
