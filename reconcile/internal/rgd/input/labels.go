package input

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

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
			d := definition.Mistake(doc, at, "%s has %d characters, and a label holds %d: under kro %s, it labels %s",
				what, len(name), content.LabelValueMaxLength, strings.Join(dialect.Names(by...), " and "), labelled)
			d.Node = node
			if len(by) < len(versions) {
				d.Severity = api.SeverityWarning
			}
			diagnostics = append(diagnostics, d)
		}
	}
	for _, d := range s.Selection.Graphs {
		check(d.Document, object.MetadataPath("name"), "", "the definition's name", "its CRD", versions)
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
