package main_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

const (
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
	*sandbox
	controller *sandbox
	subject    subject
}

func TestHandOver(t *testing.T) {
	t.Parallel()
	if os.Getenv("KRO_BIN") == "" || os.Getenv("KRO_CRDS") == "" {
		t.Skip("set KRO_BIN to a kro v0.9.3 controller and KRO_CRDS to the folder of its CRDs")
	}

	t.Run("from kro", func(t *testing.T) {
		t.Parallel()
		h, kro := newHandover(t)
		h.createShops()
		h.awaitShops()
		h.watchBesideKro()

		refused := h.requestsDuring(func() {
			h.exits(2, "reconcile", "--once", "--all").wantStderr(`a kro controller is running .*watch or diff.*--force`)
		})
		h.wantNoWrites(refused)
		h.exits(0, "reconcile", "--once", "--force", "shop/ready")

		h.awaitShops()
		kro.kill() // its Lease stays behind
		h.exits(0, "diff", "shop/ready")
		h.exits(0, "diff", "topic")
		h.wantNoWrites(h.requestsDuring(func() { h.exits(1, "reconcile", "--once", "--all") }))

		h.deleteShops()
		h.exits(0, "reconcile", "--once", "--all")
		h.awaitNothingLeft()
	})

	t.Run("to kro", func(t *testing.T) {
		t.Parallel()
		h, kro := newHandover(t)
		kro.kill()
		h.delete(handoverLease)
		h.createShops()
		ours := h.start("reconcile", "--all", "-o", "json")
		h.awaitShops()
		before := h.snapshot(h.subject)

		h.startKro()
		ours.awaitEvent(reconcile.EventConflict, `"reason":"KroAlive"`)
		ours.interrupt()
		h.awaitKroApplied(before.children)
		after := h.snapshot(h.subject)
		before.instances, after.instances = nil, nil // kro words their conditions anew
		if written := writtenKeys(before, after); len(written) > 0 {
			t.Errorf("kro changed %v", written)
		}
		h.awaitShops()

		h.deleteShops()
		h.awaitNothingLeft()
	})
}

func newHandover(t *testing.T) (*handover, *process) {
	s := privateCluster(t).sandbox(t)
	h := &handover{sandbox: s, controller: s.as("kro", "system:masters")}
	crds, err := filepath.Glob(filepath.Join(os.Getenv("KRO_CRDS"), "*.yaml"))
	check(t, err)
	for _, path := range crds {
		h.apply(h.textOf(path))
	}
	kro := h.startKro()
	graphs := parseObjects(t, h.textOf("testdata/handover.yaml"))
	for _, rgd := range graphs {
		h.cluster.applyObject(t, "", rgd)
		h.awaitField("ResourceGraphDefinition/"+rgd.GetName(), ".status.state", "Active")
	}
	h.subject = subject{}.with(graphs)
	return h, kro
}

func (h *handover) textOf(path string) string {
	text, err := os.ReadFile(path)
	check(h.t, err)
	return string(text)
}

func (h *handover) startKro() *process {
	return startProcess(h.t, h.controller.program(os.Getenv("KRO_BIN"),
		"--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--leader-elect", "--leader-election-namespace=kube-system",
		"--instance-requeue-interval=500ms", "--rgd-progress-requeue-delay=500ms"))
}

func (h *handover) createShops() {
	for name, shop := range handoverShops {
		h.apply(fmt.Sprintf("{apiVersion: handover.example.com/v1alpha1, kind: Shop, metadata: {name: %s}, spec: %s}", name, shop.spec))
	}
}

func (h *handover) deleteShops() {
	for name := range handoverShops {
		h.delete(handoverShop + name)
	}
}

func (h *handover) awaitShops() {
	const ready = `.status.conditions[?(@.type=="Ready")].status`
	h.awaitField("Service/ready", ".metadata.name", "ready")
	h.awaitField("Deployment/waiting", ".metadata.name", "waiting")
	for _, name := range []string{"Shop/ready", "Topic/ready"} {
		h.awaitField("handover.example.com/v1alpha1 "+name, ready, "True")
	}
	h.awaitField("handover.example.com/v1alpha1 Topic/waiting", ".status.state", "IN_PROGRESS")
	for name, shop := range handoverShops {
		h.awaitField(handoverShop+name, ".status.state", shop.state)
	}
}

// watchBesideKro requires a Drift row for each edit, however soon kro undoes it.
func (h *handover) watchBesideKro() {
	h.wantNoWrites(h.requestsDuring(func() {
		watch := h.start("watch", "shop/ready", "-o", "json")
		watch.awaitEvent(reconcile.EventReady)
		for i := range 5 {
			h.patch("ConfigMap/ready-eu", fmt.Sprintf(`{data: {share: "edit %d"}}`, i))
			watch.awaitEvent(reconcile.EventDrift, fmt.Sprintf(`"live":"edit %d"`, i), `"manager":"`+editorManager+`"`)
			watch.awaitEvent(reconcile.EventRepair, `"name":"ready-eu"`)
		}
		h.delete("Service/ready")
		watch.awaitEvent(reconcile.EventDrift, `"kind":"Service"`)
		watch.awaitEvent(reconcile.EventRepair, `"kind":"Service"`)
		watch.interrupt()
	}))
	h.awaitField(handoverShop+"ready", ".status.address", h.field("Service/ready", ".spec.clusterIP"))
}

func (h *handover) wantNoWrites(requests []cluster.Request) {
	h.t.Helper()
	for _, r := range filter(requests, cluster.Request.IsWrite) {
		h.t.Errorf("unwanted write: %s %s", r.Verb, r.URI)
	}
}

// awaitKroApplied waits until kro has applied each of the children.
func (h *handover) awaitKroApplied(children map[string]*object) {
	for key, child := range children {
		resource, err := h.cluster.discover(child.GroupVersionKind())
		check(h.t, err)
		eventually(h.t, func() error {
			if !slices.ContainsFunc(h.controller.requests(), func(r cluster.Request) bool {
				return r.Verb == "patch" && r.Done && r.Resource == resource.Name && r.Name == child.GetName()
			}) {
				return fmt.Errorf("kro has not applied %s", key)
			}
			return nil
		})
	}
}

func (h *handover) awaitNothingLeft() {
	eventually(h.t, func() error {
		left := h.snapshot(h.subject)
		if left.crds = map[string]*object{}; len(left.all()) > 0 {
			return fmt.Errorf("still there: %v", slices.Sorted(maps.Keys(left.all())))
		}
		return nil
	})
}
