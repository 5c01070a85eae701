package input

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// strayDiagnostics reports the documents that are not an RGD, a CRD or an instance. It is an error if the input has nothing else.
func (s *Set) strayDiagnostics() (diagnostics []api.Diagnostic) {
	if api.Invalid(s.diagnostics) != nil { // they may be instances of a definition that could not be read
		return nil
	}
	for _, doc := range s.strays {
		isUsed := s.request.Change != nil || s.request.StandIns && s.uses(groupKindOf(doc))
		if d := s.diagnoseStray(doc); d.Severity == api.SeverityError || !isUsed && !s.isUnrelated(doc) {
			diagnostics = append(diagnostics, d)
		}
	}
	if s.Selection.choosesByDocuments() && len(s.Selection.Graphs) == 0 && api.Invalid(diagnostics) == nil && len(s.request.Options.Documents) > 0 {
		first := s.request.Options.Documents[0]
		return []api.Diagnostic{definition.Mistake(first, field.Keys("kind"),
			"nothing usable in the input: it has no ResourceGraphDefinition, and no instance of a known one (no ResourceGraphDefinition defines the kind %s)",
			groupKindOf(first))}
	}
	return diagnostics
}

// isUnrelated reports whether a document was only found in a folder, and no graph uses its kind or seems to be meant by it.
func (s *Set) isUnrelated(doc api.Document) bool {
	gk := groupKindOf(doc)
	return doc.Found && !s.uses(gk) && !slices.ContainsFunc(s.known, func(d *definition.Definition) bool {
		_, isMisspelt := suggest.Closest(gk.Group, []string{d.Header.GVK.Group})
		_, isBuiltin := kinds.Builtin(doc.Object.GroupVersionKind())
		return d.Header.GVK.Kind == gk.Kind && !isBuiltin && (isMisspelt || !strings.Contains(gk.Group, "."))
	})
}

// Unmatched returns a warning for each stand-in that the user has named, and that no node has read.
func (s *Set) Unmatched(wasRead func(object.Key) bool) (warnings []api.Diagnostic) {
	for _, doc := range s.strays {
		if !doc.Found && s.uses(groupKindOf(doc)) && !wasRead(object.KeyOf(doc.Object)) {
			d := definition.Mistake(doc, field.Keys("kind"), "ignored: %s matches no node of an instance in the input", object.Ref(doc.Object))
			d.Severity, d.Node = api.SeverityWarning, ""
			warnings = append(warnings, d)
		}
	}
	return warnings
}

// diagnoseStray explains a document whose kind no definition defines. It returns a warning if the document may just be unrelated.
func (s *Set) diagnoseStray(doc api.Document) api.Diagnostic {
	gk, at := groupKindOf(doc), field.Keys("kind")
	near, misspelt := suggest.Closest(gk.Kind, s.kindsIn(gk.Group))
	var d api.Diagnostic
	switch {
	case s.uses(gk) || gk.Group != definition.RGDKind.Group && !misspelt:
		d = definition.Mistake(doc, at, "ignored: %s is not a ResourceGraphDefinition, a CRD or an instance", object.Ref(doc.Object))
		d.Severity, d.Node = api.SeverityWarning, ""
	case gk.Group == definition.RGDKind.Group && gk.Kind == "ResourceGroup":
		return definition.Mistake(doc, at, "the kind ResourceGroup is retired: kro renamed it to ResourceGraphDefinition")
	case gk.Group == definition.RGDKind.Group && gk.Kind == "Graph":
		return definition.Mistake(doc, at, "kro's Graph kind is not supported, only ResourceGraphDefinition")
	case misspelt:
		d = definition.Mistake(doc, at, "no ResourceGraphDefinition defines the kind %s", gk)
		d.Hint = suggest.DidYouMean(near)
	default:
		d = definition.Mistake(doc, at, "no ResourceGraphDefinition defines the kind %s: add its file with -f", gk)
	}
	if i := slices.IndexFunc(s.known, func(d *definition.Definition) bool { return d.Header.GVK.Kind == gk.Kind }); i >= 0 {
		namesake := s.known[i].Header
		d.Hint = fmt.Sprintf("the RGD %s defines this kind under apiVersion: %s", namesake.Name, namesake.GVK.GroupVersion())
	}
	return d
}

// kindsIn returns the known kinds of an API group, as candidates for a spelling hint.
func (s *Set) kindsIn(group string) []string {
	var names []string
	if group == definition.RGDKind.Group {
		names = append(names, definition.RGDKind.Kind)
	}
	for _, d := range s.known {
		if d.Header.GVK.Group == group {
			names = append(names, d.Header.GVK.Kind)
		}
	}
	return names
}

// uses reports whether a definition has a node of that kind.
func (s *Set) uses(kind schema.GroupKind) bool {
	return slices.ContainsFunc(s.known, func(d *definition.Definition) bool { return d.Header.UsesKind(kind) })
}
