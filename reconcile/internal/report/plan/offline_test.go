package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	wikiGraph = `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: wiki}
spec:
  schema: {apiVersion: v1alpha1, kind: Wiki, spec: {uploads: "boolean | default=false", tier: "string | default=free", id: "string | immutable=true"}}
  resources:
    - {id: shared, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}}
    - id: page
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "${schema.metadata.name}", ownerReferences: [{apiVersion: v1, kind: Wiki, name: wiki, uid: "${schema.metadata.uid}"}]}
        data: {text: "${shared.data.text}", title: Wiki}
` + uploadsNode + backupNode + sharedMap
	uploadsNode = `    - {id: uploads, includeWhen: ["${schema.spec.uploads}"], template: {apiVersion: v1, kind: Secret, metadata: {name: "${schema.metadata.name}"}}}` + "\n"
	backupNode  = `    - {id: backup, includeWhen: ["${schema.spec.tier == 'gold'}"], template: {apiVersion: v1, kind: Secret, metadata: {name: backup}}}` + "\n"
	sharedMap   = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {text: hello}}"
	wikiA       = "\n---\n{apiVersion: kro.run/v1alpha1, kind: Wiki, metadata: {name: a}, spec: {id: one, uploads: true}}"
)

func TestWhatAMergeDoesOffline(t *testing.T) {
	edit := func(text string, pairs ...string) string { return edited(t, text, pairs) }
	const withA = wikiGraph + wikiA
	for name, c := range map[string]struct {
		base, head string
		want       []string
	}{
		"the same files, with a list whose key only a server knows": {withA, withA, nil},
		"an edit beside that list":                                  {withA, edit(withA, "title: Wiki", "title: Docs"), []string{"update ConfigMap/a"}},
		"a removed field":                                           {withA, edit(withA, ", uploads: true", ""), []string{"update Wiki/a", "delete Secret/a"}},
		"an immutable field":                                        {withA, edit(withA, "id: one", "id: two"), []string{"fail Wiki/a"}},
		"a removed instance":                                        {withA, wikiGraph, []string{"delete Wiki/a", "delete Secret/a", "delete ConfigMap/a"}},
		"a renamed instance": {withA, edit(withA, "{name: a}", "{name: b}"), []string{
			"delete Wiki/a", "delete Secret/a", "delete ConfigMap/a", "create Wiki/b", "create ConfigMap/b", "create Secret/b",
		}},
		"an instance that only the head has":  {wikiGraph, withA, nil},
		"a definition that only the head has": {sharedMap + wikiA, edit(withA, ", uploads: true", ""), []string{"update Wiki/a", "delete Secret/a"}},
		"a removed definition":                {withA, sharedMap + wikiA, []string{"delete ResourceGraphDefinition/wiki", "Wiki ready -> unserved"}},
		"an edited reference":                 {withA, edit(withA, "text: hello", "text: howdy"), []string{"update ConfigMap/a"}},
		"an encrypted reference":              {withA, edit(withA, "{text: hello}", "{text: 'ENC[x]'}, sops: {version: 3}"), []string{"update ConfigMap/a"}},
		"a removed reference":                 {withA, edit(withA, sharedMap+"\n", ""), []string{"update ConfigMap/a held by shared", "Wiki ready -> waiting"}},
		"a dropped node, with no instance":    {wikiGraph, edit(wikiGraph, uploadsNode, ""), []string{"delete Secret/example-full"}},
		"a dropped node that no example has":  {wikiGraph, edit(wikiGraph, backupNode, ""), []string{"delete Secret"}},
		"an edited node that no example has":  {wikiGraph, edit(wikiGraph, "{name: backup}", "{name: copy}"), []string{"unknown Secret"}},
		"a repair that also removes a field":  {edit(withA, "shared.data.text", "shard.data.text"), edit(withA, ", uploads: true", ""), []string{"update Wiki/a", "delete Secret/a"}},
		"a removed annotation":                {edit(withA, "{name: a}", "{name: a, annotations: {team: x}}"), withA, []string{"update Wiki/a"}},
		"a default that an instance may follow": {
			edit(withA, "default=false", "default=true", ", uploads: true", ""), edit(withA, ", uploads: true", ""),
			[]string{"update CustomResourceDefinition/wikis.kro.run", "unknown Secret/a"},
		},
		"a label that no server takes": {withA, edit(withA, "{name: wiki}", "{name: wiki, labels: {team: a b}}"), []string{"fail ResourceGraphDefinition/wiki"}},
		"the repair of an unusable definition": {edit(wikiGraph, "shared.data.text", "shard.data.text"), withA, []string{
			"create CustomResourceDefinition/wikis.kro.run", "create Wiki/a", "create ConfigMap/a", "create Secret/a",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plan, err := BuildOffline(t.Context(), api.DiffOptions{Base: &api.Base{Documents: documents(t, c.base)}, Options: api.Options{Documents: documents(t, c.head)}})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, outline(plan)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			for _, entry := range plan.Entries() {
				if isSecretDeleted := (entry.Action == api.ActionDelete || strings.Contains(entry.Message, "deleted")) && entry.Object.Kind == "Secret"; isSecretDeleted != (entry.Risk == api.RiskDataLoss) {
					t.Errorf("%s %s has the risk %q", entry.Action, entry.Object, entry.Risk)
				}
				if entry.Action == api.ActionUpdate && slices.ContainsFunc(entry.Changes, func(c api.Change) bool {
					return strings.Contains(c.Path, "ownerReferences") || strings.Contains(c.Path, "applyset") || c.Desired == "ENC[x]"
				}) {
					t.Errorf("%s has the changes %v", entry.Object, entry.Changes)
				}
			}
			if len(plan.Checkable) > 0 || plan.Scope.Uncounted != "" {
				t.Errorf("got %q and %q, want nothing that fails a gate", plan.Checkable, plan.Scope.Uncounted)
			}
		})
	}
}
