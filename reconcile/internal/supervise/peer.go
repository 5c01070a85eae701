package supervise

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/pace"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

const (
	kroLease = "controller.kro.run"
	// A start waits between these two to see a Lease renewed. kro renews it every 2 s.
	minPeerWait, maxPeerWait = 3 * time.Second, 10 * time.Second
)

// kroNamespaces is where to look without the right to look everywhere. Amazon's managed kro uses the second.
var kroNamespaces = []string{"kro-system", metav1.NamespaceSystem}

// A peer follows the kro controller's Lease. kro does not release it on exit,
// and its clock is not ours, so only seeing a renewal shows that it is alive.
type peer struct {
	hub     *watch.Hub
	sighted atomic.Pointer[sighting]
	// revived is raised when a controller shows itself after a silence.
	revived pace.Signal
}

type sighting struct {
	holder, namespace string
	// renewed is by kro's clock, and seen by ours.
	renewed, seen time.Time
	duration      time.Duration
}

func readLease(lease *unstructured.Unstructured) sighting {
	holder, _, _ := unstructured.NestedString(lease.Object, "spec", "holderIdentity")
	seconds, _, _ := unstructured.NestedInt64(lease.Object, "spec", "leaseDurationSeconds")
	text, _, _ := unstructured.NestedString(lease.Object, "spec", "renewTime")
	renewed, _ := time.Parse(time.RFC3339Nano, text)
	return sighting{holder: holder, namespace: lease.GetNamespace(), renewed: renewed, duration: time.Duration(cmp.Or(seconds, 15)) * time.Second}
}

func (s *sighting) remaining() time.Duration { return s.duration - time.Since(s.seen) }

func (s *sighting) String() string {
	return fmt.Sprintf("a kro controller is running (%s holds the Lease %s/%s)", s.holder, s.namespace, kroLease)
}

// alive returns nil unless a controller is known to be running.
func (p *peer) alive() *sighting {
	if s := p.sighted.Load(); s != nil && s.remaining() > 0 {
		return s
	}
	return nil
}

// remaining is how long the last sighting counts. There must have been one.
func (p *peer) remaining() time.Duration { return p.sighted.Load().remaining() }

// sight notes a sign of life, by our own clock.
func (p *peer) sight(lease sighting) {
	lease.seen = time.Now()
	p.sighted.Store(&lease)
}

func (p *peer) subscribe(namespace string, listOnly bool, handler func(watch.Event)) *watch.Subscription {
	source := &watch.Source{Namespace: namespace, FieldSelector: "metadata.name=" + kroLease, ListOnly: listOnly}
	return p.hub.Subscribe(watch.Query{Resource: cluster.LeaseResource, Namespace: namespace, Source: source}, handler)
}

// confirmSilence asks the server whether the last sighting was the last renewal. The
// silence may be ours: a watch that lags, or a process that has slept.
func (p *peer) confirmSilence(ctx context.Context) error {
	last := p.sighted.Load()
	leases := p.subscribe(last.namespace, true, nil)
	defer leases.Close()
	if err := leases.Wait(ctx); err != nil {
		return err
	}
	for _, listed := range leases.List() {
		if lease := readLease(listed); lease.holder != "" && !lease.renewed.Equal(last.renewed) {
			p.sight(lease)
		}
	}
	return nil
}

// follow starts to watch. Where a Lease has a holder, it waits to see whether
// it is renewed. It returns why it cannot tell, if that is so.
func (p *peer) follow(ctx context.Context) (doubt string) {
	renewed := pace.NewSignal()
	handler := func(event watch.Event) {
		if event.Type != watch.Added && event.Type != watch.Modified {
			return
		}
		lease := readLease(event.Object)
		if lease.holder == "" || event.Old != nil && readLease(event.Old).renewed.Equal(lease.renewed) {
			return
		}
		silent := p.alive() == nil
		p.sight(lease)
		renewed.Raise()
		if silent {
			p.revived.Raise()
		}
	}
	leases, err := p.list(ctx, handler)
	switch {
	case len(leases) == 0 && err != nil:
		return fault.Describe(err)
	case len(leases) == 0:
		return "no Lease " + kroLease + " was found, and kro can run without one"
	}
	var patience time.Duration
	for _, listed := range leases {
		lease := readLease(listed)
		if lease.holder == "" {
			continue
		}
		// kro renews several times in a third of the duration. Where that is too long to wait, the clocks are all there is.
		if lease.duration/3 > maxPeerWait && time.Since(lease.renewed) < lease.duration {
			p.sight(lease)
			return ""
		}
		patience = max(patience, min(max(lease.duration/3, minPeerWait), lease.duration, maxPeerWait))
	}
	select {
	case <-renewed:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return ""
}

// list follows the Leases wherever they may be read, and returns them with the first refusal.
func (p *peer) list(ctx context.Context, handler func(watch.Event)) (leases []*unstructured.Unstructured, err error) {
	everywhere := p.subscribe("", false, handler)
	if err := everywhere.Wait(ctx); !apierrors.IsForbidden(err) {
		return everywhere.List(), err
	}
	everywhere.Close()
	for _, namespace := range kroNamespaces {
		subscription := p.subscribe(namespace, false, handler)
		err = cmp.Or(err, subscription.Wait(ctx))
		leases = append(leases, subscription.List()...)
	}
	return leases, err
}

// checkPeer refuses to start beside a live kro, and stands down for one that comes later.
func (s *Supervisor) checkPeer(ctx context.Context, next *cluster.Snapshot, said *rows) error {
	if !s.config.Apply || s.config.Force {
		return nil
	}
	const cannotTell = "cannot tell whether a kro controller also serves this graph: %s"
	session, chosen := s.config.Session, next.Selection.Graphs
	i := slices.IndexFunc(chosen, (*definition.Definition).InCluster)
	if i < 0 {
		if slices.ContainsFunc(chosen, func(d *definition.Definition) bool { return d.StoredUnknown }) {
			session.Warnf(cannotTell, "ResourceGraphDefinitions may not be read")
		}
		return nil
	}
	if s.peer == nil {
		s.peer = &peer{hub: session.Hub, revived: s.dirty}
		if doubt := s.peer.follow(ctx); doubt != "" && ctx.Err() == nil {
			session.Warnf(cannotTell, doubt)
		}
	}

	stoodDown := s.current != nil && s.current.KroServes
	if stoodDown && s.peer.alive() == nil {
		if err := s.peer.confirmSilence(ctx); err != nil {
			return err
		}
	}
	kro := s.peer.alive()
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
