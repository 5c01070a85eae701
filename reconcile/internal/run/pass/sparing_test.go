//go:build !noserver

package pass_test

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A story is what the commands that only read must say, as patterns.
type story struct{ diff, watch, tree string }

// wantStory runs them side by side, on graph.yaml.
func wantStory(s *harness.Sandbox, want story) {
	s.T.Helper()
	start := func(command ...string) *harness.Process { return s.Start(append(command, "-f", "graph.yaml")...) }
	diff, watch, tree := start("diff"), start("watch", "--once"), start("tree")
	diff.Wait().WantStdout(want.diff)
	watch.Wait().WantStdout(want.watch)
	tree.Wait().WantStdout(want.tree)
}

func TestATemplateThatBecomesAReferenceIsReleased(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.Page)
	s.Kit("a", "")
	s.ReconcileOnce(0)
	s.Patch("ConfigMap/a-page", `metadata: {labels: {team: shop}}`)
	uid := string(s.Get("ConfigMap/a-page").GetUID())

	s.WriteKitGraph(harness.Node(`{id: page, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}-page"}}}`))
	wantStory(s, story{diff: `< ConfigMap/a-page .*will be released(.|\n)*1 to release`, watch: `Release +ConfigMap/a-page +would release`, tree: `page: ConfigMap/a-page .*\n.*to be released`})
	plan := harness.PlanOf(s.Run("diff", "-f", "graph.yaml", "-o", "json"))
	if plan.Summary != (api.PlanSummary{Release: 1}) || plan.Instances[0].Objects[0].Action != "release" {
		t.Errorf("got the plan %+v", plan)
	}
	s.Exits(0, "diff", "-f", "graph.yaml", "--fail-on=delete")
	s.Exits(1, "diff", "-f", "graph.yaml", "--fail-on=release")

	harness.WantStrings(t, "rows", harness.Gist(s.ReconcileOnce(0), api.EventRelease, api.EventDelete), "Release ConfigMap/a-page Referenced")
	s.WantField("ConfigMap/a-page", ".metadata.labels", `{"team":"shop"}`)
	s.Delete("Kit/a")
	s.ReconcileOnce(0)
	s.WantField("ConfigMap/a-page", ".metadata.uid", uid)
	s.WantField("ConfigMap/a-page", ".data.text", "hello")
}

func TestANamespaceIsNotPrunedFromUnderAChild(t *testing.T) {
	t.Parallel()
	space := harness.Node(`{id: space, includeWhen: ["${schema.spec.vault}"], template: {apiVersion: v1, kind: Namespace, metadata: {name: $NS-estate}}}`)
	sign := harness.Node(`{id: sign, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: sign, namespace: $NS-estate}}}`)
	s := harness.KitSandbox(t, space)
	s.Kit("a", "vault: true")
	s.ReconcileOnce(0)
	s.WriteKitGraph(space, sign)
	s.ReconcileOnce(0)

	s.Kit("a", "")
	wantStory(s, story{
		diff:  `- Namespace/.*everything in it is deleted too.*the instance no longer needs ConfigMap/sign`,
		watch: `Wait +Namespace/.*ConfigMap/sign, which is still needed`, tree: `pruned once the instance no longer needs ConfigMap/sign(.|\n)*: 1 waiting`,
	})
	events := s.ReconcileOnce(1)
	harness.WantStrings(t, "rows", harness.Gist(events, api.EventDelete, api.EventWait), "Delete Secret/a-vault Pruned", s.Expand("Wait Namespace/$NS-estate PruneHeld"))
	s.WantField("Namespace/$NS-estate", ".status.phase", "Active")

	s.WriteKitGraph(space)
	s.Exits(1, "diff", "-f", "graph.yaml").WantStdout(`- Namespace/.*everything in it is deleted too$`)
	harness.WantStrings(t, "rows", harness.Gist(s.ReconcileOnce(0), api.EventDelete), "Delete ConfigMap/sign Pruned", s.Expand("Delete Namespace/$NS-estate Pruned"))
}

func TestARestoredChildIsDeletedIfDeclaredAndElseNamed(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "parts: [p]")
	s.ReconcileOnce(0)
	s.WithStdin(s.Kubectl("get", "configmap", "a-base", "a-p", "-o", "yaml")).Kubectl("replace", "--force", "-f", "-")
	s.Kit("a", "")
	s.Delete("Kit/a")

	wantStory(s, story{diff: `- ConfigMap/a-base(.|\n)*ConfigMap/a-p .*not deleted: it has this instance's labels`, watch: `Wait +ConfigMap/a-p +not deleted: it has this instance's labels`, tree: "ConfigMap/a-p is not deleted: it has this instance's labels"})
	harness.WantStrings(t, "rows", harness.Gist(s.ReconcileOnce(0), api.EventWait, api.EventDelete),
		"Wait ConfigMap/a-p Spared", "Delete ConfigMap/a-base InstanceDeleted", "Delete Kit/a Finalized")
	s.WantKitObjects("ConfigMap/a-p")
}

func TestAnOrphanIsFoundWithoutItsUsualMarks(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*harness.Sandbox){
		"the inventory": func(s *harness.Sandbox) {
			s.WithStdin("apiVersion: $NS.example.com/v1alpha1\nkind: Kit\nmetadata: {name: a}\nspec: {vault: false}").Kubectl("replace", "-f", "-")
		},
		"the label of the instance's kind": func(s *harness.Sandbox) {
			s.Patch("Secret/a-vault", `metadata: {labels: {kro.run/instance-kind: null}}`)
			s.Kit("a", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.KitSandbox(t)
			s.Kit("a", "vault: true")
			s.ReconcileOnce(0)
			lose(s)
			wantStory(s, story{diff: "- Secret/a-vault", watch: "Delete +Secret/a-vault", tree: "to be pruned"})
			s.ReconcileOnce(0)
			s.WantKitObjects("ConfigMap/a-base")

			s.Kit("a", "vault: true")
			p := s.Foreground("reconcile", 1)
			lose(s)
			s.AwaitGone("Secret/a-vault")
			p.Interrupt()
		})
	}
}
