//go:build !noserver

package plan_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func kit(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: $NS.example.com/v1alpha1, kind: Kit, metadata: {name: %s}, spec: {%s}}\n", name, spec)
}

// storedKit returns a sandbox whose cluster stores the graph of Kits, and serves its CRD.
func storedKit(t *testing.T, nodes ...string) *harness.Sandbox {
	t.Helper()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.KitGraph(nodes...))
	s.Exits(0, "reconcile", "--once", "$NS")
	return s
}

func TestAFileIsPlannedAsItsToolAppliesIt(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"client-side":        "apply",
		"server-side":        "apply --server-side --field-manager=gitops",
		"Flux":               "apply --server-side --field-manager=kustomize-controller",
		"Argo CD, by patch":  "apply --field-manager=argocd-controller",
		"Helm 3":             "create --field-manager=helm",
		"no tool, with base": "create",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := storedKit(t)
			const marks = "{name: a, labels: {kustomize.toolkit.fluxcd.io/name: apps, tier: gold}}"
			s.Write("applied.yaml", strings.Replace(kit("a", "text: hi, vault: true"), "{name: a}", marks, 1))
			s.Write("base.yaml", strings.Replace(kit("a", "text: hi, vault: true"), "{name: a}", "{name: a, labels: {tier: gold}}", 1))
			s.Kubectl(append(strings.Fields(command), "-f", "applied.yaml")...)
			s.Apply(kit("a", "parts: [p]")) // by another writer
			s.Exits(0, "reconcile", "--once", "$NS")

			s.Write("head.yaml", kit("a", "text: hi"))
			withBase := []string{"--from", "base.yaml", "--live"}
			for _, flags := range [][]string{nil, withBase} {
				if flags != nil || command != "create" {
					s.Exits(1, append([]string{"diff", "$NS", "--gate", "-f", "head.yaml"}, flags...)...).
						WantStdout(`- Secret/a-vault +DATA LOSS`, `spec.vault: true -> false`, `metadata.labels.tier: gold -> \(none\)`).NeverPrinted(`parts|a-p|fluxcd|force-conflicts`)
				}
			}
			s.Exits(0, "diff", "-f", "base.yaml")
		})
	}
}

func TestAMoveSaysHowToKeepTheObject(t *testing.T) {
	t.Parallel()
	s := storedKit(t, harness.Node(`{id: disk, template: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}`))
	s.Write("base.yaml", kit("a", ""))
	s.Write("head.yaml", kit("b", ""))
	s.Exits(0, "reconcile", "--once", "-f", "base.yaml")
	gate := []string{"diff", "$NS", "--gate", "--from", "base.yaml", "--live", "-f", "head.yaml", "--fail-on=data-loss", "--kro-user=kro", "--kro-group=system:masters"}
	s.Exits(1, gate...).WantStdout(
		s.Expand(`- PersistentVolumeClaim/data +DATA LOSS: it moves to Kit/$NS/b, .* kubectl rgd delete $NS/a -n $NS --cascade=orphan before the merge`),
		`\+ PersistentVolumeClaim/data +held back until`, "gate fails on: delete, data-loss")

	s.Exits(0, "delete", "$NS/a", "-n", "$NS", "--cascade=orphan", "--force")
	s.Exits(0, gate...).WantStdout(`[>~] PersistentVolumeClaim/data`)
}

func TestTheOrderOfAppliesIsNotLeftToChance(t *testing.T) {
	t.Parallel()
	s := storedKit(t)
	s.Write("base.yaml", harness.KitGraph()+kit("a", "vault: true"))
	s.Kubectl("apply", "--server-side", "-f", s.Write("a.yaml", kit("a", "vault: true")))
	s.Exits(0, "reconcile", "--once", "$NS")
	gate := func(code int, head string) harness.Result {
		s.Write("head.yaml", head)
		return s.Exits(code, "diff", "$NS", "--gate", "--from", "base.yaml", "--live", "-f", "head.yaml")
	}
	gate(1, strings.Replace(harness.KitGraph(), "${schema.spec.vault}", "${schema.spec.size > 2}", 1)+kit("a", "size: 3")).
		WantStdout(`\? Secret/a-vault +possible DATA LOSS: if kro sees the new instance before the new RGD, this object is deleted and created again`)
	gate(1, strings.Replace(harness.KitGraph(), "boolean | default=false", "boolean | default=true", 1)+kit("a", "text: hello")).
		WantStdout(`\? Kit/a +if the instance is applied before kro has updated the CRD, it keeps the old default of spec.vault`)
	gate(0, strings.Replace(harness.KitGraph(), "of ${base", "for ${base", 1)+kit("a", "vault: true, text: new"))
}

func TestARemovedNamespaceTakesItsInstances(t *testing.T) {
	t.Parallel()
	s := storedKit(t)
	s.Write("head.yaml", kit("a", "vault: true"))
	s.Write("base.yaml", kit("a", "vault: true")+"---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: other}}")
	s.Exits(0, "reconcile", "--once", "-f", "head.yaml")
	s.Exits(1, "diff", "$NS", "--gate", "--from", "base.yaml", "--live", "-f", "head.yaml").
		WantStdout(s.Expand(`- Namespace/$NS +DATA LOSS`), `- Secret/a-vault +DATA LOSS`, `- Kit/a +its Namespace is removed`).NeverPrinted("other")
}

func TestAChangeIsFollowedAlongAChainOfInstances(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.Graph("Note", harness.PageSaying("${previous.data.text}"),
		harness.Node(`{id: previous, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.spec.text}-page"}}}`)))
	source := func(text string) string {
		return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: n0-page}, data: {text: " + text + "}}"
	}
	s.Apply(source("old"))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	extend := func(from, to int) {
		for i := from; i <= to; i++ {
			s.Apply(fmt.Sprintf("{apiVersion: $NS.example.com/v1alpha1, kind: Note, metadata: {name: n%d}, spec: {text: n%d}}", i, i-1))
		}
		s.Exits(0, "reconcile", "--once", "--wait", "$NS-note")
	}
	extend(1, 9)
	s.Write("source.yaml", source("new"))
	s.Exits(1, "diff", "$NS-note", "-f", "source.yaml").WantStdout("9 of 9 instances .* 9 to update")
	extend(10, 51)
	s.Exits(2, "diff", "$NS-note", "-f", "source.yaml", "--gate", "--local").WantStderr("the plan is incomplete: .* after the limit of 50 rounds").NeverPrinted("gate passes")
}

func TestTheGateFailsOnWhatARightWouldHaveChecked(t *testing.T) {
	t.Parallel()
	s := stored(t, harness.Page)
	edited := []string{harness.PageSaying("new")}
	reader := s.As(harness.UniqueName("reader"))
	reader.Grant("ClusterRole", `[{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]`)
	planEdit(reader, 1, edited, "--gate").WantStdout(`Not checked: ConfigMap objects were compared locally.*cannot patch.*\(fails the gate\)`, "gate fails on: unchecked")
	planEdit(reader, 0, edited, "--gate", "--local")
	planEdit(reader, 0, []string{harness.Page}, "--gate")

	// The documented rights suffice for every kind of row.
	runner := s.As(harness.UniqueName("runner"))
	runner.Grant("ClusterRole", strings.Replace(harness.Documented(t, "gitops.md", "The runner's rights"), "[apps]", "[notes]", 1))
	s.Write("base.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	s.Write("head.yaml", strings.Replace(harness.Graph("Note", edited...), "text: string", "text: string\n      more: string", 1)+harness.Instance("Note", "b"))
	runner.WantNoWriteDuring(func() {
		runner.Exits(0, "diff", "$NS-note", "--from", "base.yaml", "--live", "-f", "head.yaml", "-A", "--fail-on=unchecked,fail,left-out", "--kro-user=kro", "--kro-group=system:masters").
			WantStdout("2 to create, 1 to update, 2 to delete")
	})
}

func TestDeletesAreAskedAboutSideBySide(t *testing.T) {
	t.Parallel()
	s := storedKit(t)
	s.Write("base.yaml", kit("a", "parts: [p, q, r]"))
	s.Write("head.yaml", harness.KitGraph())
	s.Exits(0, "reconcile", "--once", "-f", "base.yaml")
	const children = 4
	arrived, all := make(chan struct{}, children), make(chan struct{})
	go func() {
		for range children {
			<-arrived
		}
		close(all)
	}()
	s.Intercepted(func(x cluster.Exchange) {
		if x.Method == http.MethodDelete && strings.Contains(x.URL.Path, "configmaps") {
			arrived <- struct{}{}
			select {
			case <-all:
			case <-x.Context().Done():
			}
		}
		x.Forward()
	}).Exits(1, "diff", "$NS", "--gate", "--from", "base.yaml", "--live", "-f", "head.yaml").WantStdout("5 to delete").NeverPrinted("Not checked")
}

func TestAManifestThatMovesIntoADefinitionIsPruned(t *testing.T) {
	t.Parallel()
	s := stored(t, harness.Page)
	const vault = "---\n{apiVersion: v1, kind: Secret, metadata: {name: a-vault}, stringData: {key: fixed}}\n"
	s.Apply(vault)
	s.Write("base.yaml", harness.Graph("Note", harness.Page)+vault)
	planEdit(s, 1, []string{harness.Page, harness.Vault}, "--from", "base.yaml", "--live", "--fail-on=data-loss").WantStdout(`- Secret/a-vault +DATA LOSS: its own file is removed`)
}

func TestAMergeIsFollowedIntoGraphsThatAreNotInItsFiles(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	widget := func(text string) string {
		return harness.ChildNode("widget", "$NS.example.com/v1alpha1", "Widget", "spec: {text: "+text+"}")
	}
	s.Apply(harness.CustomKind("Widget") + harness.Graph("Note", widget("kept")) + harness.Graph("Reader",
		harness.Node(`{id: source, externalRef: {apiVersion: $NS.example.com/v1alpha1, kind: Widget, metadata: {name: a-widget}}}`),
		strings.Replace(widget("copy"), "{id: widget,", `{id: widget, includeWhen: ["${source.spec.text == 'kept'}"],`, 1)))
	s.Exits(0, "reconcile", "--once", "$NS-note", "$NS-reader")
	s.Apply(harness.Instance("Note", "a") + harness.Instance("Reader", "b"))
	s.Exits(0, "reconcile", "--once", "--wait", "$NS-note", "$NS-reader")
	s.Write("edited.yaml", harness.Graph("Note", widget("other")))
	s.Exits(1, "diff", "--gate", "-f", "edited.yaml").WantStdout(`- Widget/b-widget +excluded`)
}

func TestReferencedObjectsArriveOneAtATime(t *testing.T) {
	t.Parallel()
	s := stored(t,
		harness.Node(`{id: shards, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {selector: {matchLabels: {shard: active}}}}}`),
		harness.Node(`{id: vaults, forEach: [{shard: "${shards}"}], template: {apiVersion: v1, kind: Secret, metadata: {name: "vault-${shard.data.id}"}}}`))
	shards := func(first, second string) string {
		const shard = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {shard: %s}}, data: {id: b}}\n"
		return fmt.Sprintf(shard+shard, "first", first, "second", second)
	}
	s.Apply(shards("active", "spare"))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.Write("base.yaml", shards("active", "spare"))
	s.Write("head.yaml", shards("spare", "active"))
	s.Exits(1, "diff", "$NS-note", "--gate", "--from", "base.yaml", "--live", "-f", "head.yaml").
		WantStdout(`\? Secret/vault-b +possible DATA LOSS: if kro sees the new ConfigMap/first before the new ConfigMap/second`)
}

func TestFluxRemovesWhatKubectlHasSet(t *testing.T) {
	t.Parallel()
	s := storedKit(t)
	s.Kubectl("apply", "--server-side", "--field-manager=kustomize-controller", "-f", s.Write("base.yaml", kit("a", "text: hi")))
	s.Kubectl("patch", "-f", "base.yaml", "--type=merge", "-p", `{"spec": {"vault": true}}`)
	s.Exits(0, "reconcile", "--once", "$NS")
	s.Write("head.yaml", kit("a", "text: new"))
	s.Exits(1, "diff", "$NS", "--gate", "--from", "base.yaml", "--live", "-f", "head.yaml").WantStdout(`- Secret/a-vault +DATA LOSS`, `spec.vault: true -> false`)

	// An instance that was made by hand is put into the repository, without one of its fields.
	s.Kubectl("create", "-f", s.Write("b.yaml", kit("b", "vault: true")))
	s.Exits(0, "reconcile", "--once", "$NS")
	s.Write("head.yaml", kit("a", "text: hi")+kit("b", "text: hi"))
	s.Exits(1, "diff", "$NS", "--gate", "--from", "base.yaml", "--live", "-f", "head.yaml").WantStdout(`- Secret/b-vault +DATA LOSS`)
}

func TestAnInstanceInAMissingNamespaceFailsTheGate(t *testing.T) {
	t.Parallel()
	s := storedKit(t)
	instance := strings.Replace(kit("a", ""), "{name: a}", "{name: a, namespace: $NS-typo}", 1)
	gate := func(code int, head string) harness.Result {
		s.Write("head.yaml", head)
		return s.Exits(code, "diff", "$NS", "--gate", "-f", "head.yaml", "--kro-user=kro", "--kro-group=system:masters")
	}
	gate(1, instance).WantStdout(`\? Kit/a +its namespace does not exist, and has to be created first`)
	gate(0, instance+"---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-typo}}")
}

func TestAnInstanceFollowsADefaultThatWasNeverStored(t *testing.T) {
	t.Parallel()
	s := stored(t, harness.Page, harness.Vault)
	version := s.Get("Note/a").GetResourceVersion()
	withDefault := func(value string) string {
		vault := strings.Replace(harness.Vault, "{id: vault,", `{id: vault, includeWhen: ["${schema.spec.keep}"],`, 1)
		return strings.Replace(harness.Graph("Note", harness.Page, vault), "text: string", "text: string\n      keep: boolean | default="+value, 1)
	}
	s.Apply(withDefault("true"))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.WantField("Note/a", ".metadata.resourceVersion", version)
	s.Write("head.yaml", withDefault("false"))
	s.Exits(1, "diff", "--gate", "-f", "head.yaml").WantStdout(`\? Secret/a-vault +possible DATA LOSS: it will be deleted unless the API server has stored the old default of spec.keep`)

	s.Kubectl("patch", "notes.$NS.example.com", "a", "--type=merge", "-p", `{"spec": {"keep": false}}`)
	s.Kubectl("patch", "notes.$NS.example.com", "a", "--type=merge", "-p", `{"spec": {"keep": true}}`)
	s.Exits(0, "diff", "--gate", "-f", "head.yaml")
}
