package graph

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/simpleschema"
)

const masked, knownAfterApply = expr.Masked, "(known after apply)"

// Redact masks in text every sensitive value that the walk saw, whether it appears plain, in base64, or quoted as in Go or JSON.
func (r *Result) Redact(text string) string { return r.walk.redact(text) }

func (w *walk) redact(text string) string {
	if w.options.ShowSecrets || text == "" {
		return text
	}
	return w.redactor(text)
}

// sensitiveValues returns the secret values that the walk saw, and its objects' names. Call it only after all objects are observed.
func (w *walk) sensitiveValues() (secret []any, public []string) {
	collect := func(object Object, patterns []expr.Pattern, harmless map[string]bool) {
		public = append(public, field.At[string](object, "metadata", "name"), field.At[string](object, "metadata", "namespace"))
		for _, p := range patterns {
			matching(object, p, func(value any) {
				if text, ok := value.(string); !ok || !harmless[text] {
					secret = append(secret, value)
				}
			})
		}
	}
	collect(w.instance, slices.Concat(w.graph.secrets[instanceVariable], patternsOf(w.graph.kind.Sensitive)), nil)
	for _, r := range w.results {
		for _, m := range r.Outcomes {
			harmless := harmlessTexts(r.Node, m.Child.Object)
			collect(m.Child.Object, r.Node.secrets[memberVariable], harmless)
			collect(m.Observed.Object, r.Node.secrets[memberVariable], harmless)
		}
	}
	if sensitive := patternsOf(w.graph.kind.Sensitive); len(sensitive) > 0 {
		fields, _ := w.project()
		collect(Object{"status": fields}, sensitive, nil)
	}
	return secret, public
}

// harmlessTexts returns the strings that occur in the rendered children only outside sensitive fields. A pattern covers every item
// of a list, so it would otherwise mask some of these strings too.
func harmlessTexts(n *Node, rendered ...Object) map[string]bool {
	if len(n.Sensitive) == 0 {
		return nil
	}
	harmless, sensitive := map[string]bool{}, field.NewIndex(n.Sensitive)
	for _, child := range rendered {
		field.Leaves(child, func(at field.Path, leaf any) {
			if text, ok := leaf.(string); ok {
				soFar, seen := harmless[text]
				harmless[text] = (soFar || !seen) && !sensitive.Covers(at)
			}
		})
	}
	return harmless
}

// matching visits the scalars at or below a pattern.
func matching(value any, p expr.Pattern, visit func(any)) {
	switch {
	case len(p) == 0:
		field.Leaves(value, func(_ field.Path, leaf any) { visit(leaf) })
	case p[0] != expr.Any:
		matching(field.At[any](value, p[0]), p[1:], visit)
	default:
		for _, inner := range field.At[Object](value) {
			matching(inner, p[1:], visit)
		}
		for _, inner := range field.At[[]any](value) {
			matching(inner, p[1:], visit)
		}
	}
}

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
	if !c.hasSensitiveKind() && len(c.options.Inherited) == 0 {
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

// hasSensitiveKind reports whether the kind of any node has sensitive fields, as a Secret does.
func (c *compiler) hasSensitiveKind() bool {
	return slices.ContainsFunc(c.declared, func(n *Node) bool { return len(n.Kind.Sensitive) > 0 })
}
