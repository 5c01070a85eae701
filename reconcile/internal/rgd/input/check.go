package input

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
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
			diagnostics = append(diagnostics, s.compiler.Compile(ctx, d).Diagnostics()...)
		}
	}
	diagnostics = slices.Concat(diagnostics, s.diagnostics, s.instanceDiagnostics(ctx), s.strayDiagnostics())
	api.SortByPosition(diagnostics)
	return diagnostics
}

// DocumentDiagnostics returns the mistakes that keep a document from being used at all, such as an RGD without a kind.
func (s *Set) DocumentDiagnostics() []api.Diagnostic { return s.diagnostics }

// Objections returns the diagnostics of the chosen definitions that apply to only some versions of kro.
func (s *Set) Objections(ctx context.Context) (warnings []api.Diagnostic) {
	for _, d := range s.Selection.Graphs {
		warnings = append(warnings, s.compiler.Compile(ctx, d).VersionDiagnostics()...)
	}
	return warnings
}

// Check returns an error if a command cannot start: the errors in the documents, or else Unselected. If the documents have no
// errors, it also returns a warning for each document that is ignored.
func (s *Set) Check(ctx context.Context) (ignored []api.Diagnostic, err error) {
	if err := api.Invalid(s.Diagnostics(ctx)); err != nil {
		return nil, err
	}
	return s.strayDiagnostics(), s.Unselected
}

// CheckReload returns an error if a running command cannot switch to this input. An invalid definition is no such error, because it
// affects only its own graph. Invalid instances count only if usesInstances is set.
func (s *Set) CheckReload(ctx context.Context, usesInstances bool) error {
	if !usesInstances {
		return api.Invalid(s.diagnostics)
	}
	return api.Invalid(slices.Concat(s.diagnostics, s.instanceDiagnostics(ctx)))
}

func (s *Set) instanceDiagnostics(ctx context.Context) (diagnostics []api.Diagnostic) {
	for _, key := range object.SortedKeys(s.Selection.Documents) {
		if rgd := s.compiler.Compile(ctx, definition.ByKind(s.Selection.Graphs, key.Kind)); rgd.KnowsInstances() && (s.request.Existing == nil || !s.request.Existing(key)) {
			diagnostics = append(diagnostics, rgd.CheckInstance(s.Selection.Documents[key], nil)...)
		}
	}
	return diagnostics
}

// Admitter returns the admitter for a kind that a known RGD or a CRD in the input defines, or nil.
func (s *Set) Admitter(ctx context.Context, gvk schema.GroupVersionKind) *crd.Admitter {
	build := s.request.Input.admitters[gvk]
	if d := definition.ByKind(s.known, gvk.GroupKind()); d != nil && d.Header.GVK == gvk {
		if build = nil; s.compiler.Compile(ctx, d).KnowsInstances() {
			build = s.compiler.Compile(ctx, d).Admitter
		}
	}
	if build == nil {
		return nil
	}
	admitter, _ := build() // nil if the API server would reject the schema
	return admitter
}

// LongNames reports the names in the documents that are too long for the labels that kro puts them in. They do not stop a graph from
// compiling, because kro only finds out when the API server rejects an object.
func (s *Set) LongNames() (diagnostics []api.Diagnostic) {
	versions := dialect.All
	if requested, _ := dialect.Named(s.request.Options.KroVersion); requested != nil {
		versions = []*dialect.Dialect{requested}
	}
	failing := slices.DeleteFunc(slices.Clone(versions), func(d *dialect.Dialect) bool { return d.ShortensLabels })
	check := func(doc api.Document, at field.Path, node, what, labelled string, by []*dialect.Dialect) {
		value, _ := at.Get(doc.Object.Object)
		if name, _ := value.(string); len(name) > content.LabelValueMaxLength && len(by) > 0 {
			d := definition.Mistake(doc, at, "%s has %d characters, but a label value can have at most %d: kro %s puts it in a label on %s",
				what, len(name), content.LabelValueMaxLength, strings.Join(dialect.Names(by...), " and "), labelled)
			d.Node = node
			if len(by) < len(versions) {
				d.Severity = api.SeverityWarning
			}
			diagnostics = append(diagnostics, d)
		}
	}
	for _, d := range s.Selection.Graphs {
		check(d.Document, object.MetadataPath("name"), "", "the RGD's name", "its CRD", versions)
		check(d.Document, field.Keys("spec", "schema", "group"), "schema", "the group", "each child", failing)
		for i, at := range graph.TemplatePaths(d.Document.Object.Object) {
			check(d.Document, at.Key("id"), fmt.Sprintf("resources[%d]", i), "the id", "its children", failing)
		}
	}
	for _, key := range object.SortedKeys(s.Selection.Documents) {
		check(s.Selection.Documents[key], object.MetadataPath("name"), key.Kind.Kind, "the name", "each child", failing)
	}
	return diagnostics
}
