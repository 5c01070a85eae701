package kinds

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
)

// oldestSupported is the oldest Kubernetes minor version that we support. No cluster serves an API that was removed by then.
const oldestSupported = 30

// Successor returns the stable group and version of a built-in kind, if gvk names it in a version that no cluster serves.
func Successor(gvk schema.GroupVersionKind) (schema.GroupVersion, bool) {
	if _, known := builtins()[gvk]; known && !isRemoved(gvk) {
		return schema.GroupVersion{}, false
	}
	// A group without a dot cannot be a CRD's, so look for the kind in every built-in group.
	candidates := slices.DeleteFunc(slices.Collect(maps.Keys(builtins())), func(other schema.GroupVersionKind) bool {
		isStable := !strings.ContainsAny(other.Version, "ab")
		return other.Kind != gvk.Kind || !isStable || other.Group != gvk.Group && strings.Contains(gvk.Group, ".")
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

func isRemoved(gvk schema.GroupVersionKind) bool {
	goType := scheme.Scheme.AllKnownTypes()[gvk]
	if goType == nil {
		return false
	}
	lifecycle, ok := reflect.New(goType).Interface().(interface{ APILifecycleRemoved() (major, minor int) })
	if !ok {
		return false
	}
	_, minor := lifecycle.APILifecycleRemoved()
	return minor <= oldestSupported
}
