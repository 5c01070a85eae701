package definition

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// LongNames returns the names in the documents that will not fit the labels which kro puts them in.
// They keep no graph from compiling, as kro only finds out when the server refuses an object.
func (s *Set) LongNames() (diagnostics []api.Diagnostic) {
	versions := dialect.All
	if s.compiler.requestedVersion != nil {
		versions = []*dialect.Dialect{s.compiler.requestedVersion}
	}
	failing := slices.DeleteFunc(slices.Clone(versions), func(d *dialect.Dialect) bool { return d.ShortensLabels })
	check := func(doc api.Document, at field.Path, node, what, labelled string, by []*dialect.Dialect) {
		value, _ := at.Get(doc.Object.Object)
		if name, _ := value.(string); len(name) > content.LabelValueMaxLength && len(by) > 0 {
			d := mistake(doc, at, "%s has %d characters, and a label holds %d: under kro %s, it labels %s",
				what, len(name), content.LabelValueMaxLength, strings.Join(dialect.Names(by...), " and "), labelled)
			d.Node = node
			if len(by) < len(versions) {
				d.Severity = api.SeverityWarning
			}
			diagnostics = append(diagnostics, d)
		}
	}
	for _, d := range s.Selection.Graphs {
		check(d.doc, object.MetadataPath("name"), "", "the definition's name", "its CRD", versions)
		check(d.doc, field.Keys("spec", "schema", "group"), "schema", "the group", "each child", failing)
		for i, at := range graph.TemplatePaths(d.doc.Object.Object) {
			check(d.doc, at.Key("id"), fmt.Sprintf("resources[%d]", i), "the id", "its children", failing)
		}
	}
	for _, key := range object.SortedKeys(s.Selection.Documents) {
		check(s.Selection.Documents[key], object.MetadataPath("name"), key.Kind.Kind, "the name", "each child", failing)
	}
	return diagnostics
}
