package elect

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// defaultNames returns the Leases of a replica that was given no name. Replicas share one
// if they serve a graph's same instances, and none if they split a fleet.
//
// Whole is named after all the graphs, and is the only one that the first release takes.
// Where the files choose the graphs, each has one of its own too, as files come and go.
func defaultNames(options api.Options) (whole string, each []string) {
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

	var targets, definitions, allKinds, customKinds []string
	for _, t := range options.Targets {
		targets = append(targets, strings.ToLower(t.Graph)+"/"+t.Instance)
	}
	for _, d := range options.Documents {
		gvk := d.Object.GroupVersionKind()
		allKinds = append(allKinds, gvk.GroupKind().String())
		if gvk.Kind == "ResourceGraphDefinition" {
			definitions = append(definitions, d.Object.GetName()+"/")
		} else if _, builtin := kinds.Builtin(gvk); !builtin {
			customKinds = append(customKinds, gvk.GroupKind().String())
		}
	}
	all, graphs := allKinds, customKinds
	switch {
	case options.AllGraphs:
		return name("*"), nil
	case len(targets) > 0:
		return name(targets...), nil
	case len(definitions) > 0:
		all, graphs = definitions, definitions
	}
	for _, graph := range graphs {
		each = append(each, name(graph))
	}
	return name(all...), each
}

// earlierNames returns the Lease that a replica of the first release takes if it has
// started before one of the files came.
func earlierNames(options api.Options) (names []string) {
	fileOf := func(d api.Document) string {
		if d.Locate == nil {
			return ""
		}
		return d.Locate(nil, 0).File
	}
	documents := options.Documents
	_, graphs := defaultNames(options)
	for i, d := range documents {
		if file := fileOf(d); i == 0 || file != fileOf(documents[i-1]) {
			options.Documents = slices.DeleteFunc(slices.Clone(documents), func(other api.Document) bool { return fileOf(other) == file })
			if whole, each := defaultNames(options); len(each) > 1 && len(each) < len(graphs) && slices.Contains(graphs, each[0]) {
				names = append(names, whole)
			}
		}
	}
	return names
}
