// Package loan tells who holds an instance: kro, someone who has suspended it, or a user
// who has borrowed it from kro.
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

// InForce returns the loan that is in force. One ends with the suspension that it goes with, even if another follows.
func InForce(instance *unstructured.Unstructured) (applyset.Loan, bool) {
	loan, found := applyset.ReadLoan(instance)
	if !found || !applyset.Suspended(instance) {
		return applyset.Loan{}, false
	}
	by := suspenders(instance)
	return loan, loan.WasSuspended || len(by) == 0 || slices.Contains(by, applyset.LoanManager)
}

// suspenders returns the field managers of the suspension.
func suspenders(instance *unstructured.Unstructured) []string {
	applier := delta.Applier{Kind: &kinds.Kind{GVK: instance.GroupVersionKind()}}
	return applier.Declared(suspensionPath.With(nil, applyset.Suspension), instance.Object)[0].Managers
}

// Describe describes the loan on an instance in a result, or is nil.
func Describe(instance *unstructured.Unstructured) *api.Loan {
	if loan, found := InForce(instance); found {
		return &api.Loan{By: loan.By, Since: loan.Since}
	}
	return nil
}

// WhySuspended explains the phase Suspended.
func WhySuspended(instance *unstructured.Unstructured) string {
	if loan := Describe(instance); loan != nil {
		return loan.String()
	}
	return "suspended by the annotation " + applyset.AnnotationReconcile
}

// HeldByAnother says who, other than a user, has borrowed or suspended an instance. It is empty if nobody has.
func HeldByAnother(instance *unstructured.Unstructured, user string) string {
	switch loan := Describe(instance); {
	case loan != nil && loan.By != user:
		return loan.String()
	case loan == nil && applyset.Suspended(instance):
		return "suspended by " + cmp.Or(strings.Join(suspenders(instance), " and "), "someone")
	}
	return ""
}

// IsLentTo reports whether a run may serve an instance although it is suspended.
func IsLentTo(instance *unstructured.Unstructured, run string) bool {
	loan, found := InForce(instance)
	return found && loan.Run == run && run != ""
}

// Without returns an instance as it is when it is not borrowed. A template that
// copies its annotations must not change a child for that, let alone suspend one.
func Without(instance *unstructured.Unstructured) map[string]any {
	if _, found := applyset.Annotation(instance, applyset.AnnotationLoan); !found {
		return instance.Object
	}
	if loan, inForce := InForce(instance); inForce && !loan.WasSuspended {
		return suspensionPath.Without(loanPath.Without(instance.Object))
	}
	return loanPath.Without(instance.Object)
}

// ShowsSuspension reports whether the status is one that kro, of any release, writes for a suspended instance.
func ShowsSuspension(instance *unstructured.Unstructured) bool {
	return slices.ContainsFunc(object.ConditionEntries(instance.Object), func(entry map[string]any) bool {
		c := object.ReadCondition(entry)
		return c.Type == "ResourcesReady" && (c.Reason == "ReconciliationSuspended" || strings.HasSuffix(c.Message, "awaiting resource readiness: <nil>"))
	})
}
