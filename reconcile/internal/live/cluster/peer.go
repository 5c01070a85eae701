package cluster

import (
	"cmp"
	"context"
	"errors"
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
	noLease  = "no Lease " + kroLease + " was found, but kro can run without a Lease"
	// At the start of a run, the wait for a renewal is between these limits. kro renews its Lease every 2 s.
	minPeerWait, maxPeerWait = 3 * time.Second, 10 * time.Second
)

// kroNamespaces is where to look for the Lease if it may not be listed cluster-wide. Amazon's managed kro uses kube-system.
var kroNamespaces = []string{"kro-system", metav1.NamespaceSystem}

// A Peer watches the kro controller's Lease. kro does not release the Lease on exit, and its clock may
// differ from ours, so only an observed renewal shows that it is running.
type Peer struct {
	hub      *watch.Hub
	observed atomic.Pointer[LeaseObservation]
	// revived is raised when a renewal is observed while no controller was known to be running.
	revived pace.Signal
}

// NewPeer returns a Peer that is not watching yet. It sends no request.
func NewPeer(s *Session, revived pace.Signal) *Peer { return &Peer{hub: s.Hub, revived: revived} }

// A LeaseObservation is one state of the Lease.
type LeaseObservation struct {
	holder, namespace string
	// renewed is the Lease's renewTime, by kro's clock. seen is when we observed the renewal, by our clock.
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

// String describes the running controller and its Lease.
func (s *LeaseObservation) String() string {
	return fmt.Sprintf("a kro controller is running (%s holds the Lease %s/%s)", s.holder, s.namespace, kroLease)
}

// Alive returns the last observed renewal if it has not expired, and otherwise nil.
func (p *Peer) Alive() *LeaseObservation {
	if s := p.observed.Load(); s != nil && s.remaining() > 0 {
		return s
	}
	return nil
}

// Remaining returns the time until the last observed renewal expires. A renewal must have been observed.
func (p *Peer) Remaining() time.Duration { return p.observed.Load().remaining() }

// Extend treats the last observed renewal as if it had been observed just now. A renewal must have been observed.
func (p *Peer) Extend() { p.observe(*p.observed.Load()) }

// observe records a renewal as seen now, by our own clock.
func (p *Peer) observe(lease LeaseObservation) {
	lease.seen = time.Now()
	p.observed.Store(&lease)
}

func (p *Peer) subscribe(namespace string, listOnly bool, handler func(watch.Event)) *watch.Subscription {
	source := &watch.Source{Namespace: namespace, FieldSelector: "metadata.name=" + kroLease, ListOnly: listOnly}
	return p.hub.Subscribe(watch.Query{Resource: LeaseResource, Namespace: namespace, Source: source}, handler)
}

// Prepare starts the informer that [Peer.Follow] needs. The informer runs at least until the subscription is closed.
func (p *Peer) Prepare() *watch.Subscription { return p.subscribe("", false, nil) }

// ConfirmSilence reads the Lease from the server, and records a renewal that the watch has missed. The
// watch may be lagging, or this process may have been suspended.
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

// Follow starts watching the Lease. If the Lease has a holder, it blocks for a while to see whether it
// is renewed. If it cannot tell whether kro is running, it returns the reason.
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
		// kro renews several times in a third of the duration. If that is too long to wait, compare renewTime with our clock instead.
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

// list returns the Leases from every namespace where they may be read, and the first error. With a handler, it keeps watching them.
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

// maxSkew is the largest difference between kro's clock and ours that [Peer.glance] allows for.
const maxSkew = 10 * time.Minute

// mayBeSkewed reports whether a held Lease has expired by our clock, but so recently that its holder's clock may just be behind.
func (s LeaseObservation) mayBeSkewed() bool {
	age := time.Since(s.renewed)
	return s.holder != "" && age >= s.duration && age < maxSkew
}

// latest returns the Lease that was renewed last, or why none was found.
func (p *Peer) latest(ctx context.Context) (LeaseObservation, error) {
	listed, err := p.list(ctx, nil)
	if len(listed) == 0 {
		return LeaseObservation{}, cmp.Or(err, errors.New(noLease))
	}
	return readLease(slices.MaxFunc(listed, func(a, b *unstructured.Unstructured) int { return readLease(a).renewed.Compare(readLease(b).renewed) })), nil
}

// glance reports whether kro is running, for a read-only command, which can afford to trust the clocks.
// It waits for a renewal only if the Lease has expired and was last renewed less than maxSkew ago.
func (p *Peer) glance(ctx context.Context, read func() (LeaseObservation, error)) api.KroHealth {
	lease, err := read()
	if err != nil {
		return api.KroHealth{State: api.LivenessUnknown, Message: fault.Describe(err)}
	}
	age := max(time.Since(lease.renewed), 0)
	health := api.KroHealth{State: api.LivenessDead, Message: "Lease last renewed " + duration.HumanDuration(age) + " ago", Renewed: lease.renewed}
	switch {
	case lease.holder == "" || lease.renewed.IsZero():
		health.Message = "nobody holds its Lease"
	case age < lease.duration:
		health.State, health.Message = api.LivenessAlive, "Lease renewed "+duration.HumanDuration(age)+" ago"
	case lease.mayBeSkewed() && pace.Sleep(ctx, minPeerWait):
		now, _ := p.list(ctx, nil) // a failure shows no renewal
		if slices.ContainsFunc(now, func(again *unstructured.Unstructured) bool { return readLease(again).renewed.After(lease.renewed) }) {
			health.State, health.Message = api.LivenessAlive, "Lease renewed just now, by a machine whose clock is behind"
		}
	}
	return health
}
