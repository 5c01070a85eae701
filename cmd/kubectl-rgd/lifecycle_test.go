package main_test

import (
	"slices"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// noteGraph makes a ConfigMap for each Note, with the same name and text.
const noteGraph = `
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: $NS
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: Note
    spec:
      text: string
  resources:
    - id: page
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}
        data:
          text: ${schema.spec.text}
`

const noteInstance = `
apiVersion: $NS.example.com/v1alpha1
kind: Note
metadata:
  name: first
spec:
  text: hello
`

func TestLifeOfAnInstance(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("graph.yaml", noteGraph)
	created := s.withStdin(noteInstance).exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "-", "-o", "json")
	if !slices.ContainsFunc(ofType(created.events(), reconcile.EventCreate), func(e reconcile.Event) bool { return e.Node == "page" }) {
		t.Errorf("want a Create event for the page:\n%s", created)
	}
	s.wantField("Note/first", ".status.state", "ACTIVE")

	t.Run("a second run writes nothing", func(t *testing.T) {
		s := s.in(t)
		requests := s.requestsDuring(func() { s.exits(0, "reconcile", "--once", "-f", "graph.yaml") })
		if writes := filter(requests, cluster.Request.IsWrite); len(requests) == 0 || len(writes) > 0 {
			t.Errorf("got %d requests, with the writes %v", len(requests), writes)
		}
	})

	t.Run("a viewer sees drift and leaves it", func(t *testing.T) {
		viewer := s.in(t).newUser(`[{apiGroups: ["", $NS.example.com], resources: [configmaps, notes], verbs: [get, list, watch]}]`)
		p := viewer.start("watch", "-f", "graph.yaml", "-o", "json")
		p.awaitEvent(reconcile.EventReady)
		viewer.patch("ConfigMap/first", `data: {text: scribble}`)
		if drift := p.awaitEvent(reconcile.EventDrift, `"path":"data.text"`); drift.Changes[0].Manager != editorManager {
			t.Errorf("got %+v, want a change by %s", drift.Changes, editorManager)
		}
		p.interrupt()
		viewer.wantField("ConfigMap/first", ".data.text", "scribble")
		if repairs := filter(ofType(p.events(), reconcile.EventRepair), func(e reconcile.Event) bool { return !e.Pending }); len(repairs) > 0 {
			t.Errorf("watch claims the repairs %v", repairs)
		}
	})

	t.Run("reconcile repairs and tears down", func(t *testing.T) {
		s := s.in(t)
		p := s.start("reconcile", "-f", "graph.yaml")
		s.awaitField("ConfigMap/first", ".data.text", "hello")
		uid := s.get("ConfigMap/first").GetUID()
		s.kubectl("delete", "configmap", "first", "--wait=false")
		p.awaitLine(`Drift +ConfigMap/first`)
		s.awaitField("ConfigMap/first", ".data.text", "hello")
		if s.get("ConfigMap/first").GetUID() == uid {
			t.Error("the ConfigMap was not made anew")
		}
		s.delete("Note/first")
		s.awaitGone("Note/first")
		p.interrupt().wantStdout(`Delete +ConfigMap/first`)
		if left := s.names("ConfigMap"); len(left) > 0 {
			t.Errorf("%v left behind", left)
		}
	})
}

func TestUnknownGraph(t *testing.T) {
	t.Parallel()
	s := rgdCluster(t).sandbox(t)
	s.apply(noteGraph)
	s.exits(2, "diff", "no-such-graph").wantStderr("no-such-graph")
}
