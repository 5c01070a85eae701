package conformance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/kubectl-rgd/internal/harness"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

const (
	handoverGraphs = "testdata/handover.yaml"
	// handoverNamespace is fixed, as the recorded ApplySet ids are hashes of it.
	handoverNamespace = "handover"

	handoverShop  = "handover.example.com/v1alpha1 Shop/"
	handoverLease = "Lease/kube-system/controller.kro.run"
)

// handoverShops gives each instance its spec, and the state in which it settles.
var handoverShops = map[string]struct{ spec, state string }{
	"ready":   {"{}", "ACTIVE"},
	"waiting": {"{replicas: 1}", "IN_PROGRESS"},
	"failed":  {"{tills: 0}", "ERROR"},
}

// A handover is a cluster with the graphs of testdata/handover.yaml, and a real kro to run them.
type handover struct {
	*harness.Sandbox
	controller *harness.Sandbox // nil in a replay
	subject    harness.Subject
}

func TestHandOver(t *testing.T) {
	t.Parallel()
	if os.Getenv("KRO_BIN") == "" || os.Getenv("KRO_CRDS") == "" {
		if *record {
			t.Fatal("-record needs KRO_BIN and KRO_CRDS")
		}
		t.Skip("set KRO_BIN to a kro v0.9.3 controller and KRO_CRDS to the folder of its CRDs")
	}

	t.Run("from kro", func(t *testing.T) {
		t.Parallel()
		h, kro := newHandover(t)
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
		if *record {
			h.record()
		}
		h.Exits(0, "diff", "shop/ready")
		h.Exits(0, "diff", "topic")
		h.wantNoWrites(h.RequestsDuring(func() { h.Exits(1, "reconcile", "--once", "--all") }))

		h.deleteShops()
		h.Exits(0, "reconcile", "--once", "--all")
		h.awaitNothingLeft()
	})

	t.Run("to kro", func(t *testing.T) {
		t.Parallel()
		h, kro := newHandover(t)
		kro.Kill()
		h.Delete(handoverLease)
		h.createShops()
		ours := h.Start("reconcile", "--all", "-o", "json")
		h.awaitShops()
		before := h.Snapshot(h.subject)

		h.startKro()
		ours.AwaitEvent(reconcile.EventConflict, `"reason":"KroAlive"`)
		ours.Interrupt()
		h.awaitKroApplied(before.Children)
		after := h.Snapshot(h.subject)
		before.Instances, after.Instances = nil, nil // kro words their conditions anew
		if written := harness.WrittenKeys(before, after); len(written) > 0 {
			t.Errorf("kro changed %v", written)
		}
		h.awaitShops()

		h.deleteShops()
		h.awaitNothingLeft()
	})
}

func newHandover(t *testing.T) (*handover, *harness.Process) {
	s := harness.PrivateCluster(t).SandboxIn(t, handoverNamespace)
	h := &handover{Sandbox: s, controller: s.As("kro", "system:masters")}
	crds, err := filepath.Glob(filepath.Join(os.Getenv("KRO_CRDS"), "*.yaml"))
	harness.Check(t, err)
	for _, path := range crds {
		h.Apply(h.textOf(path))
	}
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

func (h *handover) startKro() *harness.Process {
	return harness.StartProcess(h.T, h.controller.Program(os.Getenv("KRO_BIN"),
		"--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--leader-elect", "--leader-election-namespace=kube-system",
		"--instance-requeue-interval=500ms", "--rgd-progress-requeue-delay=500ms"))
}

func (h *handover) createShops() {
	for name, shop := range handoverShops {
		h.Apply(fmt.Sprintf("{apiVersion: handover.example.com/v1alpha1, kind: Shop, metadata: {name: %s}, spec: %s}", name, shop.spec))
	}
}

func (h *handover) deleteShops() {
	for name := range handoverShops {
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
	for name, shop := range handoverShops {
		h.AwaitField(handoverShop+name, ".status.state", shop.state)
	}
}

// watchBesideKro requires a Drift row for each edit, however soon kro undoes it.
func (h *handover) watchBesideKro() {
	h.wantNoWrites(h.RequestsDuring(func() {
		watch := h.Start("watch", "shop/ready", "-o", "json")
		watch.AwaitEvent(reconcile.EventReady)
		for i := range 5 {
			h.Patch("ConfigMap/ready-eu", fmt.Sprintf(`{data: {share: "edit %d"}}`, i))
			watch.AwaitEvent(reconcile.EventDrift, fmt.Sprintf(`"live":"edit %d"`, i), `"manager":"`+harness.EditorManager+`"`)
			watch.AwaitEvent(reconcile.EventRepair, `"name":"ready-eu"`)
		}
		h.Delete("Service/ready")
		watch.AwaitEvent(reconcile.EventDrift, `"kind":"Service"`)
		watch.AwaitEvent(reconcile.EventRepair, `"kind":"Service"`)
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
		if left.CRDs = map[string]*harness.Object{}; len(left.All()) > 0 {
			return fmt.Errorf("still there: %v", slices.Sorted(maps.Keys(left.All())))
		}
		return nil
	})
}
