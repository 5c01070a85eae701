// Package loan reports who controls an instance: kro, someone who has suspended it, or a user who has borrowed it from kro.
package loan

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
	return loan, loan.WasSuspended || len(by) == 0 || slices.ContainsFunc(by, applyset.IsLoanManager)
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

// StaysSuspended reports whether an instance's suspension outlasts its loan: it was there before, or someone has applied it since.
func StaysSuspended(instance *unstructured.Unstructured) bool {
	record, _ := applyset.ReadLoan(instance)
	var lastApplied unstructured.Unstructured
	text, _ := applyset.Annotation(instance, corev1.LastAppliedConfigAnnotation)
	isDeclared := json.Unmarshal([]byte(text), &lastApplied.Object) == nil && applyset.Suspended(&lastApplied)
	return record.WasSuspended || isDeclared || slices.ContainsFunc(suspenders(instance), func(manager string) bool { return !applyset.IsLoanManager(manager) })
}

// EndingPatch returns the merge patch that removes a loan's record and, unless that is someone else's, the suspension.
func EndingPatch(instance *unstructured.Unstructured) map[string]any {
	patch := loanPath.With(nil, nil)
	if _, inForce := InForce(instance); inForce && !StaysSuspended(instance) {
		return suspensionPath.With(patch, nil)
	}
	// If we went on owning the suspension, it would stay when its other owner drops it.
	managedFields := object.MetadataPath("managedFields")
	stored, _ := managedFields.Get(instance.Object)
	entries, _ := stored.([]any)
	return managedFields.With(patch, slices.DeleteFunc(slices.Clone(entries), func(entry any) bool {
		fields, _ := entry.(map[string]any)
		manager, _ := fields["manager"].(string)
		return applyset.IsLoanManager(manager)
	}))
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
	return object.HasCondition(instance, func(c object.Condition) bool {
		return c.Type == "ResourcesReady" && (c.Reason == "ReconciliationSuspended" || strings.HasSuffix(c.Message, "awaiting resource readiness: <nil>"))
	})
}
