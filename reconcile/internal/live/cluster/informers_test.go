//go:build !noserver

package cluster_test

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// readerGraph copies the text of the Widget that has the instance's name.
var readerGraph = harness.Graph("Note", harness.Source, harness.PageSaying("${source.spec.text}"))

func TestAReferenceIsWatchedOnlyWhileItIsRead(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Apply(harness.CustomKind("Widget") + harness.Instance("Widget", "a") + harness.Instance("Widget", "b"))
	s.Write("app.yaml", readerGraph+harness.Instance("Note", "a")+harness.Instance("Note", "b"))
	p := s.Start("reconcile", "-f", "app.yaml", "-o", "json")
	p.AwaitEvent(api.EventReady, `/a"`)
	p.AwaitEvent(api.EventReady, `/b"`)

	s.Patch("Widget/a", `spec: {text: changed}`)
	p.AwaitEvent(api.EventRequeue, `/a"`, "ReferenceChanged")
	s.AwaitField("ConfigMap/a-page", ".data.text", "changed")

	s.Delete("Note/a")
	p.AwaitEvent(api.EventUnwatch, `"resource":"widgets\.`, `name a"`)
	s.AwaitOpenWatches("widgets", 1)
	p.Interrupt().NeverPrinted(`"Requeue".*/b"`)
}

func TestAThousandWaitingInstancesShareAFewWatches(t *testing.T) {
	t.Parallel()
	const instances, fewWatches = 1000, 20
	s := harness.NewSandbox(t)
	s.Apply(harness.CustomKind("Widget"))
	s.Write("graph.yaml", readerGraph)
	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml")
	s.CreateInstances("Note", "n", instances)

	p := s.Start("watch", "-f", "graph.yaml", "-o", "json")
	for range instances {
		p.AwaitLine(`"type":"Wait".*not found`)
	}
	open := s.OpenWatches("widgets")
	t.Logf("%d instances wait on %d watches", instances, open)
	if open == 0 || open > fewWatches {
		t.Errorf("want 1 to %d watches", fewWatches)
	}

	s.Apply(harness.Instance("Widget", "n777"))
	p.AwaitEvent(api.EventCreate, "n777-page")
	if woken := harness.OfType(p.Interrupt().Events(), api.EventRequeue); len(woken) != 1 || !strings.HasSuffix(woken[0].Instance, "/n777") {
		t.Errorf("want only n777 woken, got %v", woken)
	}
}

func TestThePeriodicPolicyNeedsNoWatchOnChildren(t *testing.T) {
	t.Parallel()
	admin := harness.NewSandbox(t)
	admin.Write("app.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	admin.Exits(0, "reconcile", "--once", "-f", "app.yaml")
	s := admin.NewUser(`
- {apiGroups: [$NS.example.com], resources: [notes, notes/status], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, patch, delete]}`)

	s.Refuses("--resync above 0", "reconcile", "-f", "app.yaml", "--policy=periodic", "--resync=0")
	p := s.Start("reconcile", "-f", "app.yaml", "--policy=periodic", "--resync=300ms", "-o", "json")
	p.AwaitEvent(api.EventRequeue, "Resync")
	s.Repairs(p, "a-page")
	s.Delete("ConfigMap/a-page")
	s.AwaitField("ConfigMap/a-page", ".data.text", "a")
	s.Delete("Note/a")
	s.AwaitGone("Note/a")
	s.WantObjects("ConfigMap")
	p.Interrupt().NeverPrinted(`"type":"Error"|"resource":"configmaps"`)
	for _, request := range s.Requests() {
		if request.Verb == "watch" && request.Resource == "configmaps" {
			t.Errorf("sent %v", request)
		}
	}
}

// No wait could rule out a long default interval: the tests of package plugin do that.
func TestAReactiveRunResyncsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("app.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	quiet := s.Start("reconcile", "-f", "app.yaml", "-o", "json")
	quiet.AwaitEvent(api.EventReady)

	// The other run's resyncs are the clock by which the first stays quiet.
	other := s.As(harness.UniqueName("user"), "system:masters")
	other.WantNoWriteDuring(func() {
		p := other.Start("reconcile", "-f", "app.yaml", "--resync=200ms", "-o", "json")
		p.AwaitEvent(api.EventRequeue, "Resync")
		sent := s.RequestsDuring(func() {
			for range 3 {
				p.AwaitEvent(api.EventRequeue, "Resync")
			}
		})
		for _, request := range sent {
			if request.Verb != "watch" { // the server ends the first watch of a new kind early
				t.Errorf("a converged run sent %v", request)
			}
		}
		p.Interrupt()
	})
	quiet.Interrupt().NeverPrinted(`"Requeue"`)
}
