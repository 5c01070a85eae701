package elect

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// defaultNames returns the sorted names of the Leases for a replica that was given no Lease name. Replicas share a
// Lease if they select the same instances of a graph, and share none if they select by different namespaces or
// labels. If files select the graphs, each graph has its own Lease, because files can be added and removed.
func defaultNames(options api.Options) (names []string) {
	namespace, selector := options.Namespace, strings.Split(options.Selector.String(), ",")
	if options.AllNamespaces {
		namespace = "*"
	}
	slices.Sort(selector)
	name := func(graphs ...string) string {
		slices.Sort(graphs)
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", slices.Compact(graphs), namespace, strings.Join(selector, ",")))
		return fmt.Sprintf("kubectl-rgd-%x", sum[:6])
	}

	var targets, definitions, customKinds []string
	for _, t := range options.Targets {
		targets = append(targets, strings.ToLower(t.Graph)+"/"+t.Instance)
	}
	for _, d := range options.Documents {
		gvk := d.Object.GroupVersionKind()
		if gvk.Kind == "ResourceGraphDefinition" {
			definitions = append(definitions, d.Object.GetName()+"/")
		} else if _, builtin := kinds.Builtin(gvk); !builtin {
			customKinds = append(customKinds, gvk.GroupKind().String())
		}
	}
	graphs := customKinds
	if len(definitions) > 0 {
		graphs = definitions
	}
	switch {
	case options.AllGraphs:
		return []string{name("*")}
	case len(targets) > 0, len(graphs) == 0:
		return []string{name(targets...)}
	}
	for _, graph := range graphs {
		names = append(names, name(graph))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
