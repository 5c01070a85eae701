package plugin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func completeElection(e reconcile.Election, options reconcile.Options) *reconcile.Election {
	e.Name, e.Namespace = cmp.Or(e.Name, leaseName(options)), cmp.Or(e.Namespace, options.Namespace)
	return &e
}

// leaseName is equal for replicas that select the same instances, and differs
// for those that split a fleet.
func leaseName(options reconcile.Options) string {
	namespace, selector := options.Namespace, ""
	if options.AllNamespaces {
		namespace = "*"
	}
	if options.Selector != nil {
		terms := strings.Split(options.Selector.String(), ",")
		slices.Sort(terms)
		selector = strings.Join(terms, ",")
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", chosenGraphs(options), namespace, selector))
	return fmt.Sprintf("kubectl-rgd-%x", sum[:6])
}

// chosenGraphs leaves out what changes from one rollout of the same files to the next.
func chosenGraphs(options reconcile.Options) []string {
	if options.AllGraphs {
		return []string{"*"}
	}
	var targets, definitions, kinds []string
	for _, t := range options.Targets {
		targets = append(targets, strings.ToLower(t.Graph)+"/"+t.Instance)
	}
	for _, d := range options.Documents {
		if d.Object.GetKind() == "ResourceGraphDefinition" {
			definitions = append(definitions, d.Object.GetName()+"/")
		}
		kinds = append(kinds, d.Object.GroupVersionKind().GroupKind().String())
	}
	for _, names := range [][]string{targets, definitions, kinds} {
		if len(names) > 0 {
			slices.Sort(names)
			return slices.Compact(names)
		}
	}
	return nil
}
