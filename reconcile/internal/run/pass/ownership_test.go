//go:build !noserver

package pass_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestAnotherToolsObjectIsNotAdopted(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	owners := map[string][2]string{
		"helm":    {`annotations: {meta.helm.sh/release-name: db, meta.helm.sh/release-namespace: shop}`, "the Helm release shop/db"},
		"flux":    {`labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux}`, "Flux's Kustomization flux/apps"},
		"argo":    {`annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:shop/x"}`, "an Argo CD application"},
		"control": {`ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: "1", controller: true}]`, "its controller Pod/p"},
	}
	for name, owner := range owners {
		s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `-base, ` + owner[0] + `}, data: {text: theirs}}`)
		s.Kit(name, "")
	}
	plan, run := s.Exits(1, "diff", "-f", "graph.yaml"), s.Exits(1, "reconcile", "--once", "-f", "graph.yaml")
	for name, owner := range owners {
		plan.WantStdout(owner[1] + ", which may still prune it")
		run.WantStdout(owner[1] + "; pass --take-ownership")
		s.WantField("ConfigMap/"+name+"-base", ".data.text", "theirs")
	}
	s.ReconcileOnce(0, "--take-ownership")
	s.WantField("ConfigMap/helm-base", ".data.text", "hello")
	s.ReconcileOnce(0)
}

func TestAPlanSaysThatACoOwnedFieldStays(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.ChildNode("flags", "v1", "ConfigMap", `data: {level: info, debug: "on"}`))
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a-flags}, data: {debug: "on", other: x}}`)
	s.Kit("a", "")
	s.ReconcileOnce(0)
	s.WriteKitGraph(harness.ChildNode("flags", "v1", "ConfigMap", `data: {level: info}`))
	s.Run("diff", "-f", "graph.yaml", "--cause=definition,instance").WantStdout(`a-flags +.*data.debug is removed from the template but stays on the object, because \S+ also owns the field\n`)
	s.ReconcileOnce(0)
	s.WantField("ConfigMap/a-flags", ".data.debug", "on")
}

var estate = harness.Node(`{id: space, includeWhen: ["${schema.spec.vault}"], template: {apiVersion: v1, kind: Namespace, metadata: {name: $NS-estate}}}`)

func TestANamespaceOlderThanItsInstanceIsReleased(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.KitGraph(estate))
	s.WriteKitGraph(estate)
	s.ReconcileOnce(0)
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-estate, labels: {team: shop}}}`)
	s.Kit("a", "vault: true")
	s.ReconcileOnce(0)

	s.Kit("a", "")
	s.Exits(1, "diff", "-f", "graph.yaml").WantStdout(`- Namespace/\S+ +DATA LOSS; kro deletes an object that it has adopted`)
	s.Exits(1, "diff", "-f", "graph.yaml", "--by=reconcile").WantStdout(`< Namespace/\S+ .*this instance did not create it`)
	s.Kit("a", "vault: true")
	s.Exits(0, "delete", "$NS/a").WantStdout(`Release +Namespace/`)
	s.WantField("Namespace/$NS-estate", ".status.phase", "Active")
}

func TestAnAdoptedNamespaceYoungerThanItsInstanceIsReleased(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, estate)
	s.Kit("a", "")
	created := s.Get("Kit/a").GetCreationTimestamp()
	harness.Eventually(t, func() error {
		if time.Since(created.Time) <= time.Second {
			return errors.New("the Namespace would have the instance's creation time")
		}
		return nil
	})
	s.Kubectl("create", "namespace", s.Expand("$NS-estate"))
	s.Kit("a", "vault: true")
	s.ReconcileOnce(0)
	s.Exits(0, "delete", "-f", "graph.yaml", "$NS/a").WantStdout(`Release +Namespace/.*did not create it`)
	s.WantField("Namespace/$NS-estate", ".status.phase", "Active")
}

func TestANamespaceWithAnotherInstancesChildIsSpared(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, estate)
	s.Kit("a", "vault: true")
	s.ReconcileOnce(0)
	tenant := harness.Graph("Note", harness.Node(`{id: robot, template: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: $NS-estate}}}`))
	s.WithStdin(tenant+harness.Instance("Note", "b")).Exits(0, "reconcile", "--once", "-f", "-")

	s.Kit("a", "")
	s.Exits(1, "reconcile", "--once", "-f", "graph.yaml").WantStdout(`not pruned, because deleting it would also delete ServiceAccount/robot of Note \S+/b`)
	s.Exits(0, "delete", "-f", "graph.yaml", "$NS/a").WantStdout(`Release +Namespace/.*ServiceAccount/robot of Note`)
	s.WantField("Namespace/$NS-estate", ".status.phase", "Active")
}

func TestADraftDeletesNothingThroughANestedInstance(t *testing.T) {
	t.Parallel()
	nesting := func(outer, inner, spec string) string {
		return harness.Graph(outer, harness.ChildNode(strings.ToLower(inner), "$NS.example.com/v1alpha1", inner, "spec: {"+spec+"}"))
	}
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.KitGraph() + nesting("Memo", "Kit", `vault: '${schema.spec.text != "none"}'`) + nesting("Note", "Memo", "text: some"))
	run := func(code int, flags ...string) harness.Result {
		return s.Exits(code, append([]string{"reconcile", "--once", "$NS-note", "$NS-memo", "$NS", "--all-instances"}, flags...)...)
	}
	run(0, "-f", s.Write("a.yaml", harness.Instance("Note", "a")))

	run(0, "-f", s.Write("draft.yaml", nesting("Note", "Memo", "text: more")))
	run(1, "-f", s.Write("draft.yaml", nesting("Note", "Memo", "text: none"))).WantStdout(`Wait +Memo/a-memo +not applied, because of its child Kit/a-memo-kit: .*would delete its child Secret/a-memo-kit-vault; pass --prune`)
	s.WantField("Memo/a-memo", ".spec.text", "more")
	run(0, "-f", "draft.yaml", "--prune")
	s.WantObjects("Secret")
}

func TestADraftStopsForAnotherReconciler(t *testing.T) {
	t.Parallel()
	s := storedNote(t, harness.Page)
	p := s.Start("reconcile", "-f", s.Write("draft.yaml", harness.Graph("Note", harness.PageSaying("draft"))), "-o", "json")
	p.AwaitEvent(api.EventReady)
	s.Exits(0, "reconcile", "--once", "$NS-note")
	p.AwaitEvent(api.EventConflict, "DraftStopped", "a-page")
	p.Interrupt()
	s.WantField("ConfigMap/a-page", ".data.text", "a")
}

func TestAReplacedInstanceIsDeletedWholeWithoutKroOrADefinition(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.WithStdin(harness.Graph("Note", harness.Page, robot)+harness.Instance("Note", "a")+harness.Instance("Note", "b")).Exits(0, "reconcile", "--once", "-f", "-")
	s.Kubectl("replace", "-f", s.Write("a.yaml", harness.Instance("Note", "a")))
	s.Exits(0, "delete", "$NS-note/a", "$NS-note/b").WantStderr(`of context \S+: 2 deleted`)
	s.WantObjects("ConfigMap")
	s.WantObjects("ServiceAccount")
}

func TestDeleteRefusesAScopeThatIsNotWhatItSeems(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("graph.yaml", strings.Replace(harness.Graph("Team", strings.Replace(harness.Page, "metadata: {", "metadata: {namespace: $NS, ", 1)), "kind: Team", "kind: Team\n    scope: Cluster", 1))
	s.WithStdin(harness.Instance("Team", "a")).Exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "-")
	s.WantNoWriteDuring(func() {
		s.Refuses("Team is cluster-scoped", "delete", "-f", "graph.yaml", "-n", "scratch", "--all-instances")
		s.Refuses("Team is cluster-scoped", "delete", "-f", "graph.yaml", "-n", "scratch", "-l", "!x")
		s.Refuses("cannot be named together with -A", "delete", "$NS-team/a", "-A")
		s.Exits(0, "delete", "-f", "graph.yaml", "--crd", "--dry-run").NeverPrinted("a-page").WantStderr("is not deleted: it still has the instance a")
	})
	s.ReconcileOnce(0)
	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml").NeverPrinted("rgd delete")
}
