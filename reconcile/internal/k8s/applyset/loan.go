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

// A Loan records that an instance is suspended for kro so that we can serve it.
type Loan struct {
	By    string    `json:"by"`
	Since time.Time `json:"since"`
	// Run tells the process that serves it from others of the same user.
	Run string `json:"run"`
	// WasSuspended says that the suspension is somebody else's, and outlasts the loan.
	WasSuspended bool `json:"wasSuspended,omitempty"`
}

// ReadLoan returns what an instance's annotation says. Someone may have ended the suspension since.
func ReadLoan(instance *unstructured.Unstructured) (loan Loan, found bool) {
	text, found := Annotation(instance, AnnotationLoan)
	return loan, found && json.Unmarshal([]byte(text), &loan) == nil && loan.By != ""
}

// Annotation returns the value of [AnnotationLoan].
func (l Loan) Annotation() string {
	data, _ := json.Marshal(l) // it holds nothing that could fail
	return string(data)
}
