package assess

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// Origin returns what in the template yields a changed field, if anything does.
func (c *Child) Origin(change delta.Change) graph.Origin {
	if change.Template == nil || IsOwnLabel(change.Path) {
		return graph.Origin{}
	}
	return c.Rendered.Origin(change.Template)
}

// Explain is [Child.Origin] for a result. It is nil if nothing in the template yields the field.
func (c *Child) Explain(change delta.Change, m mask.Mask) *api.Origin {
	origin := c.Origin(change)
	if origin.Path == nil {
		return nil
	}
	shown := &api.Origin{Position: c.family.instance.Compiled.Definition.Position(origin.Path), Expression: m.Text(origin.Expression)}
	shown.Source = ""
	for _, input := range origin.Inputs {
		shown.Inputs = append(shown.Inputs, api.Input{Name: input.Name, Value: m.Text(input.Value)})
	}
	return shown
}

// Declared returns the values that the child's template sets, beside the live ones.
func (c *Child) Declared() []delta.Declaration {
	return ChildApplier(c.Kind()).Declared(c.Rendered.Object, object.Unwrap(c.Live))
}
