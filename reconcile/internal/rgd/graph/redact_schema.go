package graph

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/simpleschema"
)

// A schemaProblem pairs a reported problem with the simpleschema problem that it was made from.
type schemaProblem struct {
	reported *Problem
	found    simpleschema.Problem
}

// hideSecretsInSchema redacts the problems in schema fields that may feed a Secret, so that they do not quote a value.
func (c *compiler) hideSecretsInSchema() {
	if len(c.schemaProblems) == 0 || c.options.ShowSecrets {
		return
	}
	secret := field.NewIndex(c.possibleSecrets())
	for _, p := range c.schemaProblems {
		if secret.Overlaps(p.found.Path) {
			redacted := p.found.Redacted()
			p.reported.Message, p.reported.Hint, p.reported.Redacted = redacted.Message, redacted.Hint, true
		}
	}
}

// possibleSecrets returns the parts of spec.schema that may describe a secret. That includes all custom types and, if a resource has
// a mistake, the whole spec, because it is then unknown what the resource reads.
func (c *compiler) possibleSecrets() []field.Path {
	hasSecret := slices.ContainsFunc(c.declared, func(n *Node) bool { return len(n.Kind.Sensitive) > 0 })
	if !hasSecret && len(c.options.Inherited) == 0 {
		return nil
	}
	if slices.ContainsFunc(c.problems, func(p *Problem) bool { return !p.Warning && p.Path.HasPrefix(resourcesPath) }) {
		return []field.Path{field.Keys("spec"), field.Keys("types")}
	}
	fields := slices.Concat(c.options.Inherited.inInstance("spec"), mapped(c.graph.feedingSpec(), func(p expr.Pattern) field.Path { return below(nil, p) }))
	if len(fields) == 0 {
		return nil
	}
	return append(fields, field.Keys("types"))
}
