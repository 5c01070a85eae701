package cluster

import "github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"

// An Errand is what a run is for.
type Errand int

// The errands.
const (
	// Serve reconciles instances.
	Serve Errand = iota
	// Borrow serves those that it has suspended for kro.
	Borrow
	// HandBack ends their loans.
	HandBack
	// Delete deletes instances and tears them down.
	Delete
	// Orphan deletes them, and releases their children.
	Orphan
)

// Deletes reports whether the errand ends its instances.
func (e Errand) Deletes() bool { return e == Delete || e == Orphan }

// NeedsGraph is false for an errand that goes by what the instances themselves record.
func (e Errand) NeedsGraph() bool { return e == Serve || e == Borrow }

// A Grant is what a pass may do. The zero value lets it only report.
type Grant struct {
	Write bool
	// PruneDraft lifts the guard on a draft.
	PruneDraft bool
	Errand     Errand
	Borrower   Borrower
	// KroTearsDown has a pass that deletes an instance leave the rest to kro.
	KroTearsDown bool
}

// A Borrower is who takes instances from kro, or hands them back.
type Borrower struct {
	User, Run string
	// Force takes those that another has borrowed or suspended.
	Force bool
}

// WritesCRD is false for a run that leaves the kind to kro.
func (g Grant) WritesCRD() bool { return g.Write && g.Errand == Serve }

// Grant returns what may be done for a graph's instances.
func (s *Snapshot) Grant(b *definition.Blueprint) Grant {
	grant := s.Allowed
	switch {
	case !s.KroServes:
	case grant.Errand.Deletes():
		grant.KroTearsDown = b.Definition.KroTearsDown()
	case b.Definition.InCluster():
		grant.Write = false
	}
	return grant
}
