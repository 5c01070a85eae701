//go:build unix

package e2e

import (
	"slices"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestLifeOfAnInstance(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t).Binary()
	s.Write("graph.yaml", harness.NoteGraph)
	created := s.WithStdin(harness.NoteInstance).Exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "-", "-o", "json")
	if !slices.ContainsFunc(harness.OfType(created.Events(), api.EventCreate), func(e api.Event) bool { return e.Node == "page" }) {
		t.Errorf("want a Create event for the page:\n%s", created)
	}
	s.WantField("Note/first", ".status.state", "ACTIVE")

	t.Run("a second run writes nothing", func(t *testing.T) {
		s := s.In(t)
		requests := s.RequestsDuring(func() { s.Exits(0, "reconcile", "--once", "-f", "graph.yaml") })
		if writes := harness.Filter(requests, cluster.Request.IsWrite); len(requests) == 0 || len(writes) > 0 {
			t.Errorf("got %d requests, with the writes %v", len(requests), writes)
		}
	})

	t.Run("a viewer sees drift and leaves it", func(t *testing.T) {
		viewer := s.In(t).NewUser(`[{apiGroups: ["", $NS.example.com], resources: [configmaps, notes], verbs: [get, list, watch]}]`)
		p := viewer.Start("watch", "-f", "graph.yaml", "-o", "json")
		p.AwaitEvent(api.EventReady)
		viewer.Patch("ConfigMap/first", `data: {text: scribble}`)
		if drift := p.AwaitEvent(api.EventDrift, `"path":"data.text"`); drift.Changes[0].Manager != harness.EditorManager {
			t.Errorf("got %+v, want a change by %s", drift.Changes, harness.EditorManager)
		}
		p.Interrupt()
		viewer.WantField("ConfigMap/first", ".data.text", "scribble")
		if repairs := harness.Filter(harness.OfType(p.Events(), api.EventRepair), func(e api.Event) bool { return !e.Pending }); len(repairs) > 0 {
			t.Errorf("watch claims the repairs %v", repairs)
		}
	})

	t.Run("reconcile repairs and tears down", func(t *testing.T) {
		s := s.In(t)
		p := s.Start("reconcile", "-f", "graph.yaml")
		s.AwaitField("ConfigMap/first", ".data.text", "hello")
		uid := s.Get("ConfigMap/first").GetUID()
		s.Kubectl("delete", "configmap", "first", "--wait=false")
		p.AwaitLine(`Drift +ConfigMap/first`)
		s.AwaitField("ConfigMap/first", ".data.text", "hello")
		if s.Get("ConfigMap/first").GetUID() == uid {
			t.Error("the ConfigMap was not made anew")
		}
		s.Delete("Note/first")
		s.AwaitGone("Note/first")
		p.Interrupt().WantStdout(`Delete +ConfigMap/first`)
		if left := s.Names("ConfigMap"); len(left) > 0 {
			t.Errorf("%v left behind", left)
		}
	})
}
