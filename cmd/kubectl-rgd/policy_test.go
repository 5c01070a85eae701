package main_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// readerGraph copies the text of the Widget that has the instance's name.
var readerGraph = defineKind("Note",
	`{id: source, externalRef: {apiVersion: $NS.example.com/v1alpha1, kind: Widget, metadata: {name: "${schema.metadata.name}"}}}`,
	pageSaying("${source.spec.text}"))

func TestAReferenceIsWatchedOnlyWhileItIsRead(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.apply(customKind("Widget") + textInstance("Widget", "a") + textInstance("Widget", "b"))
	s.write("app.yaml", readerGraph+textInstance("Note", "a")+textInstance("Note", "b"))
	p := s.start("reconcile", "-f", "app.yaml", "-o", "json")
	p.awaitEvent(reconcile.EventReady, `/a"`)
	p.awaitEvent(reconcile.EventReady, `/b"`)

	s.patch("Widget/a", `spec: {text: changed}`)
	p.awaitEvent(reconcile.EventRequeue, `/a"`, "ReferenceChanged")
	s.awaitField("ConfigMap/a-page", ".data.text", "changed")

	s.delete("Note/a")
	p.awaitEvent(reconcile.EventUnwatch, `"resource":"widgets\.`, `name a"`)
	s.awaitOpenWatches("widgets", 1)
	p.interrupt().neverPrinted(`"Requeue".*/b"`)
}

func TestAThousandWaitingInstancesShareAFewWatches(t *testing.T) {
	t.Parallel()
	const instances, fewWatches = 1000, 20
	s := newSandbox(t)
	s.apply(customKind("Widget"))
	s.write("graph.yaml", readerGraph)
	s.exits(0, "reconcile", "--once", "-f", "graph.yaml")
	notes := s.cluster.clientFor(t, s.ref("Note"))
	var creates errgroup.Group
	creates.SetLimit(4)
	for i := range instances {
		note := parseObjects(t, s.expand(textInstance("Note", fmt.Sprint("n", i))))[0]
		creates.Go(func() error {
			_, err := notes.Create(t.Context(), note, metav1.CreateOptions{})
			return err
		})
	}
	check(t, creates.Wait())

	p := s.start("watch", "-f", "graph.yaml", "-o", "json")
	for range instances {
		p.awaitLine(`"type":"Wait".*not found`)
	}
	open := s.openWatches("widgets")
	if t.Logf("%d instances wait on %d watches", instances, open); open == 0 || open > fewWatches {
		t.Errorf("want 1 to %d watches", fewWatches)
	}

	began := time.Now()
	s.apply(textInstance("Widget", "n777"))
	s.logDelay("from creating the reference to the child's row", began, p.awaitEvent(reconcile.EventCreate, "n777-page"))
	if woken := ofType(p.interrupt().events(), reconcile.EventRequeue); len(woken) != 1 || !strings.HasSuffix(woken[0].Instance, "/n777") {
		t.Errorf("want only n777 woken, got %v", woken)
	}
}

func TestThePeriodicPolicyNeedsNoWatchOnChildren(t *testing.T) {
	t.Parallel()
	admin := newSandbox(t)
	admin.write("app.yaml", defineKind("Note", textPage)+textInstance("Note", "a"))
	admin.exits(0, "reconcile", "--once", "-f", "app.yaml")
	s := admin.newUser(`
- {apiGroups: [$NS.example.com], resources: [notes, notes/status], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, patch, delete]}`)

	s.refuses("--resync above 0", "reconcile", "-f", "app.yaml", "--policy=periodic", "--resync=0")
	p := s.start("reconcile", "-f", "app.yaml", "--policy=periodic", "--resync=300ms", "-o", "json")
	p.awaitEvent(reconcile.EventRequeue, "Resync")
	s.repairs(p, "a-page")
	s.delete("ConfigMap/a-page")
	s.awaitField("ConfigMap/a-page", ".data.text", "a")
	s.delete("Note/a")
	s.awaitGone("Note/a")
	s.wantObjects("ConfigMap")
	p.interrupt().neverPrinted(`"type":"Error"|"resource":"configmaps"`)
	for _, request := range s.requests() {
		if request.Verb == "watch" && request.Resource == "configmaps" {
			t.Errorf("sent %v", request)
		}
	}
}

func TestAReactiveRunResyncsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("app.yaml", defineKind("Note", textPage)+textInstance("Note", "a"))
	quiet := s.start("reconcile", "-f", "app.yaml", "-o", "json")
	quiet.awaitEvent(reconcile.EventReady)

	// The other run's resyncs are the clock by which the first stays quiet.
	other := s.as(uniqueName("user"), "system:masters")
	other.writesNothing(func() {
		p := other.start("reconcile", "-f", "app.yaml", "--resync=200ms", "-o", "json")
		p.awaitEvent(reconcile.EventRequeue, "Resync")
		sent := s.requestsDuring(func() {
			for range 3 {
				p.awaitEvent(reconcile.EventRequeue, "Resync")
			}
		})
		for _, request := range sent {
			if request.Verb != "watch" { // the server ends the first watch of a new kind early
				t.Errorf("a converged run sent %v", request)
			}
		}
		p.interrupt()
	})
	quiet.interrupt().neverPrinted(`"Requeue"`)
}
