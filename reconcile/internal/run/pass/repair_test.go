//go:build !noserver

package pass_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestDriftNamesPathAndManager(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.KitWeb)
	s.Kit("a", "vault: true")
	p := s.Foreground("reconcile", 1)
	watcher := s.As(harness.UniqueName("watcher"), "system:masters")
	w := watcher.Foreground("watch", 1)
	instanceVersion := s.Get("Kit/a").GetResourceVersion()

	const container = "spec.template.spec.containers[0]"
	for _, tc := range []struct {
		kubectl string
		want    []api.Change
	}{
		{"scale deployment a --replicas=5",
			[]api.Change{{Path: "spec.replicas", Live: 5.0, Desired: 2.0, Manager: "kubectl", Subresource: "scale"}}},
		{"set image deployment/a web=web:2",
			[]api.Change{{Path: container + ".image", Live: "web:2", Desired: "web:1", Manager: "kubectl-set"}}},
		{"label configmap a-base --overwrite app.kubernetes.io/managed-by=me",
			[]api.Change{{Path: `metadata.labels["app.kubernetes.io/managed-by"]`, Live: "me", Desired: "kro", Manager: "kubectl-label"}}},
		{`patch configmap a-base -p {"data":{"text":null}}`,
			[]api.Change{{Path: "data.text", Desired: "hello"}}},
		{`patch secret a-vault -p {"stringData":{"owner":"nobody"}}`,
			[]api.Change{{Path: "data.owner", Live: api.Masked, Desired: api.Masked, Manager: "kubectl-patch"}}},
		{"delete configmap a-base --wait=false", nil},
	} {
		s.Kubectl(strings.Fields(tc.kubectl)...)
		for _, run := range []*harness.Process{p, w} {
			drift := run.AwaitEvent(api.EventDrift)
			if diff := cmp.Diff(tc.want, drift.Changes); diff != "" || drift.Pending != (run == w) {
				t.Errorf("%s after kubectl %s: pending %v, changes (-want +got):\n%s", run.String(), tc.kubectl, drift.Pending, diff)
			}
			run.AwaitEvent(api.EventRepair, `"name":"`+drift.Object.Name+`"`)
		}
	}

	for _, run := range []*harness.Process{w, p} {
		events := run.Interrupt().Events()
		harness.WantStrings(t, run.String()+" beside its repairs", harness.Gist(events, api.EventReady, api.EventUpdate, api.EventConflict, api.EventError), "Ready Converged")
	}
	s.WantField("Kit/a", ".metadata.resourceVersion", instanceVersion)
	if others := harness.Filter(watcher.Requests(), func(r cluster.Request) bool { return !r.IsRead() }); len(others) > 0 {
		t.Errorf("watch sent %v", others)
	}
}

func TestEventJSONFields(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	s.ReconcileOnce(0)
	p := s.Foreground("watch", 1)
	s.Patch("ConfigMap/a-base", `data: {text: scribble}`)

	var got, want map[string]any
	harness.Check(t, json.Unmarshal([]byte(p.AwaitLine(`"type":"Drift"`)), &got))
	harness.Check(t, json.Unmarshal([]byte(s.Expand(`{
		"type": "Drift", "graph": "$NS", "instance": "$NS/a", "node": "base", "reason": "Edited", "pending": true,
		"object": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "$NS", "name": "a-base"},
		"changes": [{"path": "data.text", "live": "scribble", "desired": "hello", "manager": "someone-else"}]}`)), &want))
	if stamp := fmt.Sprint(got["time"]); !regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$`).MatchString(stamp) {
		t.Errorf("got the time %s", stamp)
	}
	delete(got, "time")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyTheOwnerIsRequeuedAndNeverByAnEcho(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.KitWeb)
	for _, name := range []string{"a", "b", "c"} {
		s.Kit(name, "parts: [p, q], vault: true")
	}
	p := s.Foreground("reconcile", 3)
	s.Scribble(p, "b")
	s.Kit("a", "text: other, parts: [p]")
	p.AwaitEvent(api.EventReady, `/a"`)
	s.Delete("Secret/c-vault")
	p.AwaitEvent(api.EventRepair, `"c-vault"`)
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: bystander}}`)
	s.Scribble(p, "b")

	var got []string
	for _, e := range harness.OfType(p.Interrupt().Events(), api.EventRequeue) {
		got = append(got, fmt.Sprint(strings.TrimPrefix(e.Instance, s.NS+"/"), " ", e.Reason, " ", e.Object.Name))
	}
	harness.WantStrings(t, "requeues", got, "b ChildChanged b-base", "a SpecChanged ", "c ChildRemoved c-vault", "b ChildChanged b-base")
}

func TestInformersOnlyForTheGraph(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"watch", "reconcile"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			s := harness.KitSandbox(t)
			s.Kit("a", "vault: true")
			s.ReconcileOnce(0)
			s = s.As(harness.UniqueName("user"), "system:masters")
			s.Foreground(command, 1)
			var watched []string
			harness.Eventually(t, func() error {
				watched = nil
				for _, r := range s.Requests() {
					if r.Verb != "watch" || r.Resource == "leases" {
						continue
					}
					labelled := strings.Contains(r.URI, "applyset.kubernetes.io%2Fpart-of")
					watched = append(watched, fmt.Sprint(r.Resource, " ", r.Namespace == s.NS, " ", labelled))
				}
				if watched = slices.Compact(slices.Sorted(slices.Values(watched))); len(watched) < 4 {
					return fmt.Errorf("only %v are watched", watched)
				}
				return nil
			})
			harness.WantStrings(t, "resource, in the namespace, by label", watched,
				"configmaps true true", "customresourcedefinitions false false", "kits true false", "secrets true true")
		})
	}
}

func TestAdditionsAreNotDriftAndSurviveARepair(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.KitWeb)
	s.Kit("a", "")
	p := s.Foreground("reconcile", 1)
	const containers = "/spec/template/spec/containers"
	s.Patch("Deployment/a", `[{op: add, path: `+containers+`/0, value: {name: proxy, image: proxy}}, {op: add, path: /metadata/annotations, value: {team: x}}]`)
	// An apply alone would leave the server with both a value and its source.
	s.Patch("Deployment/a", `[{op: replace, path: `+containers+`/1/env/0, value: {name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}}]`)
	p.AwaitEvent(api.EventRepair)

	s.WantField("Deployment/a", ".spec.template.spec.containers[*].name", "proxy web")
	s.WantField("Deployment/a", ".spec.template.spec.containers[1].env", `[{"name":"MODE","value":"plain"}]`)
	s.WantField("Deployment/a", ".metadata.annotations.team", "x")
	harness.WantStrings(t, "rows", harness.Gist(p.Interrupt().Events(), api.EventDrift, api.EventRepair, api.EventError, api.EventConflict),
		"Drift Deployment/a Edited", "Repair Deployment/a Reapplied")
	s.WantNoWriteDuring(func() { s.ReconcileOnce(0) })

	s.WriteKitGraph(strings.Replace(harness.KitWeb, "env: [{name: MODE, value: plain}]", "", 1))
	s.ReconcileOnce(0)
	s.WantField("Deployment/a", ".spec.template.spec.containers[1].env", "")
}

func TestStrippedLabelsComeBack(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "parts: [p]")
	s.ReconcileOnce(0)
	before := s.Get("ConfigMap/a-p")
	same := func() {
		t.Helper()
		if now := s.Get("ConfigMap/a-p"); now.GetUID() != before.GetUID() || !cmp.Equal(now.GetLabels(), before.GetLabels()) {
			t.Errorf("got %v, want %v", now, before)
		}
	}
	acts := []api.EventType{api.EventCreate, api.EventAdopt, api.EventDrift, api.EventRepair, api.EventUpdate, api.EventDelete}

	w := s.Foreground("watch", 1)
	s.Patch("ConfigMap/a-p", harness.StripPartOf)
	w.AwaitEvent(api.EventDrift, `"reason":"Edited"`, `part-of`)
	s.ReconcileOnce(0)
	same()
	w.AwaitEvent(api.EventRepair)
	harness.WantStrings(t, "watch", harness.Gist(w.Interrupt().Events(), acts...), "Drift ConfigMap/a-p Edited", "Repair ConfigMap/a-p RestoredByOther")

	p := s.Foreground("reconcile", 1)
	for _, patch := range []string{harness.StripPartOf, `metadata: {labels: null}`, `metadata: {labels: {kro.run/instance-kind: null}}`} {
		s.Patch("ConfigMap/a-p", patch)
		p.AwaitEvent(api.EventRepair)
		same()
	}
	harness.WantStrings(t, "reconcile", harness.Gist(p.Interrupt().Events(), acts...),
		slices.Repeat([]string{"Drift ConfigMap/a-p Edited", "Repair ConfigMap/a-p Reapplied"}, 3)...)
}

func TestWaitIsSaidOncePerCause(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.KitWeb, harness.KitWebGate)
	s.Kit("a", "size: 3")
	p := s.Foreground("reconcile", 0)
	p.AwaitEvent(api.EventWait, `web.spec.replicas`)
	for _, replicas := range []string{"1", "2"} {
		s.Patch("Deployment/a", `status: {replicas: `+replicas+`}`, "status")
		s.Scribble(p, "a")
	}
	s.Patch("Deployment/a", `status: {conditions: [{type: Available, status: "False", reason: MinimumReplicasUnavailable}]}`, "status")
	s.Scribble(p, "a")
	s.Patch("Deployment/a", `status: {replicas: 3}`, "status")
	p.AwaitEvent(api.EventReady)
	s.Patch("Deployment/a", `status: {replicas: 1}`, "status")
	p.AwaitEvent(api.EventWait)
	harness.WantStrings(t, "rows", harness.Gist(p.Interrupt().Events(), api.EventWait, api.EventReady),
		"Wait Deployment/a NotReady", "Ready Converged", "Wait Deployment/a NotReady")
}

func TestAWebhooksRewriteIsNotDrift(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.AdmitWith("configmaps", func(r *admissionv1.AdmissionRequest) string {
		if r.Name != "a-base" {
			return ""
		}
		return `[{"op":"replace","path":"/data/text","value":"REWRITTEN"}]`
	})
	s.Kit("a", "parts: [p]")
	s.Kit("b", "")
	p := s.Foreground("reconcile", 2)
	s.WantField("ConfigMap/a-p", ".data.text", "REWRITTEN")
	writes := s.WritesDuring(func() {
		s.Patch("ConfigMap/a-base", `metadata: {annotations: {seen: "yes"}}`)
		s.Scribble(p, "b")
		p.Interrupt()
	})
	if len(writes) != 1 {
		t.Errorf("want only the repair of b, got %v", writes)
	}
	harness.WantStrings(t, "drift", harness.Gist(p.Events(), api.EventDrift), "Drift ConfigMap/b-base Edited")

	version := s.Get("ConfigMap/a-p").GetResourceVersion()
	harness.WantStrings(t, "after a restart", harness.Gist(s.ReconcileOnce(0), api.EventDrift, api.EventRepair, api.EventUpdate, api.EventConflict))
	s.WantField("ConfigMap/a-p", ".metadata.resourceVersion", version)
}
