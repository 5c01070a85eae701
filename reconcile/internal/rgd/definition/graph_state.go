package definition

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// GraphState reports whether the graph can run and, if not, why. [Compiled.ResolveCRD] must have been called.
func (rgd *Compiled) GraphState() (state api.GraphState, why []string) {
	d := rgd.Definition
	_, ours := rgd.notRunnableParts()
	switch {
	case d.isPlaceholder() && !d.StoredUnknown:
		return api.GraphAbsent, []string{ours}
	case rgd.IsLeftToKro() && rgd.CRDState.Served:
	case d.isPlaceholder(), rgd.unsupported != "" && !d.IsInactive(), rgd.Err != nil:
		return api.GraphUnknown, []string{ours}
	case d.IsInactive():
		return api.GraphInactive, slices.DeleteFunc([]string{d.whyInactive(), ours}, func(text string) bool { return text == "" })
	case ours != "":
		return api.GraphInactive, []string{ours}
	}
	return api.GraphActive, nil
}

// whyInactive formats the stored RGD's most telling condition. It prefers False to Unknown, and then any type to Ready.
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

// Shape describes the graph and its nodes. It lists no nodes if the definition does not compile.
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

// ShapeOf converts a node to its API type.
func ShapeOf(node *graph.Node) api.NodeShape {
	return api.NodeShape{
		ID: node.ID, Kind: node.Kind.GVK.Kind, DependsOn: node.DependsOn,
		External: node.External, Collection: node.Collection, Conditional: node.Conditional,
	}
}
