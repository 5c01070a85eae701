package graph

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

const masked, knownAfterApply = expr.Masked, "(known after apply)"

// Redact masks, in a text from elsewhere, every sensitive value that the walk
// saw: as it is, in base64, and as Go or JSON would quote it.
func (r *Result) Redact(text string) string { return r.walk.redact(text) }

func (w *walk) redact(text string) string {
	if w.options.ShowSecrets || text == "" {
		return text
	}
	return w.redactor(text)
}

// sensitiveValues returns the secrets that the walk has seen, and the names of its objects.
// It must not run before the walk has seen all its objects.
func (w *walk) sensitiveValues() (secret []any, public []string) {
	collect := func(object Object, patterns []expr.Pattern, harmless map[string]bool) {
		public = append(public, get[string](object, "metadata", "name"), get[string](object, "metadata", "namespace"))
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

// harmlessTexts returns the strings that rendered children hold only outside their
// sensitive fields. A pattern covers every item of a list, and so some of these.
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
		matching(get[any](value, p[0]), p[1:], visit)
	default:
		for _, inner := range get[Object](value) {
			matching(inner, p[1:], visit)
		}
		for _, inner := range get[[]any](value) {
			matching(inner, p[1:], visit)
		}
	}
}
