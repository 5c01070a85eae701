package snapshot

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/mode"
)

// A Grant is what a pass may do. The zero value lets it only report.
type Grant struct {
	Write bool
	// PruneDraft lifts the guard on a draft.
	PruneDraft bool
	Mode       mode.Mode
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
func (g Grant) WritesCRD() bool { return g.Write && g.Mode.ReplacesKro }

// Grant returns what may be done for a graph's instances.
func (s *Snapshot) Grant(rgd *definition.Compiled) Grant {
	grant := s.Allowed
	switch {
	case !s.KroServes:
	case grant.Mode.DeletesInstances:
		grant.KroTearsDown = rgd.Definition.KroTearsDown()
	case rgd.Definition.InCluster():
		grant.Write = false
	}
	return grant
}
