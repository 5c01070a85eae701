package applyset

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The annotations of a borrowed instance, and the field manager that writes them.
const (
	AnnotationReconcile = "kro.run/reconcile"
	AnnotationLoan      = "kubectl-rgd/borrowed"
	LoanManager         = "kubectl-rgd-borrow"

	// Suspension is the value of AnnotationReconcile that we write.
	Suspension = "suspended"
)

// A Loan records that we have suspended kro's reconciliation of an instance in order to reconcile it ourselves.
type Loan struct {
	By    string    `json:"by"`
	Since time.Time `json:"since"`
	// Run distinguishes the borrowing process from other processes of the same user.
	Run string `json:"run"`
	// WasSuspended means that the instance was already suspended, and stays suspended when the loan ends.
	WasSuspended bool `json:"wasSuspended,omitempty"`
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
