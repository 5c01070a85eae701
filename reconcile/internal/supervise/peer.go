package supervise

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/pace"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// LeaseResource is where Leases are served.
var LeaseResource = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}

const (
	kroLease     = "controller.kro.run"
	kroNamespace = "kro-system"
	// maxPeerWait is the longest that a start waits to see a Lease renewed.
	maxPeerWait = 10 * time.Second
)

// A peer follows the kro controller's Lease. kro does not release it on exit,
// so only a renewal shows that it is alive.
type peer struct {
	leases  *watch.Subscription
	sighted atomic.Pointer[sighting]
	// revived is raised when a controller shows itself after a silence.
	revived pace.Signal
}

type sighting struct {
	holder, namespace string
	renewed           time.Time
	duration          time.Duration
}

func readLease(lease *unstructured.Unstructured) sighting {
	holder, _, _ := unstructured.NestedString(lease.Object, "spec", "holderIdentity")
	seconds, _, _ := unstructured.NestedInt64(lease.Object, "spec", "leaseDurationSeconds")
	text, _, _ := unstructured.NestedString(lease.Object, "spec", "renewTime")
	renewed, _ := time.Parse(time.RFC3339Nano, text)
	return sighting{holder, lease.GetNamespace(), renewed, time.Duration(cmp.Or(seconds, 15)) * time.Second}
}

func (s *sighting) remaining() time.Duration { return s.duration - time.Since(s.renewed) }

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
	lease.renewed = time.Now()
	p.sighted.Store(&lease)
}

// follow starts to watch. Where the Lease looks fresh, it waits to see whether
// it is renewed. It returns why it cannot tell, if that is so.
func (p *peer) follow(ctx context.Context, hub *watch.Hub) (doubt string) {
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
	var err error
	for _, namespace := range []string{"", kroNamespace} {
		if p.leases != nil {
			p.leases.Close()
		}
		source := &watch.Source{Namespace: namespace, FieldSelector: "metadata.name=" + kroLease}
		p.leases = hub.Subscribe(watch.Query{Resource: LeaseResource, Namespace: namespace, Source: source}, handler)
		if err = p.leases.Wait(ctx); !apierrors.IsForbidden(err) {
			break
		}
	}
	if err != nil {
		return fault.Describe(err)
	}

	leases := p.leases.List()
	if len(leases) == 0 {
		return "no Lease " + kroLease + " was found, and kro can run without one"
	}
	var patience time.Duration
	for _, listed := range leases {
		lease := readLease(listed)
		if lease.holder == "" {
			continue
		}
		// kro renews several times in a third of the duration.
		patience = max(patience, min(lease.remaining(), lease.duration/3))
		if patience > maxPeerWait {
			p.sighted.Store(&lease)
			return ""
		}
	}
	select {
	case <-renewed:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return ""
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
		s.peer = &peer{revived: s.dirty}
		if doubt := s.peer.follow(ctx, session.Hub); doubt != "" && ctx.Err() == nil {
			session.Warnf(cannotTell, doubt)
		}
	}

	kro := s.peer.alive()
	if kro == nil {
		if s.current != nil && s.current.KroServes {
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
