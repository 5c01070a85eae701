package conformance

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	handoverGraphs = "testdata/handover.yaml"
	// handoverNamespace is fixed, as the recorded ApplySet ids are hashes of it.
	handoverNamespace = "handover"

	handoverShop  = "handover.example.com/v1alpha1 Shop/"
	handoverLease = "Lease/kube-system/controller.kro.run"
)

// A shop is an instance's spec, and the state in which it settles.
type shop struct{ spec, state string }

// shops leaves out the one that fails where the next kro takes part: its build
// stops at a failing node, while its release goes on, and so do we.
func (h *handover) shops() map[string]shop {
	shops := map[string]shop{"ready": {"{}", "ACTIVE"}, "waiting": {"{replicas: 1}", "IN_PROGRESS"}}
	if !h.withoutFailure {
		shops["failed"] = shop{"{tills: 0}", "ERROR"}
	}
	return shops
}

// A handover is a cluster with the graphs of testdata/handover.yaml, and a real kro to run them.
type handover struct {
	*harness.Sandbox
	kro            harness.Peer
	controller     *harness.Sandbox // nil in a replay
	subject        harness.Subject
	withoutFailure bool
}

func TestHandOver(t *testing.T) {
	t.Parallel()
	handOver(t, harness.OlderKro)
}

func TestHandOverWithKro094(t *testing.T) {
	t.Parallel()
	handOver(t, harness.Kro094)
}

func TestHandOverWithTheNextKro(t *testing.T) {
	t.Parallel()
	handOver(t, harness.NextKro)
}

func handOver(t *testing.T, p harness.Peer) {
	require(t, p)
	t.Run("from kro", func(t *testing.T) {
		t.Parallel()
		h, kro := newHandover(t, p)
		h.createShops()
		h.awaitShops()
		h.watchBesideKro()

		refused := h.RequestsDuring(func() {
			h.Exits(2, "reconcile", "--once", "--all").WantStderr(`a kro controller is running .*watch or diff.*--force`)
		})
		h.wantNoWrites(refused)
		h.Exits(0, "reconcile", "--once", "--force", "shop/ready")

		h.awaitShops()
		kro.Kill() // its Lease stays behind
		if *record && p == harness.OlderKro {
			h.record()
		}
		h.wantInSyncWith(p)

		h.deleteShops()
		h.Exits(0, "reconcile", "--once", "--all")
		h.awaitNothingLeft()
	})

	t.Run("to kro", func(t *testing.T) {
		t.Parallel()
		h, kro := newHandover(t, p)
		h.stopKro(kro)
		h.createShops()
		ours := h.Start("reconcile", "--all", "-o", "json")
		h.awaitShops()
		before := h.Snapshot(h.subject)

		h.startKro()
		ours.AwaitEvent(api.EventConflict, `"reason":"KroAlive"`)
		ours.Interrupt()
		h.awaitKroApplied(before.Children)
		h.wantOnlyNodePathGone(before, h.Snapshot(h.subject))
		h.awaitShops()
		h.Exits(0, "diff", "shop/ready")
		h.tearDownInOrder()
	})
}

func newHandover(t *testing.T, p harness.Peer) (*handover, *harness.Process) {
	s := harness.PrivateCluster(t).SandboxIn(t, handoverNamespace)
	h := &handover{Sandbox: s, kro: p, withoutFailure: p == harness.NextKro, controller: s.As("kro", "system:masters")}
	p.Install(h.Sandbox)
	kro := h.startKro()
	graphs := harness.ParseObjects(t, h.textOf(handoverGraphs))
	for _, rgd := range graphs {
		h.Cluster.ApplyObject(t, "", rgd)
		h.AwaitField("ResourceGraphDefinition/"+rgd.GetName(), ".status.state", "Active")
	}
	h.subject = harness.Subject{}.With(graphs)
	return h, kro
}

func (h *handover) textOf(path string) string {
	text, err := os.ReadFile(path)
	harness.Check(h.T, err)
	return string(text)
}

func (h *handover) createShops() {
	for name, shop := range h.shops() {
		h.Apply(fmt.Sprintf("{apiVersion: handover.example.com/v1alpha1, kind: Shop, metadata: {name: %s}, spec: %s}", name, shop.spec))
	}
}

func (h *handover) deleteShops() {
	for name := range h.shops() {
		h.Delete(handoverShop + name)
	}
}

func (h *handover) awaitShops() {
	const ready = `.status.conditions[?(@.type=="Ready")].status`
	h.AwaitField("Service/ready", ".metadata.name", "ready")
	h.AwaitField("Deployment/waiting", ".metadata.name", "waiting")
	for _, name := range []string{"Shop/ready", "Topic/ready"} {
		h.AwaitField("handover.example.com/v1alpha1 "+name, ready, "True")
	}
	h.AwaitField("handover.example.com/v1alpha1 Topic/waiting", ".status.state", "IN_PROGRESS")
	for name, shop := range h.shops() {
		h.AwaitField(handoverShop+name, ".status.state", shop.state)
	}
}

// watchBesideKro requires a Drift row for each edit, however soon kro undoes it.
func (h *handover) watchBesideKro() {
	h.wantNoWrites(h.RequestsDuring(func() {
		watch := h.Start("watch", "shop/ready", "-o", "json")
		watch.AwaitEvent(api.EventReady)
		for i := range 5 {
			h.Patch("ConfigMap/ready-eu", fmt.Sprintf(`{data: {share: "edit %d"}}`, i))
			watch.AwaitEvent(api.EventDrift, fmt.Sprintf(`"live":"edit %d"`, i), `"manager":"`+harness.EditorManager+`"`)
			watch.AwaitEvent(api.EventRepair, `"name":"ready-eu"`)
		}
		h.Delete("Service/ready")
		watch.AwaitEvent(api.EventDrift, `"kind":"Service"`)
		watch.AwaitEvent(api.EventRepair, `"kind":"Service"`)
		watch.Interrupt()
	}))
	h.AwaitField(handoverShop+"ready", ".status.address", h.Field("Service/ready", ".spec.clusterIP"))
}

func (h *handover) wantNoWrites(requests []cluster.Request) {
	h.T.Helper()
	for _, r := range harness.Filter(requests, cluster.Request.IsWrite) {
		h.T.Errorf("unwanted write: %s %s", r.Verb, r.URI)
	}
}

// awaitKroApplied waits until kro has applied each of the children.
func (h *handover) awaitKroApplied(children map[string]*harness.Object) {
	for key, child := range children {
		resource, err := h.Cluster.Discover(child.GroupVersionKind())
		harness.Check(h.T, err)
		harness.Eventually(h.T, func() error {
			if !slices.ContainsFunc(h.controller.Requests(), func(r cluster.Request) bool {
				return r.Verb == "patch" && r.Done && r.Resource == resource.Name && r.Name == child.GetName()
			}) {
				return fmt.Errorf("kro has not applied %s", key)
			}
			return nil
		})
	}
}

func (h *handover) awaitNothingLeft() {
	harness.Eventually(h.T, func() error {
		left := h.Snapshot(h.subject)
		left.CRDs = map[string]*harness.Object{}
		if len(left.All()) > 0 {
			return fmt.Errorf("still there: %v", slices.Sorted(maps.Keys(left.All())))
		}
		return nil
	})
}

// wantInSyncWith requires that we take a stopped kro's place without a write.
func (h *handover) wantInSyncWith(p harness.Peer) {
	h.T.Helper()
	for _, selection := range []string{"shop/ready", "topic"} {
		h.Exits(0, "diff", selection).WantStdout(`^No changes .* Assumed kro ` + p.Version + `\.$`)
	}
	h.wantNoWrites(h.RequestsDuring(h.reconcileShops))
}

// wantOnlyNodePathGone holds the children to what they were. The build of the next
// kro does not write that annotation, and so removes it; its release does write it.
func (h *handover) wantOnlyNodePathGone(before, after harness.Snapshot) {
	h.T.Helper()
	before.Instances, after.Instances = nil, nil // kro words their conditions anew
	for _, key := range harness.WrittenKeys(before, after) {
		was, is := before.Children[key], after.Children[key]
		if h.kro != harness.NextKro || was == nil || is == nil || was.GetUID() != is.GetUID() {
			h.T.Errorf("kro changed %s", key)
			continue
		}
		annotations := was.GetAnnotations()
		delete(annotations, nodePath)
		if paths := harness.ChangedPaths(was, is); len(paths) > 0 || !maps.Equal(annotations, is.GetAnnotations()) {
			h.T.Errorf("kro changed %s at %v, and its annotations from %v to %v", key, paths, annotations, is.GetAnnotations())
		}
	}
}

// tearDownInOrder has kro delete the Shops, while the ready one's last child lingers.
func (h *handover) tearDownInOrder() {
	h.Patch("Service/ready", `metadata: {finalizers: [example.com/hold]}`)
	h.deleteShops()
	h.AwaitGone(handoverShop + "waiting")
	h.AwaitField(handoverShop+"ready", ".status.state", "DELETING")
	h.AwaitField("Service/ready", ".metadata.deletionGracePeriodSeconds", "0")
	for _, name := range []string{"Deployment/ready", "handover.example.com/v1alpha1 Topic/ready"} {
		h.WantField(name, ".metadata.deletionTimestamp", "")
	}
	h.Patch("Service/ready", `metadata: {finalizers: null}`)
	h.awaitNothingLeft()
}
