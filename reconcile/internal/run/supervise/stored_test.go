//go:build !noserver

package supervise_test

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestTeardownWithoutAGraphThatCompiles(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.KitGraph())
	s.Exits(0, "reconcile", "--once", "$NS")
	s.Kit("a", "parts: [p], vault: true")
	s.Kit("b", "")
	s.Exits(0, "reconcile", "--once", "$NS")

	s.Apply(strings.Replace(harness.KitGraph(), "${base.data.text}", "${nothing.data.text}", 1))
	s.Delete("Kit/a")
	s.Exits(2, "reconcile", "--once", "$NS")
	s.WantKitObjects("ConfigMap/b-base")
	harness.WantStrings(t, "instances", s.Names("Kit"), "b")
}

func TestNothingIsDeletedUnderAFieldThatWeDoNotKnow(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	graph := harness.Graph("Note", harness.Page)
	s.Apply(graph)
	p := s.Start("reconcile", "$NS-note", "-o", "json")
	s.Apply(harness.Instance("Note", "a"))
	p.AwaitEvent(api.EventReady)

	s.Apply(strings.Replace(graph, "{id: page,", "{id: page, deletionPolicy: Orphan,", 1))
	s.Delete("Note/a")
	p.AwaitEvent(api.EventWait, "NewerThanPlugin", "deletionPolicy")
	s.Exits(2, "reconcile", "--once", "$NS-note").WantStderr("deletionPolicy")
	s.Exits(0, "tree", "$NS-note").WantStdout("its children are not deleted until .*\n.*newer than this plugin.*deletionPolicy")
	s.WantObjects("ConfigMap", "a-page")

	s.Apply(graph)
	p.AwaitEvent(api.EventDelete, "Finalized")
	s.WantObjects("ConfigMap")
}

func TestPruningWaitsForThePresentDefinition(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.Graph("Note", harness.Page))
	behind, hold := s.Lagging("resourcegraphdefinitions")
	p := behind.Start("reconcile", "$NS-note", "-o", "json")
	s.Apply(harness.Instance("Note", "a"))
	p.AwaitEvent(api.EventReady)

	hold()
	s.Apply(harness.Graph("Note", harness.Page, harness.Vault))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	p.AwaitEvent(api.EventGraph, "Reloaded")
	s.Repairs(p, "a-page")
	p.Interrupt().NeverPrinted(`"type":"Delete"`)
}

// Nothing serves the nested instance here, so it stays behind until the test says otherwise.
func TestABorrowerWaitsForANestedInstance(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	outer := func(text string) string {
		return harness.Graph("Memo", harness.ChildNode("note", "$NS.example.com/v1alpha1", "Note", "spec: {text: "+text+"}"))
	}
	s.Apply(harness.Graph("Note", harness.Page) + outer("old"))
	s.WithStdin(harness.Instance("Memo", "a")).Exits(0, "reconcile", "--once", "$NS-memo", "$NS-note", "-f", "-", "--all-instances")
	s.Patch("Memo/a", `metadata: {annotations: {kro.run/reconcile: suspended}}`)
	s.Patch("Memo/a", `status: {conditions: [{type: ResourcesReady, status: "False", reason: ReconciliationSuspended}]}`, "status")

	p := s.Start("reconcile", "$NS-memo/a", "-f", s.Write("draft.yaml", outer("new")), "--borrow", "--force", "--keep", "--once", "--wait", "-o", "json")
	p.AwaitEvent(api.EventWait, "AwaitingKro", "a-note")
	s.Exits(0, "reconcile", "--once", "$NS-note")
	p.Wait().WantCode(0).WantStdout(`"Ready"`)
}
