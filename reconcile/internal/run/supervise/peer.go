package supervise

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// ErrLookingForKro is wrapped in the error of [Supervisor.Start] if the context ended during the wait for kro to renew its Lease.
var ErrLookingForKro = errors.New("it takes up to 5s to see whether kro renews its Lease")

// checkPeer returns an error if kro is running when the run starts. If kro starts later, the snapshot stops the run's writes.
func (s *Supervisor) checkPeer(ctx context.Context, known []*definition.Definition, next *snapshot.Snapshot, journal *stream.Journal) error {
	if !s.mustCheckForKro() {
		next.KroMayServe = slices.ContainsFunc(next.Selection.Graphs, func(d *definition.Definition) bool { return d.InCluster() || d.StoredUnknown })
		return nil
	}
	const cannotTell = "cannot tell whether a kro controller also serves this graph: %s"
	session, chosen := s.config.Session, next.Selection.Graphs
	served := s.servedByKro(known, chosen)
	if served == nil {
		if slices.ContainsFunc(chosen, func(d *definition.Definition) bool { return d.StoredUnknown }) {
			next.KroMayServe = true
			session.Warnf(cannotTell, "ResourceGraphDefinitions may not be read")
		}
		return nil
	}
	if s.peer == nil {
		s.peer = cluster.NewPeer(session, s.dirty)
		switch s.peerDoubt = s.peer.Follow(ctx); {
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w", ErrLookingForKro, ctx.Err())
		case s.peerDoubt == "":
		case s.config.mode().KeepsChildren && slices.ContainsFunc(chosen, (*definition.Definition).KroTearsDown):
			return fmt.Errorf(cannotTell+"; one would take the children back, so pass --force only if none runs", s.peerDoubt)
		default:
			session.Warnf(cannotTell, s.peerDoubt)
		}
	}
	next.KroMayServe = s.peerDoubt != "" || s.peer.Alive() != nil

	paused := s.current != nil && s.current.KroServes
	if paused && s.peer.Alive() == nil {
		if err := s.peer.ConfirmSilence(ctx); err != nil {
			return err
		}
	}
	kro := s.peer.Alive()
	if kro == nil {
		if paused {
			s.config.Stream.Emit(api.Event{Type: api.EventGraph, Reason: "Resumed", Message: "kro's Lease has lapsed; writing again"})
		}
		return ctx.Err()
	}
	if s.config.mode().DeletesInstances {
		return s.leaveToKro(next, kro)
	}
	name := served.OwnerName()
	refusal := fmt.Errorf("%s and serves %s: take an instance from it with --borrow, use watch or diff beside it, stop it first, or pass --force", kro, name)
	if s.current == nil {
		return refusal
	}
	next.KroServes = true
	if s.config.Run.Once {
		next.Err, next.TeardownOnly = refusal, true
	}
	journal.EmitDistinct(api.Event{Type: api.EventConflict, Graph: name, Reason: "KroAlive", Message: kro.String() + "; stopped writing until it is gone"})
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

// leaveToKro leaves the teardown to a running kro. It returns an error if the children must be kept, because kro would delete them.
func (s *Supervisor) leaveToKro(next *snapshot.Snapshot, kro *cluster.LeaseObservation) error {
	i := slices.IndexFunc(next.Selection.Graphs, (*definition.Definition).KroTearsDown)
	if s.config.mode().KeepsChildren && i >= 0 {
		return fmt.Errorf("%s and serves %s, so it would delete the children that --cascade=orphan is to keep: stop it first", kro, next.Selection.Graphs[i].OwnerName())
	}
	next.KroServes = true
	return nil
}
