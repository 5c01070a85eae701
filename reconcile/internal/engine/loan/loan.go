// Package loan reports who controls an instance: kro, someone who has suspended it, or a user who has borrowed it from kro.
package loan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

var (
	suspensionPath = object.MetadataPath("annotations", applyset.AnnotationReconcile)
	loanPath       = object.MetadataPath("annotations", applyset.AnnotationLoan)
)

// InForce returns the instance's loan if it is still in force. A loan ends when its suspension is
// lifted, even if someone suspends the instance again.
func InForce(instance *unstructured.Unstructured) (applyset.Loan, bool) {
	loan, found := applyset.ReadLoan(instance)
	if !found || !applyset.Suspended(instance) {
		return applyset.Loan{}, false
	}
	by := suspenders(instance)
	return loan, loan.WasSuspended || len(by) == 0 || slices.Contains(by, applyset.LoanManager)
}

func suspenders(instance *unstructured.Unstructured) []string {
	applier := delta.Applier{Kind: &kinds.Kind{GVK: instance.GroupVersionKind()}}
	return applier.Declared(suspensionPath.With(nil, applyset.Suspension), instance.Object)[0].Managers
}

// Describe returns the loan that is in force in the form of the public API, or nil.
func Describe(instance *unstructured.Unstructured) *api.Loan {
	if loan, found := InForce(instance); found {
		return &api.Loan{By: loan.By, Since: loan.Since}
	}
	return nil
}

// WhySuspended describes why a suspended instance is suspended.
func WhySuspended(instance *unstructured.Unstructured) string {
	if loan := Describe(instance); loan != nil {
		return loan.String()
	}
	return "suspended by the annotation " + applyset.AnnotationReconcile
}

// HeldByAnother describes who, other than user, has borrowed or suspended an instance. It returns "" if nobody has.
func HeldByAnother(instance *unstructured.Unstructured, user string) string {
	switch loan := Describe(instance); {
	case loan != nil && loan.By != user:
		return loan.String()
	case loan == nil && applyset.Suspended(instance):
		return "suspended by " + cmp.Or(strings.Join(suspenders(instance), " and "), "someone")
	}
	return ""
}

// IsLentTo reports whether the instance is lent to a run, which may then reconcile it although it is suspended.
func IsLentTo(instance *unstructured.Unstructured, run string) bool {
	loan, found := InForce(instance)
	return found && loan.Run == run && run != ""
}

// Without returns the instance without the annotations of a loan. Otherwise a template that copies the
// instance's annotations would change a child during the loan, or even suspend a nested instance.
func Without(instance *unstructured.Unstructured) map[string]any {
	if _, found := applyset.Annotation(instance, applyset.AnnotationLoan); !found {
		return instance.Object
	}
	if loan, inForce := InForce(instance); inForce && !loan.WasSuspended {
		return suspensionPath.Without(loanPath.Without(instance.Object))
	}
	return loanPath.Without(instance.Object)
}

// ShowsSuspension reports whether the status is what some version of kro writes for a suspended instance.
func ShowsSuspension(instance *unstructured.Unstructured) bool {
	return slices.ContainsFunc(object.ConditionEntries(instance.Object), func(entry map[string]any) bool {
		c := object.ReadCondition(entry)
		return c.Type == "ResourcesReady" && (c.Reason == "ReconciliationSuspended" || strings.HasSuffix(c.Message, "awaiting resource readiness: <nil>"))
	})
}
