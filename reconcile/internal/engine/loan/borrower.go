package loan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
)

// A Borrower is the person and the run that borrow instances from kro, or hand them back.
type Borrower struct {
	// User is the name that the API server gives the person or, if it does not tell, their account on their machine.
	User         string
	Machine, Run string
	// ForRollout is set if the run is part of a rollout.
	ForRollout bool
	// isUnnamed is set if the API server has not told the name.
	isUnnamed bool
}

// NewBorrower returns the borrower for a new run. The account is as in ana@laptop, and user is empty if the server does not tell it.
func NewBorrower(user, account string) Borrower {
	sum := sha256.Sum256([]byte(account))
	b := Borrower{User: user, Machine: fmt.Sprintf("%x", sum[:6]), Run: utilrand.String(8)}
	if user == "" {
		b.User, b.isUnnamed = account, true
	}
	return b
}

// loginTime matches the time that AWS clients put at the end of the session name of an assumed role, and so of its user name on EKS.
var loginTime = regexp.MustCompile(`\d{9,}$`)

// Holds reports whether the instance is lent to this person, by any of their runs.
func (b Borrower) Holds(instance *unstructured.Unstructured) bool {
	record, inForce := InForce(instance)
	switch {
	case !inForce:
		return false
	case record.By == b.User:
		return true
	}
	// Everyone who assumes a role has the same name but for the time, so only the machine tells them apart.
	isSameRole := loginTime.ReplaceAllString(record.By, "") == loginTime.ReplaceAllString(b.User, "")
	return record.Machine == b.Machine && (isSameRole || b.isUnnamed)
}

// HeldByAnother describes who, other than the borrower, has borrowed or suspended an instance. It returns "" if nobody has.
func (b Borrower) HeldByAnother(instance *unstructured.Unstructured) string {
	switch _, isLent := InForce(instance); {
	case isLent && !b.Holds(instance):
		return Describe(instance).String()
	case !isLent && applyset.Suspended(instance):
		return "suspended by " + cmp.Or(strings.Join(suspenders(instance), " and "), "someone")
	}
	return ""
}
