package snapshot

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/mode"
)

// A Grant says what a pass is allowed to do. With the zero value, a pass only reports.
type Grant struct {
	Write bool
	// PruneDraft allows pruning even if the RGD is a draft, which is a file that differs from the cluster's RGD.
	PruneDraft bool
	Mode       mode.Mode
	Borrower   Borrower
	// KroTearsDown says that a pass deletes only the instance, and leaves its children and its finalizer to kro.
	KroTearsDown bool
}

// A Borrower is the user and the run that borrow instances from kro, or hand them back.
type Borrower struct {
	User, Run string
	// Force also takes instances that someone else has borrowed or suspended.
	Force bool
}

// Grant returns what passes may do for a graph's instances, which is less than Allowed if a running kro serves the graph.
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
