package cluster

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
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

const (
	kroLease = "controller.kro.run"
	noLease  = "no Lease " + kroLease + " was found, and kro can run without one"
	// A start waits between these two to see a Lease renewed. kro renews it every 2 s.
	minPeerWait, maxPeerWait = 3 * time.Second, 10 * time.Second
)

// kroNamespaces is where to look without the right to look everywhere. Amazon's managed kro uses the second.
var kroNamespaces = []string{"kro-system", metav1.NamespaceSystem}

// A Peer follows the kro controller's Lease. kro does not release it on exit,
// and its clock is not ours, so only seeing a renewal shows that it is alive.
type Peer struct {
	hub      *watch.Hub
	observed atomic.Pointer[LeaseObservation]
	// revived is raised when a controller shows itself after a silence.
	revived pace.Signal
}

// NewPeer sends no request.
func NewPeer(s *Session, revived pace.Signal) *Peer { return &Peer{hub: s.Hub, revived: revived} }

// A LeaseObservation is one state of the Lease.
type LeaseObservation struct {
	holder, namespace string
	// renewed is by kro's clock, and seen by ours.
	renewed, seen time.Time
	duration      time.Duration
}

func readLease(lease *unstructured.Unstructured) LeaseObservation {
	holder, _, _ := unstructured.NestedString(lease.Object, "spec", "holderIdentity")
	seconds, _, _ := unstructured.NestedInt64(lease.Object, "spec", "leaseDurationSeconds")
	text, _, _ := unstructured.NestedString(lease.Object, "spec", "renewTime")
	renewed, _ := time.Parse(time.RFC3339Nano, text)
	return LeaseObservation{holder: holder, namespace: lease.GetNamespace(), renewed: renewed, duration: time.Duration(cmp.Or(seconds, 15)) * time.Second}
}

func (s *LeaseObservation) remaining() time.Duration { return s.duration - time.Since(s.seen) }

// String says who runs.
func (s *LeaseObservation) String() string {
	return fmt.Sprintf("a kro controller is running (%s holds the Lease %s/%s)", s.holder, s.namespace, kroLease)
}

// Alive returns nil unless a controller is known to be running.
func (p *Peer) Alive() *LeaseObservation {
	if s := p.observed.Load(); s != nil && s.remaining() > 0 {
		return s
	}
	return nil
}

// Remaining is how long the last sighting counts. There must have been one.
func (p *Peer) Remaining() time.Duration { return p.observed.Load().remaining() }

// Extend lets the last sighting count from now. There must have been one.
func (p *Peer) Extend() { p.observe(*p.observed.Load()) }

// observe notes a sign of life, by our own clock.
func (p *Peer) observe(lease LeaseObservation) {
	lease.seen = time.Now()
	p.observed.Store(&lease)
}

func (p *Peer) subscribe(namespace string, listOnly bool, handler func(watch.Event)) *watch.Subscription {
	source := &watch.Source{Namespace: namespace, FieldSelector: "metadata.name=" + kroLease, ListOnly: listOnly}
	return p.hub.Subscribe(watch.Query{Resource: LeaseResource, Namespace: namespace, Source: source}, handler)
}

// Prepare starts the informer that [Peer.Follow] needs, and keeps it running until it is closed.
func (p *Peer) Prepare() *watch.Subscription { return p.subscribe("", false, nil) }

// ConfirmSilence asks the server whether the last sighting was the last renewal. The
// silence may be ours: a watch that lags, or a process that has slept.
func (p *Peer) ConfirmSilence(ctx context.Context) error {
	last := p.observed.Load()
	leases := p.subscribe(last.namespace, true, nil)
	defer leases.Close()
	if err := leases.Wait(ctx); err != nil {
		return err
	}
	for _, listed := range leases.List() {
		if lease := readLease(listed); lease.holder != "" && !lease.renewed.Equal(last.renewed) {
			p.observe(lease)
		}
	}
	return nil
}

// Follow starts to watch. Where a Lease has a holder, it waits to see whether
// it is renewed. It returns why it cannot tell, if that is so.
func (p *Peer) Follow(ctx context.Context) (doubt string) {
	renewed := pace.NewSignal()
	handler := func(event watch.Event) {
		if event.Type != watch.Added && event.Type != watch.Modified {
			return
		}
		lease := readLease(event.Object)
		if lease.holder == "" || event.Old != nil && readLease(event.Old).renewed.Equal(lease.renewed) {
			return
		}
		silent := p.Alive() == nil
		p.observe(lease)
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
		return noLease
	}
	var patience time.Duration
	for _, listed := range leases {
		lease := readLease(listed)
		if lease.holder == "" {
			continue
		}
		// kro renews several times in a third of the duration. Where that is too long to wait, the clocks are all there is.
		if lease.duration/3 > maxPeerWait && time.Since(lease.renewed) < lease.duration {
			p.observe(lease)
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
// Without a handler it only reads them.
func (p *Peer) list(ctx context.Context, handler func(watch.Event)) (leases []*unstructured.Unstructured, err error) {
	everywhere := p.subscribe("", handler == nil, handler)
	if handler == nil {
		defer everywhere.Close()
	}
	if err := everywhere.Wait(ctx); !apierrors.IsForbidden(err) {
		return everywhere.List(), err
	}
	everywhere.Close()
	for _, namespace := range kroNamespaces {
		subscription := p.subscribe(namespace, handler == nil, handler)
		err = cmp.Or(err, subscription.Wait(ctx))
		leases = append(leases, subscription.List()...)
		if handler == nil {
			subscription.Close()
		}
	}
	return leases, err
}

// maxSkew is how far apart the clocks are taken to be at most, by a command that only looks.
const maxSkew = 10 * time.Minute

// Glance says whether kro runs, for a command that only looks, and so can go by the clocks.
// It waits for a renewal only where a Lease has lapsed by less than they may differ.
func (p *Peer) Glance(ctx context.Context) api.KroHealth {
	listed, err := p.list(ctx, nil)
	switch {
	case len(listed) == 0 && err != nil:
		return api.KroHealth{State: api.LivenessUnknown, Message: fault.Describe(err)}
	case len(listed) == 0:
		return api.KroHealth{State: api.LivenessUnknown, Message: noLease}
	}
	lease := readLease(slices.MaxFunc(listed, func(a, b *unstructured.Unstructured) int { return readLease(a).renewed.Compare(readLease(b).renewed) }))
	age := max(time.Since(lease.renewed), 0)
	health := api.KroHealth{State: api.LivenessDead, Message: "Lease last renewed " + duration.HumanDuration(age) + " ago", Renewed: lease.renewed}
	switch {
	case lease.holder == "" || lease.renewed.IsZero():
		health.Message = "nobody holds its Lease"
	case age < lease.duration:
		health.State, health.Message = api.LivenessAlive, "Lease renewed "+duration.HumanDuration(age)+" ago"
	case age < maxSkew && pace.Sleep(ctx, minPeerWait):
		now, _ := p.list(ctx, nil) // a failure shows no renewal
		if slices.ContainsFunc(now, func(again *unstructured.Unstructured) bool { return readLease(again).renewed.After(lease.renewed) }) {
			health.State, health.Message = api.LivenessAlive, "Lease renewed just now, by a clock that is behind this one"
		}
	}
	return health
}
