// Package snapshot holds what the supervisor publishes and the passes go by: the graphs
// of a run, and what may be done for their instances.
package snapshot

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// A Snapshot is the graphs that a run serves. It is immutable once published.
type Snapshot struct {
	Selection *input.Selection
	Graphs    map[schema.GroupKind]*definition.Compiled
	// InForce holds, for a run that borrows or deletes, the graphs that kro runs for those kinds.
	InForce   map[schema.GroupKind]*definition.Compiled
	Informers *cluster.ChildInformers
	// Allowed is what the options grant. While KroServes, it does not hold for
	// the graphs that the cluster stores.
	Allowed   Grant
	KroServes bool
	// KroMayServe is set unless it is known not to.
	KroMayServe bool
	// Unapplied holds why instances of the user's could not be applied.
	Unapplied map[object.Key]string
	// Trouble is what a run that ends now must fail with: a graph that cannot run.
	Trouble error
	// TeardownOnly ends the run once the instances that are being deleted are done.
	TeardownOnly bool
	// IsPresent reports whether the snapshot has taken account of a graph's definition
	// as that is now: the cluster's and, if asked, the file's. If not, another will follow.
	IsPresent func(ctx context.Context, rgd *definition.Compiled, files bool) (bool, error)
}

// Serves reports whether the run also serves the nested instances of a kind. Those in a
// borrowed instance stay kro's, unless they are selected too.
func (s *Snapshot) Serves(kind schema.GroupKind) bool {
	return s.Graphs[kind] != nil && !s.Allowed.Mode.HandlesLoans
}
