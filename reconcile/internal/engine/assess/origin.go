package assess

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// Origin returns the part of the template that produces a changed field, or the zero value if there is none.
func (c *Child) Origin(change delta.Change) graph.Origin {
	if change.Template == nil || isOwnLabel(change.Path) {
		return graph.Origin{}
	}
	return c.Rendered.Origin(change.Template)
}

// Explain returns [Child.Origin] in the masked form of the public API, or nil if the template does not produce the field.
func (c *Child) Explain(change delta.Change, m mask.Mask) *api.Origin {
	origin := c.Origin(change)
	if origin.Path == nil {
		return nil
	}
	shown := &api.Origin{Position: c.shared.instance.Compiled.Definition.Position(origin.Path), Expression: m.Text(origin.Expression)}
	shown.Source = ""
	for _, input := range origin.Inputs {
		shown.Inputs = append(shown.Inputs, api.Input{Name: input.Name, Value: m.Text(input.Value)})
	}
	return shown
}

// Declared returns the fields that the child's template sets, each with its desired and its live value.
func (c *Child) Declared() []delta.Declaration {
	return c.Applier().Declared(c.Rendered.Object, object.Unwrap(c.Live))
}
