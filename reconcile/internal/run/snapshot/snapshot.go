// Package snapshot holds what the supervisor publishes and the passes read: the graphs of a run, and what may be done with them.
package snapshot

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// A Snapshot is the graphs that a run serves. It is immutable once published.
type Snapshot struct {
	Selection *input.Selection
	Graphs    map[schema.GroupKind]*definition.Compiled
	// InForce holds the graphs that kro runs for the same kinds. It is filled only for a run that does not replace kro.
	InForce   map[schema.GroupKind]*definition.Compiled
	Informers *cluster.ChildInformers
	// Allowed is what the options allow. KroServes is set while a kro controller is running, which limits that: see [Snapshot.Grant].
	Allowed   Grant
	KroServes bool
	// KroMayServe is set unless it is known that no kro controller serves the graphs.
	KroMayServe bool
	// KroDoubt, if set, says why kro is not known to be absent although KroServes is not set. It is empty in a run that need not know.
	KroDoubt string
	// Nested holds the graphs that serve the instances nested in the run's instances, as far as they are known.
	Nested map[schema.GroupKind]*definition.Compiled
	// Created is shared by all snapshots of a run.
	Created *Created
	// Unapplied holds the error message for each instance in the user's files that could not be applied.
	Unapplied map[object.Key]string
	// Err says why a graph cannot run. A run that ends by itself with this snapshot returns it.
	Err error
	// TeardownOnly ends the run as soon as the instances that are being deleted have been torn down.
	TeardownOnly bool
	// IsCurrent reports whether the snapshot was built from the current version of a graph's RGD in the
	// cluster and, if files is set, in the user's files. If it returns false, another snapshot will follow.
	IsCurrent func(ctx context.Context, rgd *definition.Compiled, files bool) (bool, error)
}

// Serves reports whether the run also reconciles nested instances of a kind. Instances nested in a
// borrowed instance are left to kro, unless they are selected too.
func (s *Snapshot) Serves(kind schema.GroupKind) bool {
	return s.Graphs[kind] != nil && !s.Allowed.Mode.HandlesLoans
}

// Created records which instances from the user's files, and which graphs' CRDs, did not exist before the run.
type Created struct {
	Instances once.Set[object.Key]
	CRDs      once.Set[schema.GroupKind]
}
