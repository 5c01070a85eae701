package supervise

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
)

// checkPeer refuses to start beside a live kro, and stands down for one that comes later.
func (s *Supervisor) checkPeer(ctx context.Context, next *cluster.Snapshot, said *rows) error {
	if !s.config.Apply || s.config.Force {
		next.KroMayServe = slices.ContainsFunc(next.Selection.Graphs, func(d *definition.Definition) bool { return d.InCluster() || d.StoredUnknown })
		return nil
	}
	const cannotTell = "cannot tell whether a kro controller also serves this graph: %s"
	session, chosen := s.config.Session, next.Selection.Graphs
	i := slices.IndexFunc(chosen, (*definition.Definition).InCluster)
	if i < 0 {
		if slices.ContainsFunc(chosen, func(d *definition.Definition) bool { return d.StoredUnknown }) {
			next.KroMayServe = true
			session.Warnf(cannotTell, "ResourceGraphDefinitions may not be read")
		}
		return nil
	}
	if s.peer == nil {
		s.peer = cluster.NewPeer(session, s.dirty)
		if s.peerDoubt = s.peer.Follow(ctx); s.peerDoubt != "" && ctx.Err() == nil {
			session.Warnf(cannotTell, s.peerDoubt)
		}
	}
	next.KroMayServe = s.peerDoubt != "" || s.peer.Alive() != nil

	stoodDown := s.current != nil && s.current.KroServes
	if stoodDown && s.peer.Alive() == nil {
		if err := s.peer.ConfirmSilence(ctx); err != nil {
			return err
		}
	}
	kro := s.peer.Alive()
	if kro == nil {
		if stoodDown {
			s.config.Stream.Emit(api.Event{Type: api.EventGraph, Reason: "Resumed", Message: "kro's Lease has lapsed; writing again"})
		}
		return ctx.Err()
	}
	name := chosen[i].OwnerName()
	refusal := fmt.Errorf("%s and serves %s: use watch or diff beside it, stop it first, or pass --force", kro, name)
	if s.current == nil {
		return refusal
	}
	next.KroServes = true
	if s.config.Once {
		next.Trouble, next.TeardownOnly = refusal, true
	}
	said.say(api.Event{Type: api.EventConflict, Graph: name, Reason: "KroAlive", Message: kro.String() + "; stopped writing until it is gone"})
	return nil
}
