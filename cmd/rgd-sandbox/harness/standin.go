package harness

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/workqueue"
)

// StandInHost is [Peer.Host] with only the Lease: each sandbox starts its own [Peer.StandIn].
func StandInHost(t testing.TB) *Cluster {
	c := PrivateCluster(t).WithRGDAPI(t)
	t.Cleanup(c.Sandbox(t).RenewKroLease())
	return c
}

// A standIn plays kro's side of a loan: what wakes it, how it acknowledges a suspension, and what its
// teardown finds. It makes one pass at a time. One that converges is a run of the plugin.
type standIn struct {
	peer      Peer
	kro       *Sandbox
	graph     string
	instances dynamic.ResourceInterface
	children  []dynamic.ResourceInterface
	queue     workqueue.TypedInterface[wake]
	// made holds what the last pass left of an instance's children, for a teardown by name.
	made map[string][]func(context.Context) error
}

// A wake is a reason to look at an instance.
type wake struct {
	instance string
	// bySuspension is set if nothing else has happened to it.
	bySuspension bool
}

// StandIn serves a stored graph's instances in the sandbox's namespace until the test ends. The kinds are
// as [Sandbox.Ref] reads them.
func (p Peer) StandIn(s *Sandbox, graph, kind string, childKinds ...string) {
	s.T.Helper()
	k := &standIn{
		peer: p, kro: s.Plain().As(KroUser, "system:masters"), graph: s.Expand(graph),
		queue: workqueue.NewTyped[wake](), made: map[string][]func(context.Context) error{},
	}
	k.kro.Exits(0, k.command(k.graph)...) // for the CRD
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s.T.Cleanup(func() { stop(); k.queue.ShutDown(); running.Wait() })
	follow := func(kind string, handle func(*Object)) dynamic.ResourceInterface {
		client := s.Cluster.ClientFor(s.T, s.Ref(kind))
		w, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		Check(s.T, err)
		running.Go(func() {
			for event := range w.ResultChan() {
				if event.Type != watch.Error {
					handle(event.Object.(*Object))
				}
			}
		})
		return client
	}

	last := map[types.UID]*Object{}
	k.instances = follow(kind, func(is *Object) {
		was := last[is.GetUID()]
		last[is.GetUID()] = is
		if edited := was == nil || was.GetGeneration() != is.GetGeneration(); edited || isSuspended(was) != isSuspended(is) {
			k.queue.Add(wake{instance: is.GetName(), bySuspension: !edited && isSuspended(is)})
		}
	})
	for _, kind := range childKinds {
		k.children = append(k.children, follow(kind, func(child *Object) { k.queue.Add(wake{instance: child.GetLabels()[instanceLabel]}) }))
	}
	follow("ResourceGraphDefinition", func(rgd *Object) {
		if list, err := k.instances.List(ctx, metav1.ListOptions{}); err == nil && rgd.GetName() == k.graph {
			for _, instance := range list.Items {
				k.queue.Add(wake{instance: instance.GetName()})
			}
		}
	})
	running.Go(func() { k.work(ctx) })
}

// AcknowledgeSuspensions is the least that a borrower needs from kro. Unlike [Peer.StandIn], it is quick for any number of instances.
func (p Peer) AcknowledgeSuspensions(s *Sandbox, kind string) {
	s.T.Helper()
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s.T.Cleanup(func() { stop(); running.Wait() })
	k := &standIn{peer: p, instances: s.Cluster.ClientFor(s.T, s.Ref(kind))}
	w, err := k.instances.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	Check(s.T, err)
	running.Go(func() {
		wasSuspended := map[types.UID]bool{}
		for event := range w.ResultChan() {
			if instance, ok := event.Object.(*Object); ok {
				if isSuspended(instance) && !wasSuspended[instance.GetUID()] {
					_ = k.acknowledge(ctx, instance) // a borrower that gets no acknowledgement goes on after a while
				}
				wasSuspended[instance.GetUID()] = isSuspended(instance)
			}
		}
	})
}

const instanceLabel = "kro.run/instance-name"

func isSuspended(instance *Object) bool {
	return instance.GetAnnotations()["kro.run/reconcile"] == "suspended"
}

func (k *standIn) command(target string) []string {
	return []string{"reconcile", target, "--once", "--force", "--kro-version", k.peer.Version}
}

func (k *standIn) work(ctx context.Context) {
	// acknowledged holds the generation at which it has let go of an instance, whose children it then ignores.
	acknowledged := map[string]int64{}
	for {
		w, done := k.queue.Get()
		k.queue.Done(w)
		if done || ctx.Err() != nil {
			return
		} else if w.instance == "" {
			continue
		}
		instance, err := k.instances.Get(ctx, w.instance, metav1.GetOptions{})
		switch {
		case err != nil:
		case instance.GetDeletionTimestamp() != nil && !k.peer.Stamps:
			err = k.tearDownByName(ctx, instance)
		case instance.GetDeletionTimestamp() != nil || !isSuspended(instance):
			delete(acknowledged, w.instance)
			err = k.pass(ctx, instance)
		case acknowledged[w.instance] != instance.GetGeneration() && (k.peer.Stamps || !w.bySuspension):
			acknowledged[w.instance] = instance.GetGeneration()
			err = k.acknowledge(ctx, instance)
		}
		if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			k.kro.T.Errorf("kro's stand-in, for %s: %v", w.instance, err)
		}
	}
}

func (k *standIn) pass(ctx context.Context, instance *Object) error {
	// An instance may wait, or be gone by now.
	if output, err := k.kro.Command(k.command(k.graph + "/" + instance.GetName())...).CombinedOutput(); err != nil {
		k.kro.T.Logf("kro's stand-in: %v\n%s", err, output)
	}
	k.made[instance.GetName()] = nil
	for _, client := range k.children {
		list, err := client.List(ctx, metav1.ListOptions{LabelSelector: instanceLabel + "=" + instance.GetName()})
		if err != nil {
			return err
		}
		for _, child := range list.Items {
			k.made[instance.GetName()] = append(k.made[instance.GetName()], func(ctx context.Context) error {
				return client.Delete(ctx, child.GetName(), metav1.DeleteOptions{})
			})
		}
	}
	return nil
}

func (k *standIn) tearDownByName(ctx context.Context, instance *Object) error {
	for _, remove := range slices.Backward(k.made[instance.GetName()]) {
		if err := remove(ctx); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	_, err := k.instances.Patch(ctx, instance.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{FieldManager: KroUser})
	return err
}

func (k *standIn) acknowledge(ctx context.Context, instance *Object) error {
	why := `"reason":"NotReady","message":"awaiting resource readiness: <nil>"`
	if k.peer.Stamps {
		why = `"reason":"ReconciliationSuspended","message":"suspended"`
	}
	patch := fmt.Appendf(nil, `{"status":{"state":"ACTIVE","conditions":[{"type":"ResourcesReady",%s,%[2]s},{"type":"Ready",%[1]s,%[2]s}]}}`,
		why, fmt.Sprintf(`"status":"False","lastTransitionTime":"2000-01-01T00:00:00Z","observedGeneration":%d`, instance.GetGeneration()))
	_, err := k.instances.Patch(ctx, instance.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: KroUser}, "status")
	return err
}
