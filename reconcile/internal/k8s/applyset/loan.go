package applyset

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The annotations of a borrowed instance.
const (
	AnnotationReconcile = "kro.run/reconcile"
	AnnotationLoan      = "kubectl-rgd/borrowed"

	// Suspension is the value of AnnotationReconcile that we write.
	Suspension = "suspended"
)

// LoanManager is the field manager of those annotations. Flux removes the fields of every manager whose name begins with kubectl.
const LoanManager = "rgd-borrow"

// IsLoanManager reports whether a field manager has made a loan. Loans of format 2 have another manager.
func IsLoanManager(name string) bool { return name == LoanManager || name == "kubectl-rgd-borrow" }

// LabelDraft marks a child that a draft has written during a loan. It is part of the child's apply, so any apply of the
// definition in force removes it. The child can be found by it even if its instance has lost the inventory.
const LabelDraft = "kubectl-rgd/draft"

// The values of [LabelDraft].
const (
	DraftAdded   = "added"
	DraftChanged = "changed"
)

// A Loan records that we have suspended kro's reconciliation of an instance in order to reconcile it ourselves.
type Loan struct {
	By    string    `json:"by"`
	Since time.Time `json:"since"`
	// Machine is a digest of the borrower's account and host. It tells people apart whose user names change with each login.
	Machine string `json:"machine,omitempty"`
	// Run distinguishes the borrowing process from other processes of the same user.
	Run string `json:"run"`
	// WasSuspended means that the instance was already suspended, and stays suspended when the loan ends.
	WasSuspended bool `json:"wasSuspended,omitempty"`
	// Rollout means that a rollout has borrowed the instance, so that the user's next rollout goes on with it.
	Rollout bool `json:"rollout,omitempty"`
}

// ReadLoan parses an instance's loan annotation. It does not check that the instance is still suspended.
func ReadLoan(instance *unstructured.Unstructured) (loan Loan, found bool) {
	text, found := Annotation(instance, AnnotationLoan)
	return loan, found && json.Unmarshal([]byte(text), &loan) == nil && loan.By != ""
}

// Annotation returns the value of [AnnotationLoan].
func (l Loan) Annotation() string {
	data, _ := json.Marshal(l) // a Loan always encodes
	return string(data)
}
