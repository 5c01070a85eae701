package snapshot

import (
	"fmt"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/mode"
)

// A Grant says what a pass is allowed to do. With the zero value, a pass only reports.
type Grant struct {
	Write bool
	// PruneDraft allows pruning even if the RGD is a draft, which is a file that differs from the revision in force.
	PruneDraft bool
	// TakeOwnership allows adopting an object that another tool manages.
	TakeOwnership bool
	// Force goes on beside another reconciler, overrules another user's loan or suspension, and makes changes that no hand-back undoes.
	Force    bool
	Mode     mode.Mode
	Borrower loan.Borrower
	// KroTearsDown says that a pass deletes only the instance, and leaves its children and its finalizer to kro.
	KroTearsDown bool
}

// DraftWarning says that a definition is a draft, or returns "" in a rollout, which says itself what it cannot try.
func (g Grant) DraftWarning(d *definition.Definition) string {
	if g.Borrower.ForRollout {
		return ""
	}
	return d.DraftWarning(g.PruneDraft)
}

// Grant returns what passes may do for a graph's instances, which is less than Allowed if a running kro serves the graph.
func (s *Snapshot) Grant(rgd *definition.Compiled) Grant {
	grant := s.Allowed
	switch {
	case s.RefusesDraft(rgd, rgd.CRDState.CRDLabels()) != nil:
		grant.Write = false
	case !s.KroServes:
	case grant.Mode.DeletesInstances:
		grant.KroTearsDown = rgd.Definition.KroTearsDown()
	case rgd.Definition.InCluster():
		grant.Write = false
	}
	return grant
}

// RefusesDraft returns an error if the graph is a draft for an object with these labels, and kro is not known to have let go of it.
func (s *Snapshot) RefusesDraft(rgd *definition.Compiled, labels map[string]string) error {
	if d := rgd.Definition; s.KroDoubt == "" || !s.Allowed.Mode.ReplacesKro || !d.IsDraft(labels) || !d.KroHasServed(labels) {
		return nil
	}
	return fmt.Errorf("%s is a draft of the RGD %s, and kro may still be reconciling its instances (%s): try the draft on one instance with --borrow, or pass --force if kro is not running",
		rgd.Definition.Provenance(), rgd.Definition.OwnerName(), s.KroDoubt)
}
