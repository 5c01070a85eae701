package definition

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// Diagnostics returns every mistake and warning in the documents, in order.
func (s *Set) Diagnostics(ctx context.Context) []api.Diagnostic {
	if s.request.KindsOnly {
		return slices.Concat(s.diagnostics, s.strayDiagnostics())
	}
	var diagnostics []api.Diagnostic
	for _, d := range s.Selection.Graphs {
		if d.FromFile && (!s.request.SparesStored || !d.IsAsStored()) {
			diagnostics = append(diagnostics, s.compiler.compile(ctx, d).diagnostics()...)
		}
	}
	diagnostics = slices.Concat(diagnostics, s.diagnostics, s.instanceDiagnostics(ctx), s.strayDiagnostics())
	api.SortByPosition(diagnostics)
	return diagnostics
}

// Objections returns the warnings of what a release would not do with the files' definitions.
func (s *Set) Objections(ctx context.Context) (warnings []api.Diagnostic) {
	for _, d := range s.Selection.Graphs {
		rgd := s.compiler.compile(ctx, d)
		warnings = append(warnings, d.diagnose(slices.DeleteFunc(slices.Clone(rgd.problems), func(p graph.Problem) bool { return p.KroVersion == nil }))...)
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
		if rgd := s.compiler.compile(ctx, byKind(s.Selection.Graphs, key.Kind)); rgd.KnowsInstances() && (s.request.Existing == nil || !s.request.Existing(key)) {
			diagnostics = append(diagnostics, rgd.CheckInstance(s.Selection.Documents[key], nil)...)
		}
	}
	return diagnostics
}

// Accepts reports whether an instance fits the generated schema. There must be a graph.
func (rgd *Compiled) Accepts(doc api.Document) bool {
	return api.Invalid(rgd.CheckInstance(doc, nil)) == nil
}

// KnowsInstances reports whether they can be checked. A mistake in a node does not keep them from that.
func (rgd *Compiled) KnowsInstances() bool { return rgd.admitter != nil }

// CheckInstance validates an instance of the user's against the generated schema. Old is the stored one, or nil.
func (rgd *Compiled) CheckInstance(doc api.Document, old map[string]any) []api.Diagnostic {
	admitter, err := rgd.Admitter()
	if err != nil {
		return []api.Diagnostic{mistake(doc, nil, "cannot be checked: %v", err)}
	}
	var diagnostics []api.Diagnostic
	if reasons := validation.IsDNS1123Subdomain(doc.Object.GetName()); len(reasons) > 0 {
		diagnostics = append(diagnostics, mistake(doc, object.MetadataPath("name"),
			"metadata.name: must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end"))
	}
	if why := rgd.NewerFor(doc.Object); why != "" {
		pinned := mistake(doc, object.MetadataPath(), "%s", why)
		pinned.Severity = api.SeverityWarning
		diagnostics = append(diagnostics, pinned)
	}
	for _, violation := range admitter.Check(object.Authored(doc.Object), old) {
		d := mistake(doc, violation.Path, "%s", rgd.Describe(violation))
		d.Hint = violation.Hint
		diagnostics = append(diagnostics, d)
	}
	return diagnostics
}

// Describe words a violation of the generated schema, without the values of a field that feeds a Secret.
func (rgd *Compiled) Describe(v crd.Violation) string {
	hasSecrets := func(kind *kinds.Kind) bool { return kind != nil && len(kind.Sensitive) > 0 }
	if rgd.Graph == nil && slices.ContainsFunc(rgd.used, hasSecrets) || rgd.Graph != nil && slices.ContainsFunc(rgd.Graph.Kind().Sensitive, v.Path.Overlaps) {
		v = v.Redacted()
	}
	return v.String()
}

// Admitter returns the one for a kind that the input defines, by a graph or a CRD, or nil.
func (s *Set) Admitter(ctx context.Context, gvk schema.GroupVersionKind) *crd.Admitter {
	build := s.request.Input.admitters[gvk]
	if d := byKind(s.known, gvk.GroupKind()); d != nil && d.Header.GVK == gvk {
		build = s.compiler.compile(ctx, d).admitter
	}
	if build == nil {
		return nil
	}
	admitter, _ := build() // a schema that no server would take judges nothing
	return admitter
}
