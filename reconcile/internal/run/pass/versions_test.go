//go:build !noserver

package pass_test

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	nodePathPath = `.metadata.annotations.internal\.kro\.run/node-path`
)

// applyAs applies a manifest as a controller would, under its field manager.
func applyAs(s *harness.Sandbox, manager, manifest string) {
	s.T.Helper()
	s.Kubectl("apply", "--server-side", "--force-conflicts", "--field-manager="+manager, "-f", s.Write("applied.yaml", manifest))
}

// reapply repeats a child's last apply, with other annotations and labels.
func reapply(s *harness.Sandbox, name string, edit func(labels, annotations map[string]string)) {
	s.T.Helper()
	child := s.Get(name)
	labels, annotations := child.GetLabels(), child.GetAnnotations()
	edit(labels, annotations)
	child.SetLabels(labels)
	child.SetAnnotations(annotations)
	child.SetManagedFields(nil)
	applyAs(s, "kro.run/applyset", harness.JSON(child.Object))
}

func TestEachInstanceIsServedAsItsKroWould(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("old", "vault: true")
	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml").WantStderr(`Assumed kro 0\.9\.$`)
	s.Kit("new", "vault: true")
	s.ReconcileOnce(0, harness.AsNewerKro, "kit/new")
	s.WantField("Secret/new-vault", harness.ApplyOrderPath, "2")
	s.WantField("Secret/new-vault", nodePathPath, "vault")
	s.WantField("Secret/old-vault", ".metadata.annotations", "")

	s.Exits(0, "diff", "-f", "graph.yaml").WantStdout(`^No changes .* Assumed kro 0\.9 and 0\.10, depending on the instance\.$`)
	s.WantNoWriteDuring(func() {
		for _, e := range harness.OfType(s.ReconcileOnce(0), api.EventReady) {
			harness.WantStrings(t, e.Instance, []string{e.KroVersion}, map[string]string{"old": "0.9", "new": "0.10"}[strings.TrimPrefix(e.Instance, s.NS+"/")])
		}
	})

	// One that was never served goes by its siblings.
	s.Kit("next", "")
	plan := harness.PlanOf(s.Run("diff", "-f", "graph.yaml", "-o", "json", "kit/next"))
	harness.WantStrings(t, "assumed", append(plan.KroVersions, plan.Instances[0].KroVersion), "0.10", "0.10")
	s.ReconcileOnce(0)
	s.WantField("ConfigMap/next-base", harness.ApplyOrderPath, "1")
	s.WantField("Kit/next", kroVersionPath, "v0.10.0")
}

func TestLongNamesAndAPluralOfTheAuthors(t *testing.T) {
	t.Parallel()
	name, id := strings.Repeat("n", 64), "x"+strings.Repeat("n", 64)
	s := harness.NewSandbox(t)
	graph := strings.Replace(harness.Graph("Note", harness.Node(`{id: `+id+`, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: page}}}`)),
		"kind: Note", "kind: Note\n    plural: jottings\n    metadata: {validation: {name: 'pattern=^n'}}", 1)
	s.Write("graph.yaml", graph)
	s.Write("note.yaml", harness.Instance("Note", name))
	s.ReconcileOnce(0, harness.AsNewerKro, "-f", "note.yaml")
	s.WantField("ConfigMap/page", `.metadata.labels.kro\.run/instance-name`, "h-ce068a195ab380a813c713035ed74921acee4d3b")
	s.WantField("ConfigMap/page", `.metadata.annotations.internal\.kro\.run/instance-name`, name)
	s.WantField("ConfigMap/page", nodePathPath, id)
	s.WantField("CustomResourceDefinition/jottings.$NS.example.com", ".spec.names.kind", "Note")
	s.Exits(0, "diff", "-f", "graph.yaml", "jottings").WantStdout("^No changes to 1 instance ")
	s.WithStdin(harness.Instance("Note", "other")).Exits(1, "validate", "-f", "graph.yaml", "-f", "-").WantStdout("metadata.name: .*match")

	s.Write("renamed.yaml", strings.Replace(graph, "jottings", "notes", 1))
	s.Exits(2, "reconcile", "--once", "-f", "renamed.yaml").WantStderr("plural cannot be changed")

	s.Delete("Note/" + name)
	s.ReconcileOnce(0)
	s.WantObjects("ConfigMap")
}

func TestAnOrphanedChildIsReleased(t *testing.T) {
	t.Parallel()
	kept := func(id string) string {
		return harness.Node(`{id: ` + id + `, template: {apiVersion: v1, kind: ConfigMap, data: {text: precious},
			metadata: {name: ` + id + `, labels: {team: a}, annotations: {kro.run/deletion-policy: Orphaned, note: mine}}}}`)
	}
	s := harness.KitSandbox(t, kept("first"), kept("second"))
	s.Kit("a", "")
	s.ReconcileOnce(0, harness.AsNewerKro)

	s.WriteKitGraph(kept("second"))
	wantStory(s, story{diff: `< ConfigMap/first .*Orphaned(.|\n)*1 to release`, watch: `Release +ConfigMap/first +would release`, tree: "to be released"})
	harness.WantStrings(t, "rows", harness.Gist(s.ReconcileOnce(0), api.EventDelete, api.EventRelease), "Release ConfigMap/first Orphaned")

	s.Write("again.yaml", harness.KitGraph(kept("first"), kept("second")))
	s.Exits(1, "diff", "-f", "again.yaml", "--fail-on=adopt").WantStdout("> ConfigMap/first")

	s.Delete("Kit/a")
	harness.WantStrings(t, "rows", harness.Gist(s.ReconcileOnce(0, "--kro-version=0.9"), api.EventDelete, api.EventRelease),
		"Release ConfigMap/second Orphaned", "Delete ConfigMap/a-base InstanceDeleted", "Delete Kit/a Finalized")
	for _, name := range []string{"ConfigMap/first", "ConfigMap/second"} {
		s.WantField(name, ".metadata['labels','annotations']", `{"team":"a"} {"note":"mine"}`)
	}
}

func TestANamespaceStaysForWhatANestedInstanceKeeps(t *testing.T) {
	t.Parallel()
	inner := harness.Graph("Note", harness.Node(`{id: page, template: {apiVersion: v1, kind: ConfigMap,
		metadata: {name: kept, annotations: {kro.run/deletion-policy: Orphaned}}}}`))
	outer := harness.Node(`{id: space, template: {apiVersion: v1, kind: Namespace, metadata: {name: $NS-estate}}}`) +
		harness.Node(`{id: note, template: {apiVersion: $NS.example.com/v1alpha1, kind: Note, metadata: {name: inner, namespace: "${space.metadata.name}"}, spec: {}}}`)
	for name, drop := range map[string]func(*harness.Sandbox){
		"teardown": func(s *harness.Sandbox) { s.Delete("Kit/a") },
		"pruning":  func(s *harness.Sandbox) { s.Write("graph.yaml", inner+harness.KitGraph()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.NewSandbox(t)
			s.Write("graph.yaml", inner+harness.KitGraph(outer))
			s.Write("a.yaml", harness.Instance("Kit", "a"))
			s.ReconcileOnce(0, "-A", "--wait", "--all-instances", "-f", "a.yaml")
			drop(s)
			s.Exits(1, "diff", "-A", "-f", "graph.yaml").WantStdout(`< Namespace/.*it contains ConfigMap/kept, which is kept`)
			s.ReconcileOnce(0, "-A", "--wait")
			s.WantField("Namespace/$NS-estate", ".status.phase", "Active")
			s.WantField("ConfigMap/$NS-estate/kept", ".metadata.labels", "")
		})
	}
}

func TestTheWayOutOfAnEditedInventoryLeavesNoChild(t *testing.T) {
	t.Parallel()
	const hash = "internal.kro.run/applyset-inventory-hash"
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	s.ReconcileOnce(0, harness.AsNewerKro)
	s.Patch("Kit/a", `metadata: {annotations: {`+harness.InventoryAnnotation+`: Secret}}`)
	s.Delete("Kit/a")
	s.Exits(1, "reconcile", "--once", "-f", "graph.yaml").WantStdout(harness.InventoryAnnotation + " and " + hash + " are both removed")
	s.WantKitObjects("ConfigMap/a-base")

	s.Patch("Kit/a", `metadata: {annotations: {`+harness.InventoryAnnotation+`: null, `+hash+`: null}}`)
	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml").WantStderr(`1 deleted .* Assumed kro 0\.9\.$`)
	s.WantKitObjects()
}

func TestAnEmptyOptionalIsInSyncAsNullOrAsNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("graph.yaml", harness.Graph("Note", harness.ChildNode("page", "v1", "ConfigMap", `data: {kept: x, text: "${schema.spec.?text}"}`)))
	s.Write("a.yaml", "{apiVersion: $NS.example.com/v1alpha1, kind: Note, metadata: {name: a}, spec: {}}")
	s.ReconcileOnce(0, harness.AsNewerKro, "-f", "a.yaml")
	for _, data := range []string{`{"kept":"x","text":""}`, `{"kept":"x"}`} {
		page := s.Get("ConfigMap/a-page")
		page.SetManagedFields(nil)
		if !strings.Contains(data, "text") {
			page.Object["data"] = map[string]any{"kept": "x"}
			applyAs(s, "kro.run/applyset", harness.JSON(page.Object))
		}
		s.WantField("ConfigMap/a-page", ".data", data)
		s.Exits(0, "diff", "-f", "graph.yaml")
		s.WantNoWriteDuring(func() { s.ReconcileOnce(0) })
	}
}

func TestTheBookkeepingOfALaterKroIsKept(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	s.ReconcileOnce(0, harness.AsNewerKro)
	reapply(s, "ConfigMap/a-base", func(labels, annotations map[string]string) {
		labels["kro.run/later"], annotations["internal.kro.run/later"] = "label", "annotation"
		delete(annotations, "internal.kro.run/node-path")
	})
	s.Exits(0, "diff", "-f", "graph.yaml")
	s.WantNoWriteDuring(func() { s.ReconcileOnce(0) })

	s.Kit("a", "text: other")
	changes := harness.PlanOf(s.Run("diff", "-f", "graph.yaml", "-o", "json")).Instances[0].Objects[0].Changes
	if len(changes) != 1 || changes[0].Path != "data.text" {
		t.Errorf("got the changes %+v", changes)
	}
	s.ReconcileOnce(0)
	s.WantField("ConfigMap/a-base", `.metadata.labels.kro\.run/later`, "label")
	s.WantField("ConfigMap/a-base", `.metadata.annotations.internal\.kro\.run/later`, "annotation")
}
