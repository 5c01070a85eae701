package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

// Misspelt returns the built-in kind that an unknown kind is probably a typo of.
func Misspelt(gvk schema.GroupVersionKind) (schema.GroupVersionKind, bool) {
	var names []string
	for other := range builtins() {
		if other.Group == gvk.Group || !strings.Contains(gvk.Group, ".") { // a group without a dot cannot be a CRD's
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
