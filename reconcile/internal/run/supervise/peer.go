package supervise

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// ErrLookingForKro is wrapped in the error of [Supervisor.Start] if the context ended during the wait for kro to renew its Lease.
var ErrLookingForKro = errors.New("it takes up to 5s to see whether kro renews its Lease")

// checkPeer returns an error if kro is running when the run starts. If kro starts later, the snapshot stops the run's writes.
func (s *Supervisor) checkPeer(ctx context.Context, known []*definition.Definition, compiled []*definition.Compiled, next *snapshot.Snapshot, journal *stream.Journal) error {
	if !s.mustCheckForKro() {
		next.KroMayServe = slices.ContainsFunc(next.Selection.Graphs, func(d *definition.Definition) bool { return d.InCluster() || d.StoredUnknown })
		return nil
	}
	chosen := next.Selection.Graphs
	if err := s.checkReplicas(ctx, next.Selection); err != nil {
		return err
	}
	served := s.servedByKro(known, chosen)
	if served == nil && !slices.ContainsFunc(chosen, mayBeStored) {
		return nil
	}
	if err := s.followPeer(ctx); err != nil {
		return err
	}
	if s.config.mode().KeepsChildren {
		if err := s.checkOrphaning(chosen); err != nil {
			return err
		}
	}
	kro := s.peer.Alive()
	next.KroDoubt, next.KroMayServe = s.peerDoubt, s.peerDoubt != "" || kro != nil
	if served == nil && kro != nil { // the RGD is Inactive or may not be read
		next.KroDoubt = kro.String()
	}
	if err := s.checkDrafts(ctx, next, compiled, journal); err != nil {
		return err
	}
	if next.KroDoubt != "" {
		s.config.Session.Warnf(cannotTell, next.KroDoubt)
	}
	if served == nil {
		return nil
	}
	return s.yieldToKro(ctx, served, next, journal)
}

const cannotTell = "cannot tell whether a kro controller also reconciles this RGD: %s"

// followPeer starts watching kro's Lease, unless the run does so already, and keeps peerDoubt up to date.
func (s *Supervisor) followPeer(ctx context.Context) error {
	if s.peer == nil {
		s.peer = cluster.NewPeer(s.config.Session, s.dirty)
		if s.peerDoubt = s.peer.Follow(ctx); ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ErrLookingForKro, ctx.Err())
		}
	}
	if s.peer.Alive() != nil {
		s.peerDoubt = "" // it takes a Lease after all
	}
	return nil
}

// yieldToKro limits the run for as long as a kro controller is seen to serve a graph.
func (s *Supervisor) yieldToKro(ctx context.Context, served *definition.Definition, next *snapshot.Snapshot, journal *stream.Journal) error {
	paused := s.current != nil && s.current.KroServes
	if paused && s.peer.Alive() == nil {
		if err := s.peer.ConfirmSilence(ctx); err != nil {
			return err
		}
	}
	kro := s.peer.Alive()
	if kro == nil {
		if paused {
			s.config.Stream.Emit(api.Event{Type: api.EventGraph, Reason: "Resumed", Message: "kro's Lease has expired; writing again"})
		}
		return ctx.Err()
	}
	if s.config.mode().DeletesInstances {
		next.KroServes = true
		return nil
	}
	name := served.OwnerName()
	refusal := fmt.Errorf("%s and reconciles %s: borrow an instance with --borrow, use watch or diff instead, stop kro first, or pass --force", kro, name)
	if s.current == nil {
		return refusal
	}
	next.KroServes = true
	if s.config.Run.Once {
		next.Err, next.TeardownOnly = refusal, true
	}
	journal.EmitDistinct(api.Event{Type: api.EventConflict, Graph: name, Reason: "KroAlive", Message: kro.String() + "; not writing until kro stops"})
	return nil
}

// mustCheckForKro reports whether a running kro controller changes what this run may do.
func (s *Supervisor) mustCheckForKro() bool {
	return (s.config.Run.Apply || s.config.mode().DeletesInstances) && !s.config.Run.Force && !s.config.mode().HandlesLoans
}

// servedByKro returns a graph whose instances both this run and a running kro would reconcile, or nil.
func (s *Supervisor) servedByKro(known, chosen []*definition.Definition) *definition.Definition {
	among, isServed := chosen, (*definition.Definition).IsStored
	if s.config.mode().DeletesInstances { // any known graph may be nested in a deleted instance
		among, isServed = known, (*definition.Definition).KroTearsDown
	}
	if i := slices.IndexFunc(among, isServed); i >= 0 {
		return among[i]
	}
	return nil
}

func mayBeStored(d *definition.Definition) bool { return d.IsStored() || d.StoredUnknown }

// checkOrphaning returns an error unless kro is known to be absent. Even for an Inactive RGD, kro goes on serving the last revision.
func (s *Supervisor) checkOrphaning(chosen []*definition.Definition) error {
	switch i, kro := slices.IndexFunc(chosen, mayBeStored), s.peer.Alive(); {
	case i < 0:
	case kro != nil:
		return fmt.Errorf("%s and reconciles %s, so it would delete the children despite --cascade=orphan: stop kro first", kro, chosen[i].OwnerName())
	case s.peerDoubt != "":
		return fmt.Errorf(cannotTell+"; kro would delete the children despite --cascade=orphan, so pass --force only if kro is not running", s.peerDoubt)
	}
	return nil
}

// checkReplicas returns an error if children are to be kept, and a replica of this plugin would take them back.
func (s *Supervisor) checkReplicas(ctx context.Context, selection *input.Selection) error {
	if !s.config.mode().KeepsChildren {
		return nil
	}
	for _, replica := range s.config.Session.Reconcilers(ctx).Replicas() {
		if replica.Serves.Overlaps(selection.Coverage()) {
			return fmt.Errorf("the replica %s of reconcile --leader-elect reconciles this RGD, so it would delete the children despite --cascade=orphan: stop the replica first", replica.Name)
		}
	}
	return nil
}

// checkDrafts returns an error if the run starts with a draft that kro may fight. A draft that appears later is held by its grant.
func (s *Supervisor) checkDrafts(ctx context.Context, next *snapshot.Snapshot, chosen []*definition.Compiled, journal *stream.Journal) error {
	for _, rgd := range chosen {
		if next.KroDoubt == "" || !rgd.Definition.FromFile {
			continue
		}
		switch refusal := next.RefusesDraft(rgd, s.ownerLabels(ctx, rgd, next.Selection)); {
		case refusal == nil:
		case s.current == nil:
			return refusal
		default:
			journal.EmitDistinct(api.Event{Type: api.EventConflict, Graph: rgd.Name(), Reason: "KroMayServe", Message: refusal.Error()})
		}
	}
	return nil
}

// ownerLabels returns the labels of a graph's CRD or, if that may not be read, of an instance that has an RGD's id. After a
// failed request it returns nil, and leaves the decision to the passes, which see the labels of each instance.
func (s *Supervisor) ownerLabels(ctx context.Context, rgd *definition.Compiled, selection *input.Selection) map[string]string {
	session, d := s.config.Session, rgd.Definition
	if live, _ := session.Catalog.CRD(ctx, d.CRDName()); live != nil {
		return live.Labels
	}
	for _, namespace := range selection.Namespaces(d) {
		instances := kube.Ref{Resource: d.InstanceKind().Resource(), Namespace: namespace}
		if found, _ := session.Client.Sample(ctx, instances, applyset.LabelGraphID, "", 1); len(found) > 0 {
			return found[0].GetLabels()
		}
	}
	return nil
}
