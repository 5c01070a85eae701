package definition

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
)

// Diagnostics returns every mistake and warning in the documents, in order.
func (s *Set) Diagnostics(ctx context.Context) []api.Diagnostic {
	var diagnostics []api.Diagnostic
	for _, d := range s.Selection.Graphs {
		if d.FromFile && (!s.request.SparesStored || !d.IsAsStored()) {
			diagnostics = append(diagnostics, s.compiler.compile(ctx, d).diagnostics()...)
		}
	}
	diagnostics = slices.Concat(diagnostics, s.diagnostics, s.instanceDiagnostics(ctx), s.strayDiagnostics())
	slices.SortStableFunc(diagnostics, func(a, b api.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return diagnostics
}

// Objections returns the warnings of what a release would not do with the files' definitions.
func (s *Set) Objections(ctx context.Context) (warnings []api.Diagnostic) {
	for _, d := range s.Selection.Graphs {
		b := s.compiler.compile(ctx, d)
		warnings = append(warnings, d.diagnose(slices.DeleteFunc(slices.Clone(b.problems), func(p graph.Problem) bool { return p.Release == nil }))...)
	}
	return warnings
}

// Check returns why a command cannot start: the mistakes in the documents, or
// else Unselected. Without mistakes, it also names the documents that are ignored.
func (s *Set) Check(ctx context.Context) (ignored []api.Diagnostic, err error) {
	if err := api.Invalid(s.Diagnostics(ctx)); err != nil {
		return nil, err
	}
	return s.strayDiagnostics(), s.Unselected
}

// CheckReload returns why a run cannot go over to this input. A broken definition
// is no reason, as it concerns only its own graph; nor are the instances, unless they are used.
func (s *Set) CheckReload(ctx context.Context, usesInstances bool) error {
	if !usesInstances {
		return api.Invalid(s.diagnostics)
	}
	return api.Invalid(slices.Concat(s.diagnostics, s.instanceDiagnostics(ctx)))
}

func (s *Set) instanceDiagnostics(ctx context.Context) (diagnostics []api.Diagnostic) {
	for _, key := range object.SortedKeys(s.Selection.Documents) {
		if b := s.compiler.compile(ctx, byKind(s.Selection.Graphs, key.Kind)); b.Graph != nil && (s.request.Existing == nil || !s.request.Existing(key)) {
			diagnostics = append(diagnostics, b.checkInstance(s.Selection.Documents[key])...)
		}
	}
	return diagnostics
}

// Accepts reports whether an instance fits the generated schema. There must be a graph.
func (b *Blueprint) Accepts(doc api.Document) bool { return api.Invalid(b.checkInstance(doc)) == nil }

// checkInstance validates an instance of the user's against the generated schema.
func (b *Blueprint) checkInstance(doc api.Document) []api.Diagnostic {
	admitter, err := b.Admitter()
	if err != nil {
		return []api.Diagnostic{mistake(doc, nil, "cannot be checked: %v", err)}
	}
	var diagnostics []api.Diagnostic
	if reasons := validation.IsDNS1123Subdomain(doc.Object.GetName()); len(reasons) > 0 {
		diagnostics = append(diagnostics, mistake(doc, object.MetadataPath("name"),
			"metadata.name: must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end"))
	}
	if why := b.NewerFor(doc.Object); why != "" {
		pinned := mistake(doc, object.MetadataPath(), "%s", why)
		pinned.Severity = api.SeverityWarning
		diagnostics = append(diagnostics, pinned)
	}
	for _, violation := range admitter.Check(object.Authored(doc.Object), nil) {
		d := mistake(doc, violation.Path, "%s", b.Describe(violation))
		d.Hint = violation.Hint
		diagnostics = append(diagnostics, d)
	}
	return diagnostics
}

// Describe words a violation of the generated schema, without the values of a field that feeds a Secret.
func (b *Blueprint) Describe(v crd.Violation) string {
	if slices.ContainsFunc(b.Graph.Kind().Sensitive, v.Path.Overlaps) {
		v = v.Discreet()
	}
	return v.String()
}
