package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// This is the take-over of [TestHandOver] with a recording in kro's place.
// Its steps share a cluster, and run in order.
func TestRecordedHandOver(t *testing.T) {
	t.Parallel()
	replayed := replayHandover(t)
	run := func(name string, step func(*handover)) {
		t.Run(name, func(t *testing.T) { step(&handover{Sandbox: replayed.In(t), subject: replayed.subject}) })
	}

	run("diff finds only what kro could not do", func(h *handover) {
		h.Exits(0, "diff", "shop/ready").WantStdout(`^No changes to 1 instance `)
		h.Exits(0, "diff", "topic").WantStdout(`^No changes to 2 instances `)
		h.wantPlan("shop/waiting", "create service, held by web")
		h.wantPlan("shop/failed", "fail prices",
			"create orders, held by prices", "create login, held by prices", "create web, held by prices",
			"create service, held by prices", "create broker, held by prices")
	})

	run("reconcile writes nothing", func(h *handover) {
		h.wantNoWrites(h.RequestsDuring(h.reconcileShops))
	})

	run("an edited child is the only write", func(h *handover) {
		before := h.ownership("ConfigMap/ready-eu")
		h.Patch("ConfigMap/ready-eu", `data: {share: edited}`)
		writes := h.WritesDuring(h.reconcileShops)
		if len(writes) != 1 || writes[0].Verb != "patch" || writes[0].Resource != "configmaps" || writes[0].Name != "ready-eu" {
			h.T.Errorf("want one patch of ConfigMap/ready-eu, got %v", writes)
		}
		h.WantField("ConfigMap/ready-eu", ".data.share", "50")
		h.wantOwnership("ConfigMap/ready-eu", before)
	})

	run("an instance is repaired under kro's field managers", func(h *handover) {
		before := h.ownership(handoverShop + "ready")
		h.Patch(handoverShop+"ready", `metadata: {labels: {kro.run/owned: null, applyset.kubernetes.io/id: null}}`)
		h.reconcileShops()
		h.wantOwnership(handoverShop+"ready", before)
	})

	run("teardown leaves nothing", func(h *handover) {
		h.deleteShops()
		h.Exits(0, "reconcile", "--once", "--all")
		h.awaitNothingLeft()
	})
}

// replayHandover returns a cluster as kro left it, but for its Lease.
func replayHandover(t *testing.T) *handover {
	h := &handover{Sandbox: harness.PrivateCluster(t).WithRGDAPI(t).SandboxIn(t, handoverNamespace)}
	h.restore(harness.ParseObjects(t, h.textOf(handoverRecording)))

	graphs := harness.ParseObjects(t, h.textOf(handoverGraphs))
	for _, rgd := range graphs {
		// kro's API adds defaults.
		if !equality.Semantic.DeepDerivative(rgd.Object["spec"], h.Get(nameOf(rgd)).Object["spec"]) {
			t.Fatalf("the graph %s has changed since %s was made: record it again", rgd.GetName(), handoverRecording)
		}
	}
	h.subject = harness.Subject{}.With(graphs)
	h.awaitShops()
	return h
}

// reconcileShops requires that the run judged every instance as kro did.
func (h *handover) reconcileShops() {
	h.T.Helper()
	want := `^5 instances .*: 2 ready, 2 waiting, 1 failed `
	if h.withoutFailure {
		want = `^4 instances .*: 2 ready, 2 waiting \(`
	}
	h.Exits(1, "reconcile", "--once", "--all").WantStderr(want)
}

// wantPlan checks all that diff predicts, as "ACTION NODE[, held by NODE]".
func (h *handover) wantPlan(selection string, want ...string) {
	h.T.Helper()
	diff := h.Run("diff", "-o", "json", selection)
	plan := harness.PlanOf(diff)
	objects := plan.CRDs
	for _, instance := range plan.Instances {
		objects = append(objects, instance.Objects...)
	}
	var got []string
	for _, o := range objects {
		text := fmt.Sprintf("%s %s", o.Action, o.Node)
		if o.HeldBy != "" {
			text += ", held by " + o.HeldBy
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		h.T.Errorf("got the plan %q, want %q:\n%s", got, want, diff)
	}
}

// ownership lists who manages which fields of an object, without the times.
func (h *handover) ownership(name string) (entries []string) {
	for _, entry := range h.Get(name).GetManagedFields() {
		entry.Time = nil
		entries = append(entries, harness.JSON(entry))
	}
	slices.Sort(entries)
	return entries
}

func (h *handover) wantOwnership(name string, want []string) {
	h.T.Helper()
	if got := h.ownership(name); !slices.Equal(got, want) {
		h.T.Errorf("%s has the managedFields\n%s\nand kro left\n%s", name, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
