package cluster

import "github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"

// An Mode is what a run is for.
type Mode int

// The errands.
const (
	// Serve reconciles instances.
	Serve Mode = iota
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
func (e Mode) Deletes() bool { return e == Delete || e == Orphan }

// NeedsGraph is false for an errand that goes by what the instances themselves record.
func (e Mode) NeedsGraph() bool { return e == Serve || e == Borrow }

// A Grant is what a pass may do. The zero value lets it only report.
type Grant struct {
	Write bool
	// PruneDraft lifts the guard on a draft.
	PruneDraft bool
	Mode       Mode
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
func (g Grant) WritesCRD() bool { return g.Write && g.Mode == Serve }

// Grant returns what may be done for a graph's instances.
func (s *Snapshot) Grant(rgd *definition.Compiled) Grant {
	grant := s.Allowed
	switch {
	case !s.KroServes:
	case grant.Mode.Deletes():
		grant.KroTearsDown = rgd.Definition.KroTearsDown()
	case rgd.Definition.InCluster():
		grant.Write = false
	}
	return grant
}
