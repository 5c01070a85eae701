package object

import (
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	parsed := &unstructured.Unstructured{}
	if err := utilyaml.Unmarshal([]byte(text), &parsed.Object); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestInstanceChange(t *testing.T) {
	old := parse(t, `{metadata: {uid: a, generation: 1, resourceVersion: "1"}}`)
	for current, want := range map[string]string{
		`{metadata: {uid: a, generation: 1, resourceVersion: "2"}, status: {state: ACTIVE}}`: "",
		`{metadata: {uid: a, generation: 1, labels: {tier: web}}}`:                           "metadata changed",
		`{metadata: {uid: a, generation: 1, finalizers: [hold]}}`:                            "metadata changed",
		`{metadata: {uid: a, generation: 2, labels: {tier: web}}}`:                           "spec changed",
		`{metadata: {uid: a, generation: 2, deletionTimestamp: now}}`:                        "instance deleted",
		`{metadata: {uid: b, generation: 1}}`:                                                "instance re-created",
	} {
		if got := InstanceChange(old, parse(t, current)); got != want {
			t.Errorf("%s: got %q, want %q", current, got, want)
		}
	}
}

func TestWorstCondition(t *testing.T) {
	for conditions, want := range map[string]string{
		`[]`:                                "",
		`not a list`:                        "",
		`[{type: Ready, status: "True"}]`:   "",
		`[{type: Failed, status: "False"}]`: "",
		`[{type: Available, status: "False"}, {type: Progressing, status: "False", reason: Late, message: "too\n slow"}]`: "Progressing=False (Late): too slow",
	} {
		var got string
		if trouble, found := WorstCondition(parse(t, `{status: {conditions: `+conditions+`}}`).Object); found {
			got = trouble.String()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", conditions, got, want)
		}
	}
}

func TestAuthoredLeavesWhatTheAuthorWrote(t *testing.T) {
	const stored = `{apiVersion: kro.run/v1alpha1, kind: Shop, spec: {size: 2}, status: {state: ACTIVE}, metadata: {
		name: a, uid: u, resourceVersion: "7", generation: 3, finalizers: [kro.run/finalizer, example.com/hold],
		labels: {tier: web, kro.run/owned: "true"},
		annotations: {kro.run/reconcile: suspended, applyset.kubernetes.io/tooling: kro, kubectl.kubernetes.io/last-applied-configuration: "{}"}}}`
	want := parse(t, `{apiVersion: kro.run/v1alpha1, kind: Shop, spec: {size: 2}, metadata: {
		name: a, finalizers: [example.com/hold], labels: {tier: web}, annotations: {kro.run/reconcile: suspended}}}`)
	instance := parse(t, stored)
	if diff := gocmp.Diff(want.Object, Authored(instance)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := gocmp.Diff(parse(t, stored), instance); diff != "" {
		t.Errorf("the instance was changed:\n%s", diff)
	}
}
