package loan

import (
	"fmt"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

func TestWhoHoldsAnInstance(t *testing.T) {
	const (
		suspended = `kro.run/reconcile: suspended, `
		lent      = `kubectl-rgd/borrowed: '{"by":"dev","since":"2000-01-01T00:00:00Z","run":"r1"}', `
		forced    = `kubectl-rgd/borrowed: '{"by":"dev","since":"2000-01-01T00:00:00Z","run":"r1","wasSuspended":true}', `
		borrowed  = "borrowed by dev since 2000-01-01T00:00:00Z"
	)
	for _, c := range []struct {
		name, annotations, suspender string
		// forDev and forOps are what each of these users is told.
		forDev, forOps string
		isLent         bool
		// seen counts the annotations that a template finds.
		seen int
	}{
		{name: "nobody"},
		{"suspended", suspended, "kubectl-annotate", "suspended by kubectl-annotate", "suspended by kubectl-annotate", false, 1},
		{"borrowed", suspended + lent, applyset.LoanManager, "", borrowed, true, 0},
		{"borrowed and restored from a backup", suspended + lent, "", "", borrowed, true, 0},
		{"borrowed by force", suspended + forced, "kubectl-annotate", "", borrowed, true, 1},
		{"resumed under the borrower", lent, "", "", "", false, 0},
		{"resumed, and suspended anew", suspended + lent, "kubectl-annotate", "suspended by kubectl-annotate", "suspended by kubectl-annotate", false, 1},
		{"a record that is none", suspended + "kubectl-rgd/borrowed: mine, ", "", "suspended by someone", "suspended by someone", false, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			entries := ""
			if c.suspender != "" {
				entries = fmt.Sprintf(`{manager: %s, operation: Update, apiVersion: kro.run/v1, fieldsType: FieldsV1, fieldsV1: {"f:metadata": {"f:annotations": {"f:kro.run/reconcile": {}}}}}`, c.suspender)
			}
			instance := rgdtest.Parse(t, fmt.Sprintf("{apiVersion: kro.run/v1, kind: Shop, metadata: {name: a, annotations: {%s}, managedFields: [%s]}}", c.annotations, entries))
			if forDev, forOps := (Borrower{User: "dev"}).HeldByAnother(instance), (Borrower{User: "ops"}).HeldByAnother(instance); forDev != c.forDev || forOps != c.forOps {
				t.Errorf("got %q and %q, want %q and %q", forDev, forOps, c.forDev, c.forOps)
			}
			if IsLentTo(instance, "r1") != c.isLent || IsLentTo(instance, "r2") || IsLentTo(instance, "") {
				t.Errorf("want it lent to r1 alone: %t", c.isLent)
			}
			if seen := object.Wrap(Without(instance)).GetAnnotations(); len(seen) != c.seen {
				t.Errorf("a template sees %v", seen)
			}
		})
	}
}

func TestAPersonIsKnownAcrossLogins(t *testing.T) {
	const role = "arn:aws:sts::1:assumed-role/dev/botocore-session-"
	first := NewBorrower(role+"1700000000", "ana@laptop")
	record := applyset.Loan{By: first.User, Machine: first.Machine, Run: first.Run}
	instance := object.Wrap(object.WithAnnotations(map[string]any{}, map[string]string{
		applyset.AnnotationReconcile: applyset.Suspension, applyset.AnnotationLoan: record.Annotation(),
	}))
	for _, c := range []struct {
		user, account string
		holds         bool
	}{
		{first.User, "ana@desk", true},
		{role + "1700009999", "ana@laptop", true},
		{"", "ana@laptop", true},
		{role + "1700009999", "ben@desk", false},
		{"", "ben@desk", false},
		{"admin", "ana@laptop", false},
	} {
		if got := NewBorrower(c.user, c.account).Holds(instance); got != c.holds {
			t.Errorf("%q at %s holds the loan: got %t", c.user, c.account, got)
		}
	}
}
