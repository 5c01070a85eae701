package main_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func TestWorkWaitsForMissingKinds(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("app.yaml", defineKind("Note", textPage, customNode("Widget"), customNode("Gadget"))+textInstance("Note", "a"))
	s.writesNothing(func() { s.refuses(`Widget .*Gadget `, "reconcile", "--once", "-f", "app.yaml") })

	p := s.start("reconcile", "-f", "app.yaml", "-o", "json")
	p.awaitEvent(reconcile.EventWait, "Widget", "Gadget")
	s.apply(customKind("Gadget"))
	for range 3 {
		p.awaitEvent(reconcile.EventWait, `serve Widget [^;]*$`)
		began := time.Now()
		s.apply(customKind("Widget"))
		p.awaitEvent(reconcile.EventWatch, `"resource":"widgets\.`)
		s.logDelay("from creating the CRD to a ready instance", began, p.awaitEvent(reconcile.EventReady))
		s.wantField("Widget/a-widget", ".spec.text", "a")
		s.delete(crdNamed("Widget"))
		p.awaitEvent(reconcile.EventUnwatch, `"resource":"widgets\.`)
		s.awaitGone(crdNamed("Widget"))
	}

	s.delete("Note/a")
	s.awaitGone("Note/a")
	s.wantObjects("ConfigMap")
	s.wantObjects("Gadget")
	p.interrupt()
}

func TestWatchFollowsKindsToo(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("graph.yaml", defineKind("Note", customNode("Widget")))
	s.write("a.yaml", textInstance("Note", "a"))
	viewer := s.as(uniqueName("viewer"), "system:masters")
	p := viewer.start("watch", "-f", "graph.yaml", "-o", "json")
	p.awaitEvent(reconcile.EventWait, "serve Widget")

	began := time.Now()
	s.apply(customKind("Widget"))
	s.logDelay("from creating a CRD to the next step", began, p.awaitEvent(reconcile.EventCreate, "CustomResourceDefinition", `"pending":true`))
	p.awaitEvent(reconcile.EventWait, "serve Note")

	s.exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "a.yaml")
	p.awaitEvent(reconcile.EventReady)
	p.awaitEvent(reconcile.EventWatch, `"resource":"widgets\.`)
	s.delete(crdNamed("Widget"))
	p.awaitEvent(reconcile.EventUnwatch, `"resource":"widgets\.`)
	s.awaitGone(crdNamed("Widget"))
	began = time.Now()
	s.apply(customKind("Widget"))
	s.logDelay("from creating a CRD to its informer", began, p.awaitEvent(reconcile.EventWatch, `"resource":"widgets\.`))

	p.drain()
	s.patch("Note/a", `metadata: {finalizers: null}`)
	s.delete(crdNamed("Note"))
	p.awaitEvent(reconcile.EventUnwatch, `"resource":"notes\.`)
	p.awaitEvent(reconcile.EventWait, "serve Note")
	s.exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "a.yaml")
	p.awaitEvent(reconcile.EventReady)
	p.interrupt()
}

func TestTheInstanceCRDGoesAndComesBack(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("graph.yaml", defineKind("Note", textPage))
	p := s.start("reconcile", "-f", "graph.yaml", "-o", "json")
	for _, name := range []string{"a", "b"} {
		p.awaitEvent(reconcile.EventCreate, "CustomResourceDefinition")
		s.apply(textInstance("Note", name))
		p.awaitEvent(reconcile.EventReady, "/"+name)
		s.wantObjects("ConfigMap", name+"-page")
		s.delete(crdNamed("Note"))
		p.awaitEvent(reconcile.EventDelete, name+"-page")
	}
	p.interrupt()
}

func TestASchemaUpdateLeavesNoPrunedCopy(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.apply(customKind("Widget") + textInstance("Widget", "source"))
	reference := `{id: source, externalRef: {apiVersion: $NS.example.com/v1alpha1, kind: Widget, metadata: {name: source}}}`
	s.write("app.yaml", defineKind("Note", reference, pageSaying("${json.marshal(source.spec)}"))+textInstance("Note", "a"))
	p := s.start("reconcile", "-f", "app.yaml")
	s.awaitField("ConfigMap/a-page", ".data.text", `{"text":"source"}`)

	// A new default changes what the server sends, but no resourceVersion.
	s.apply(strings.Replace(customKind("Widget", "color"), "color: {", "color: {default: red, ", 1))
	s.awaitField("ConfigMap/a-page", ".data.text", `{"color":"red","text":"source"}`)

	s.apply(customKind("Widget", "color", "size") + strings.Replace(textInstance("Widget", "source"), "{text:", "{color: blue, size: big, text:", 1))
	s.awaitField("ConfigMap/a-page", ".data.text", `{"color":"blue","size":"big","text":"source"}`)
	p.interrupt()
}

func TestTeardownNeedsNoRunnableGraph(t *testing.T) {
	t.Parallel()
	for complaint, broken := range map[string]string{
		"does not serve Widget": defineKind("Note", textPage, customNode("Widget")),
		"txet":                  defineKind("Note", pageSaying("${schema.spec.txet}")),
	} {
		t.Run(complaint, func(t *testing.T) {
			t.Parallel()
			s := rgdCluster(t).sandbox(t)
			s.apply(defineKind("Note", textPage))
			s.withStdin(textInstance("Note", "a")+textInstance("Note", "b")).exits(0, "reconcile", "--once", "-f", "-")
			s.apply(broken)
			s.writesNothing(func() { s.exits(2, "reconcile", "--once", "$NS-note").wantStderr(complaint).neverPrinted(".") })

			s.delete("Note/a")
			s.exits(2, "reconcile", "--once", "$NS-note").wantStderr(complaint).wantStdout(`Delete +ConfigMap/a-page`)
			s.wantObjects("Note", "b")
			s.wantObjects("ConfigMap", "b-page")
		})
	}
}
