package assess

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/admission"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// Admit validates a child locally, for every command that does not ask an API server. It returns the result
// of applying to old, which may be nil, and the reasons why a server would reject it. schema is the CRD's
// schema for a custom kind, and may be nil. The violations never quote the value of a sensitive field.
func (c *Child) Admit(schema *crd.Admitter, applied, old map[string]any) (merged map[string]any, violations []crd.Violation) {
	return admit(c.Node(), c.Applier(), schema, applied, old)
}

// AdmitTemplate is like [Child.Admit] for a node's template, whatever values its expressions have.
func AdmitTemplate(node *graph.Node, schema *crd.Admitter, old map[string]any) []crd.Violation {
	_, violations := admit(node, ChildApplier(node.Kind), schema, node.Unrendered(), old)
	return violations
}

func admit(node *graph.Node, applier delta.Applier, schema *crd.Admitter, applied, old map[string]any) (merged map[string]any, violations []crd.Violation) {
	merged = applier.Forecast(applied, old)
	violations = admission.Check(admission.Write{Kind: node.Kind, Schema: schema, Applied: applied, Merged: merged, Old: old})
	for _, path := range applier.Nulled(applied, old) {
		violations = append(violations, crd.Violation{Path: path, Message: "cannot lose its last entry: a server-side apply turns it into null"})
	}
	sensitive := field.NewIndex(node.Sensitive)
	for i, v := range violations {
		if sensitive.Overlaps(v.Path) {
			violations[i] = v.Redacted()
		}
	}
	return merged, violations
}

// Refusal returns violations as the error that a server would answer with, or nil if there are none.
func Refusal(violations []crd.Violation) error {
	if len(violations) == 0 {
		return nil
	}
	reasons := make([]string, len(violations))
	for i, v := range violations {
		reasons[i] = v.String()
	}
	return apierrors.NewBadRequest(strings.Join(reasons, "; "))
}
