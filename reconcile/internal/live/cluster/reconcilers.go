package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// A leader puts LeaderLabel on its Leases, and its [input.Coverage] as JSON into CoverageAnnotation.
const (
	LeaderLabel        = "kubectl-rgd/leader"
	CoverageAnnotation = "kubectl-rgd/serves"
)

// reconcilersLifetime is how long a command that goes on relies on one reading of the Leases.
const reconcilersLifetime = 10 * time.Second

// Reconcilers tells from their Leases which reconcilers are running. It reads them on first use, and is safe for concurrent use.
type Reconcilers struct {
	// Kro returns the state of the kro controller.
	Kro func() api.KroHealth
	// Replicas returns the replicas of this plugin that hold a live Lease, as far as the user may list Leases.
	Replicas func() []Replica

	// kroLease returns kro's Lease as it was first read, or why there is none.
	kroLease func() (LeaseObservation, error)
	expires  time.Time
}

// A Replica is a run of reconcile --leader-elect that is the leader.
type Replica struct {
	Name   string
	Serves input.Coverage
}

// Reconcilers returns a recent view of the running reconcilers. It sends no request.
func (s *Session) Reconcilers(ctx context.Context) *Reconcilers {
	for {
		known := s.reconcilers.Load()
		if known != nil && time.Now().Before(known.expires) {
			return known
		}
		peer := NewPeer(s, nil)
		kroLease := sync.OnceValues(func() (LeaseObservation, error) { return peer.latest(ctx) })
		s.reconcilers.CompareAndSwap(known, &Reconcilers{
			kroLease: kroLease,
			Kro:      sync.OnceValue(func() api.KroHealth { return peer.glance(ctx, kroLease) }),
			Replicas: sync.OnceValue(func() []Replica { return s.liveReplicas(ctx) }),
			expires:  time.Now().Add(reconcilersLifetime),
		})
	}
}

// VouchFor reports whether the reconciler that wrote an instance's status may still be running, so that the status is not stale.
func (r *Reconcilers) VouchFor(in assess.Instance) bool {
	mayBeKros := !assess.HasOurMessage(in.Object) && in.Compiled.Definition.MayBeKros(in.Object.GetLabels())
	return mayBeKros && r.Kro().State != api.LivenessDead || r.ReplicaServes(in.Object)
}

// KroServes reports whether an instance is kro's to reconcile, and kro is not known to be gone.
func (r *Reconcilers) KroServes(in assess.Instance) bool {
	return in.Compiled.Definition.MayBeKros(in.Object.GetLabels()) && r.Kro().State != api.LivenessDead && !r.ReplicaServes(in.Object)
}

// ReplicaServes reports whether a replica of this plugin serves an instance.
func (r *Reconcilers) ReplicaServes(instance *unstructured.Unstructured) bool {
	return slices.ContainsFunc(r.Replicas(), func(replica Replica) bool { return replica.Serves.Includes(instance) })
}

func (s *Session) liveReplicas(ctx context.Context) (replicas []Replica) {
	leases := s.listLeaderLeases(ctx)
	renewedEarlier := map[string]time.Time{}
	for _, lease := range leases {
		renewedEarlier[string(lease.GetUID())] = readLease(lease).renewed
	}
	if slices.ContainsFunc(leases, func(lease *unstructured.Unstructured) bool { return readLease(lease).mayBeSkewed() }) && pace.Sleep(ctx, minPeerWait) {
		leases = s.listLeaderLeases(ctx)
	}
	for _, listed := range leases {
		lease := readLease(listed)
		replica := Replica{Name: lease.holder}
		coverage, _ := applyset.Annotation(listed, CoverageAnnotation)
		isLive := time.Since(lease.renewed) < lease.duration || lease.renewed.After(renewedEarlier[string(listed.GetUID())])
		if lease.holder != "" && isLive && json.Unmarshal([]byte(coverage), &replica.Serves) == nil {
			replicas = append(replicas, replica)
		}
	}
	return replicas
}

// listLeaderLeases returns the Leases that may be listed. A Lease that cannot be read vouches for nothing.
func (s *Session) listLeaderLeases(ctx context.Context) []*unstructured.Unstructured {
	leases, err := s.Client.List(ctx, kube.Ref{Resource: LeaseResource}, LeaderLabel)
	if apierrors.IsForbidden(err) {
		for _, namespace := range slices.Compact(slices.Sorted(slices.Values(append([]string{s.Options.Namespace}, kroNamespaces...)))) {
			more, _ := s.Client.List(ctx, kube.Ref{Resource: LeaseResource, Namespace: namespace}, LeaderLabel)
			leases = append(leases, more...)
		}
	}
	return leases
}
