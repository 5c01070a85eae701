package input

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A Coverage is a [Selection] in the form that a leader records on its Lease, so that other processes can tell what it serves.
type Coverage struct {
	Graphs   []GraphCoverage `json:"graphs"`
	Selector string          `json:"selector,omitempty"`
}

// A GraphCoverage holds the selected instances of one graph.
type GraphCoverage struct {
	// Kind is the kind and group of the instances, as in WebApp.example.com.
	Kind string `json:"kind"`
	// The namespace "" means all namespaces. No names means all names.
	Namespaces []string `json:"namespaces"`
	Names      []string `json:"names,omitempty"`
}

// Coverage returns which instances are selected.
func (s *Selection) Coverage() Coverage {
	c := Coverage{Selector: s.opts.Selector.String()}
	for _, d := range s.Graphs {
		g := GraphCoverage{Kind: d.GroupKind().String(), Namespaces: s.Namespaces(d), Names: s.names[d.GroupKind()]}
		if s.onlyDocuments {
			g.Names = nil
			for _, key := range object.SortedKeys(s.Documents) {
				if key.Kind == d.GroupKind() {
					g.Names = append(g.Names, key.Name)
				}
			}
		}
		c.Graphs = append(c.Graphs, g)
	}
	return c
}

// HasGraph reports whether the graph of a kind is chosen.
func (c Coverage) HasGraph(kind schema.GroupKind) bool {
	return slices.ContainsFunc(c.Graphs, func(g GraphCoverage) bool { return g.Kind == kind.String() })
}

// Includes reports whether a live instance is served. A nested instance is served together with its parent, wherever it is.
func (c Coverage) Includes(instance *unstructured.Unstructured) bool {
	key := object.KeyOf(instance)
	if parent := applyset.InstanceOf(instance); parent != nil && c.HasGraph(key.Kind) && c.hasKey(object.KeyOf(parent)) {
		return true
	}
	selector, err := labels.Parse(c.Selector)
	return err == nil && selector.Matches(labels.Set(instance.GetLabels())) && c.hasKey(key)
}

func (c Coverage) hasKey(key object.Key) bool {
	return slices.ContainsFunc(c.Graphs, func(g GraphCoverage) bool {
		inNamespace := slices.Contains(g.Namespaces, "") || slices.Contains(g.Namespaces, key.Namespace)
		return g.Kind == key.Kind.String() && inNamespace && (len(g.Names) == 0 || slices.Contains(g.Names, key.Name))
	})
}

// Overlaps reports whether both may include the same instance. It assumes that any two label selectors may.
func (c Coverage) Overlaps(other Coverage) bool {
	share := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
	}
	return slices.ContainsFunc(c.Graphs, func(g GraphCoverage) bool {
		return slices.ContainsFunc(other.Graphs, func(h GraphCoverage) bool {
			namespaces := slices.Contains(g.Namespaces, "") || slices.Contains(h.Namespaces, "") || share(g.Namespaces, h.Namespaces)
			return g.Kind == h.Kind && namespaces && (len(g.Names) == 0 || len(h.Names) == 0 || share(g.Names, h.Names))
		})
	})
}
