package supervise

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/revision"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// allowed returns what the options allow the passes to do.
func (s *Supervisor) allowed() snapshot.Grant {
	run := s.config.Run
	return snapshot.Grant{Write: run.Apply, PruneDraft: run.Prune, TakeOwnership: run.TakeOwnership, Force: run.Force, Mode: s.config.mode(), Borrower: s.borrower}
}

// checkSelection returns an error if the selection is too broad to delete or borrow, or names a graph that kro does not serve.
func (s *Supervisor) checkSelection(selection *input.Selection) error {
	opts, m, whole := s.config.Session.Options, s.config.mode(), selection.Whole()
	if d := selection.IgnoresNamespace(); d != nil && (m.DeletesInstances || m.TakesLoans) {
		return fmt.Errorf("%s is cluster-scoped, so -n cannot narrow the selection: name the instances, or drop -n to select from all of them", d.Header.GVK.Kind)
	} else if d != nil && s.config.Run.Apply {
		s.config.Session.Warnf("%s is cluster-scoped, so -n does not narrow the selection", d.Header.GVK.Kind)
	}
	switch {
	case (m.DeletesInstances || m.TakesLoans) && opts.AllNamespaces && slices.ContainsFunc(opts.Targets, func(t api.Target) bool { return t.Instance != "" }):
		return errors.New("an instance cannot be named together with -A: give its namespace with -n")
	case m.DeletesInstances && opts.AllGraphs:
		return errors.New("cannot delete the instances of all graphs at once: name the graphs")
	case m.DeletesInstances && whole != nil && !opts.AllInstances && (!s.config.Run.Delete.CRD || len(opts.Targets) > 0 || !whole.FromFile):
		return fmt.Errorf("name the instances to delete: %s/INSTANCE, -l, instances in -f, or --all-instances", whole.Header.Name)
	case !m.TakesLoans:
		return nil
	case len(selection.Documents) > 0:
		return errors.New("--borrow does not apply instances from -f, because handing back could not undo that: give only the RGD with -f, and name the instances as GRAPH/INSTANCE or with -l")
	case whole != nil:
		return fmt.Errorf("cannot borrow a whole graph: name an instance as %s/INSTANCE, or select some with -l", whole.Header.Name)
	}
	if i := slices.IndexFunc(selection.Graphs, func(d *definition.Definition) bool { return !d.InCluster() && !d.StoredUnknown }); i >= 0 {
		return fmt.Errorf("the cluster has no ResourceGraphDefinition for %s, so there is nothing to borrow from kro: run without --borrow", selection.Graphs[i].Header.GVK.Kind)
	}
	return nil
}

// addForTeardown replaces the rollout in a mode that needs no graph. It adds the graphs for teardown only,
// so an invalid RGD is not an error.
func addForTeardown(ctx context.Context, set *input.Set, next *snapshot.Snapshot) error {
	chosen, _ := set.Compile(ctx)
	if next.Allowed.Mode.DeletesInstances {
		next.Graphs = set.Unchosen(ctx)
	}
	for _, compiled := range chosen {
		rgd, err := set.ResolveCRD(ctx, compiled)
		if err != nil {
			return err
		}
		next.Graphs[rgd.GroupKind()] = rgd.Withheld()
	}
	return nil
}

// noteInForce adds the graphs that kro runs to the snapshot. A run that borrows also reports how its own RGDs differ from them.
func noteInForce(ctx context.Context, set *input.Set, next *snapshot.Snapshot, journal *stream.Journal) {
	for kind, rgd := range next.Graphs {
		next.InForce[kind] = set.InForce(ctx, rgd)
		if next.Allowed.Mode.TakesLoans && rgd.RolledOut() && rgd.Definition.IsStored() {
			edit := revision.EditSince(rgd.Definition, next.InForce[kind].Definition)
			journal.EmitDistinct(api.Event{Type: api.EventGraph, Graph: rgd.Name(), Reason: "Compared", Message: "compared with the RGD that kro runs: " + edit})
		}
	}
}

// nestedGraphs returns the graph that serves each nested kind: the run's own, or else the one that kro runs.
func nestedGraphs(ctx context.Context, set *input.Set, next *snapshot.Snapshot) map[schema.GroupKind]*definition.Compiled {
	nested := maps.Clone(next.Graphs)
	_, all := set.Compile(ctx)
	for kind, rgd := range all {
		if !next.Serves(kind) || next.KroServes {
			nested[kind] = set.InForce(ctx, rgd)
		}
	}
	return nested
}
