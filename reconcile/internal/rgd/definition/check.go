package definition

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// Accepts reports whether an instance is valid under the generated schema. [Compiled.KnowsInstances] must be true.
func (rgd *Compiled) Accepts(doc api.Document) bool {
	return api.Invalid(rgd.CheckInstance(doc, nil)) == nil
}

// KnowsInstances reports whether instances can be validated. For an RGD from a file, they can even if a node is invalid.
func (rgd *Compiled) KnowsInstances() bool { return rgd.admitter != nil }

// CheckInstance validates an instance from the input against the generated schema. Old is the live instance, or nil.
func (rgd *Compiled) CheckInstance(doc api.Document, old map[string]any) []api.Diagnostic {
	admitter, err := rgd.Admitter()
	if err != nil {
		return []api.Diagnostic{Mistake(doc, nil, "cannot be checked: %v", err)}
	}
	var diagnostics []api.Diagnostic
	if reasons := validation.IsDNS1123Subdomain(doc.Object.GetName()); len(reasons) > 0 {
		diagnostics = append(diagnostics, Mistake(doc, object.MetadataPath("name"),
			"metadata.name: must be at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end"))
	}
	if _, err := object.PinOf(doc.Object); err != nil {
		malformed := Mistake(doc, object.MetadataPath("annotations", applyset.AnnotationRevision), "%v", err)
		if !rgd.Definition.Header.Manual { // kro may not pin revisions, and then ignores the annotation
			malformed.Severity = api.SeverityWarning
		}
		diagnostics = append(diagnostics, malformed)
	}
	for _, violation := range admitter.Check(object.Authored(doc.Object), old) {
		d := Mistake(doc, violation.Path, "%s", rgd.Describe(violation))
		d.Hint = violation.Hint
		if value, _ := violation.Path.Get(doc.Object.Object); violation.Message == "" && value == nil {
			d.Severity, d.Message = api.SeverityWarning, d.Message+crd.EmptyUnknownField
		}
		diagnostics = append(diagnostics, d)
	}
	return diagnostics
}

// Describe formats a violation of the generated schema. It omits the value if the field may feed a Secret.
func (rgd *Compiled) Describe(v crd.Violation) string {
	hasSecrets := func(kind *kinds.Kind) bool { return kind != nil && len(kind.Sensitive) > 0 }
	if rgd.Graph == nil && slices.ContainsFunc(rgd.used, hasSecrets) || rgd.Graph != nil && slices.ContainsFunc(rgd.Graph.Kind().Sensitive, v.Path.Overlaps) {
		v = v.Redacted()
	}
	return v.String()
}
