package definition

import (
	"cmp"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// GraphState says whether a graph that has been placed runs, and why not.
func (rgd *Compiled) GraphState() (state api.GraphState, why []string) {
	d := rgd.Definition
	_, ours := rgd.notRunnableParts()
	switch {
	case d.isPlaceholder() && !d.StoredUnknown:
		return api.GraphAbsent, []string{ours}
	case d.isPlaceholder(), rgd.Newer() != "", rgd.Err != nil:
		return api.GraphUnknown, []string{cmp.Or(rgd.Newer(), ours)}
	case d.IsInactive():
		return api.GraphInactive, slices.DeleteFunc([]string{d.whyInactive(), ours}, func(text string) bool { return text == "" })
	case ours != "":
		return api.GraphInactive, []string{ours}
	}
	return api.GraphActive, nil
}

// whyInactive is the stored RGD's own condition. One that is False says more than one that
// is Unknown, and Ready only sums up the others.
func (d *Definition) whyInactive() string {
	why, best := "kro reports it as Inactive", 0
	for _, entry := range object.ConditionEntries(d.Stored().Document.Object.Object) {
		c := object.ReadCondition(entry)
		weight := map[string]int{"Unknown": 1, "False": 3}[c.Status]
		if weight > 0 && c.Type != "Ready" {
			weight++
		}
		if weight > best {
			why, best = c.String(), weight
		}
	}
	return why
}

// Shape returns the graph's nodes, or none if it does not compile.
func (rgd *Compiled) Shape() api.Shape {
	shape := api.Shape{Name: rgd.Name(), Kind: rgd.GroupKind().Kind, Nodes: []api.NodeShape{}}
	if rgd.CRDState.Known {
		shape.State, shape.Why = rgd.GraphState()
	}
	if rgd.Graph != nil {
		for _, node := range rgd.Graph.Nodes() {
			shape.Nodes = append(shape.Nodes, ShapeOf(node))
		}
	}
	return shape
}

// ShapeOf describes a node in a result.
func ShapeOf(node *graph.Node) api.NodeShape {
	return api.NodeShape{
		ID: node.ID, Kind: node.Kind.GVK.Kind, DependsOn: node.DependsOn,
		External: node.External, Collection: node.Collection, Conditional: node.Conditional,
	}
}
