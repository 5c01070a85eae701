package assess

import (
	"cmp"
	"context"
	"errors"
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

// ReasonAwaitingKro is that of a borrower's wait for kro.
const ReasonAwaitingKro = "AwaitingKro"

// errWouldBeKros keeps a borrower from adopting an object.
var errWouldBeKros = errors.New("it exists and belongs to no instance: if it were adopted, kro would delete it after the hand-back")

// LoanOn returns the loan that is in force. One ends with the suspension that it goes with, even if another follows.
func LoanOn(instance *unstructured.Unstructured) (applyset.Loan, bool) {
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

// Borrowed describes the loan on an instance in a result, or is nil.
func Borrowed(instance *unstructured.Unstructured) *api.Loan {
	if loan, found := LoanOn(instance); found {
		return &api.Loan{By: loan.By, Since: loan.Since}
	}
	return nil
}

// WhySuspended explains the phase Suspended.
func WhySuspended(instance *unstructured.Unstructured) string {
	if loan := Borrowed(instance); loan != nil {
		return loan.String()
	}
	return "suspended by the annotation " + applyset.AnnotationReconcile
}

// HeldByAnother says who, other than a user, has borrowed or suspended an instance. It is empty if nobody has.
func HeldByAnother(instance *unstructured.Unstructured, user string) string {
	switch loan := Borrowed(instance); {
	case loan != nil && loan.By != user:
		return loan.String()
	case loan == nil && applyset.Suspended(instance):
		return "suspended by " + cmp.Or(strings.Join(suspenders(instance), " and "), "someone")
	}
	return ""
}

// IsLentTo reports whether a run may serve an instance although it is suspended.
func IsLentTo(instance *unstructured.Unstructured, run string) bool {
	loan, found := LoanOn(instance)
	return found && loan.Run == run && run != ""
}

// withoutLoan returns an instance as it is when it is not borrowed. A template that
// copies its annotations must not change a child for that, let alone suspend one.
func withoutLoan(instance *unstructured.Unstructured) map[string]any {
	if _, found := applyset.Annotation(instance, applyset.AnnotationLoan); !found {
		return instance.Object
	}
	if loan, inForce := LoanOn(instance); inForce && !loan.WasSuspended {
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

// Leftovers returns the removal of those members of an instance, deleted or gone, that its
// graph does not declare. Where that cannot be told, a member stays.
func (in Instance) Leftovers(ctx context.Context) Removal {
	in.PlanDeletion = true
	a := in.Assess(ctx, View{})
	a.spares = func(m Member) bool {
		return applyset.Label(m.Live, applyset.LabelInstanceID) != string(in.Object.GetUID()) || // it is a later instance's
			in.Compiled.Graph == nil || a.speculate(ctx).MayWant(m.Node(), m.Key())
	}
	return a.Removal(ctx, Fresh)
}

// NestedBehind returns a wait for each nested instance whose status is not yet that of its present spec. A
// borrower leaves those to kro, and what reads them may change when that has caught up.
func (a *Assessment) NestedBehind() (waits Obstacles) {
	for _, node := range a.Walk.Nodes {
		if node.Node.External || a.instance.Compiled.NestedGraph(node.Node.Kind.GVK.GroupKind()) == "" {
			continue
		}
		for _, outcome := range node.Outcomes {
			if nested := object.Wrap(outcome.Observed.Object); nested.GetUID() != "" && !object.IsReconciled(nested) && !applyset.Suspended(nested) {
				waits = append(waits, Obstacle{Type: api.EventWait, Reason: ReasonAwaitingKro, Node: node.Node.ID, Object: object.Ref(nested), Message: "for kro to reconcile it"})
			}
		}
	}
	return waits
}
