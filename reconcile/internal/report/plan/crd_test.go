//go:build !noserver

package plan_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestTheCRDThatKroMadeIsTheTruth(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	graph := strings.Replace(harness.Graph("Note", harness.Page), "text: string", `text: string | validation="self != 'x'"`, 1)
	s.Activate(graph)
	s.InstallCRD(graph, func(schema map[string]any) {
		rules := []any{map[string]any{"rule": "self != 'x'"}} // without our message
		harness.Check(t, unstructured.SetNestedSlice(schema, rules, "properties", "spec", "properties", "text", "x-kubernetes-validations"))
		harness.Check(t, unstructured.SetNestedField(schema, "string", "properties", "status", "properties", "novelty", "type"))
	})
	s.Apply(harness.Instance("Note", "a"))
	before := s.Get(harness.CRDNamed("Note")).GetResourceVersion()
	s.Exits(0, "reconcile", "--once", "--force", "$NS-note")
	s.WantField(harness.CRDNamed("Note"), ".metadata.resourceVersion", before)

	s.Write("head.yaml", graph)
	for _, args := range [][]string{{"diff", "$NS-note"}, {"diff", "-f", "head.yaml"}, {"status", "$NS-note"}} {
		if r := s.Exits(0, args...); strings.Contains(r.Stdout+r.Stderr, "CRD") {
			t.Errorf("the CRD is reported:\n%s", r)
		}
	}

	s.Write("head.yaml", strings.Replace(graph, "      text:", "      size: integer\n      text:", 1))
	plan := harness.PlanOf(s.Exits(1, "diff", "-f", "head.yaml", "-o", "json"))
	if len(plan.CRDs) != 1 || len(plan.CRDs[0].Changes) != 1 || plan.CRDs[0].Changes[0].Path != "spec.size" {
		t.Errorf("want only spec.size, got %s", harness.JSON(plan.CRDs))
	}
	s.Exits(1, "diff", "-f", "head.yaml", "-o", "unified").WantStdout(`^\+ +size:`).NeverPrinted(`^-  `)
}

func TestAnEditOfWhatIsNotCheckedFailsTheGate(t *testing.T) {
	t.Parallel()
	s, plain := harness.RGDCluster(t).Sandbox(t), harness.Graph("Note", harness.Page)
	selectable := strings.Replace(plain, "text: string", "text: string | selectable=true", 1)
	s.Activate(selectable)
	s.Exits(2, "reconcile", "--once", "--force", "$NS-note").WantStderr("only kro can write this CRD")
	s.InstallCRD(selectable, nil)
	s.Apply(harness.Instance("Note", "a"))
	s.Exits(0, "reconcile", "--once", "--force", "$NS-note")
	s.Exits(0, "status", "$NS-note").WantStdout("Active")

	s.Write("head.yaml", strings.Replace(selectable, "${schema.spec.text}", "next", 1))
	s.Exits(0, gateFlags...).WantStdout("a -> next", "Not checked: .*selectable")
	for _, head := range []string{plain, strings.Replace(selectable, "    spec:", "    validation: {spec: 'validation=\"has(self.text)\"'}\n    spec:", 1)} {
		s.Write("head.yaml", head)
		s.Exits(1, gateFlags...).WantStdout("does not know how that affects the CRD", "fails on: unknown")
	}
}

func TestANewAPIVersionKeepsTheInstances(t *testing.T) {
	t.Parallel()
	s, first := harness.RGDCluster(t).Sandbox(t), harness.Graph("Note", harness.Page)
	s.PublishWithPinning(first)
	s.Apply(harness.Instance("Note", "a"))
	s.Exits(0, "reconcile", "--once", "--force", "$NS-note")
	uid := s.Field("ConfigMap/a-page", ".metadata.uid")

	const previous = "apiVersion: v1\n    previousVersions: [{apiVersion: v1alpha1, deprecated: true, spec: {text: string}}]\n    group"
	second := strings.Replace(first, "apiVersion: v1alpha1\n    group", previous, 1)
	for head, says := range map[string]string{
		strings.Replace(first, "apiVersion: v1alpha1\n    group", "apiVersion: v1\n    group", 1): "version",
		strings.Replace(second, "      text: string", "      text: string | required=true", 1):    `versions\[v1alpha1\]`,
	} {
		s.Write("head.yaml", head)
		s.Exits(1, gateFlags...).WantStdout("will fail: .*" + says)
	}
	s.Write("head.yaml", second+harness.Instance("Note", "a"))
	s.Exits(0, gateFlags...).WantStdout("v1alpha1 -> v1")

	s.PublishWithPinning(second)
	s.WantField(harness.CRDNamed("Note"), `.spec.versions[?(@.storage==true)].name`, "v1")
	s.WantField(harness.CRDNamed("Note"), `.spec.versions[?(@.deprecated==true)].name`, "v1alpha1")
	for _, revision := range []string{"2", "1"} {
		s.Pin("Note/a", revision)
		s.Exits(0, "reconcile", "--once", "--force", "$NS-note")
		s.Exits(0, "diff", "$NS-note")
		s.WantField("Note/a", ".status.graphRevision", revision)
		s.WantField("ConfigMap/a-page", ".metadata.uid", uid)
	}
}
