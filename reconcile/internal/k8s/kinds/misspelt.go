package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

// Misspelt returns the built-in kind that an unknown one is a slip for.
func Misspelt(gvk schema.GroupVersionKind) (schema.GroupVersionKind, bool) {
	var names []string
	for other := range builtins() {
		if other.Group == gvk.Group || !strings.Contains(gvk.Group, ".") { // as in Successor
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
