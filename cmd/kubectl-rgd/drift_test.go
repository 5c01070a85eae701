package main_test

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
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func TestDriftNamesPathAndManager(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t, kitWeb)
	s.kit("a", "vault: true")
	p := s.foreground("reconcile", 1)
	watcher := s.as(uniqueName("watcher"), "system:masters")
	w := watcher.foreground("watch", 1)
	instanceVersion := s.get("Kit/a").GetResourceVersion()

	const container = "spec.template.spec.containers[0]"
	for _, tc := range []struct {
		kubectl string
		want    []reconcile.Change
	}{
		{"scale deployment a --replicas=5",
			[]reconcile.Change{{Path: "spec.replicas", Live: 5.0, Desired: 2.0, Manager: "kubectl", Subresource: "scale"}}},
		{"set image deployment/a web=web:2",
			[]reconcile.Change{{Path: container + ".image", Live: "web:2", Desired: "web:1", Manager: "kubectl-set"}}},
		{"label configmap a-base --overwrite app.kubernetes.io/managed-by=me",
			[]reconcile.Change{{Path: `metadata.labels["app.kubernetes.io/managed-by"]`, Live: "me", Desired: "kro", Manager: "kubectl-label"}}},
		{`patch configmap a-base -p {"data":{"text":null}}`,
			[]reconcile.Change{{Path: "data.text", Desired: "hello"}}},
		{`patch secret a-vault -p {"stringData":{"owner":"nobody"}}`,
			[]reconcile.Change{{Path: "data.owner", Live: reconcile.Masked, Desired: reconcile.Masked, Manager: "kubectl-patch"}}},
		{"delete configmap a-base --wait=false", nil},
	} {
		s.kubectl(strings.Fields(tc.kubectl)...)
		for _, run := range []*process{p, w} {
			drift := run.awaitEvent(reconcile.EventDrift)
			if diff := cmp.Diff(tc.want, drift.Changes); diff != "" || drift.Pending != (run == w) {
				t.Errorf("%s after kubectl %s: pending %v, changes (-want +got):\n%s", run.cmd.Args[1], tc.kubectl, drift.Pending, diff)
			}
			run.awaitEvent(reconcile.EventRepair, `"name":"`+drift.Object.Name+`"`)
		}
	}

	for _, run := range []*process{w, p} {
		events := run.interrupt().events()
		wantStrings(t, run.cmd.Args[1]+" beside its repairs", gist(events, reconcile.EventReady, reconcile.EventUpdate, reconcile.EventConflict, reconcile.EventError), "Ready Converged")
	}
	s.wantField("Kit/a", ".metadata.resourceVersion", instanceVersion)
	if others := filter(watcher.requests(), func(r cluster.Request) bool { return !r.IsRead() }); len(others) > 0 {
		t.Errorf("watch sent %v", others)
	}
}

func TestEventJSONFields(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "")
	s.settle(0)
	p := s.foreground("watch", 1)
	s.patch("ConfigMap/a-base", `data: {text: scribble}`)

	var got, want map[string]any
	check(t, json.Unmarshal([]byte(p.awaitLine(`"type":"Drift"`)), &got))
	check(t, json.Unmarshal([]byte(s.expand(`{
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
	s := kitSandbox(t, kitWeb)
	for _, name := range []string{"a", "b", "c"} {
		s.kit(name, "parts: [p, q], vault: true")
	}
	p := s.foreground("reconcile", 3)
	s.scribble(p, "b")
	s.kit("a", "text: other, parts: [p]")
	p.awaitEvent(reconcile.EventReady, `/a"`)
	s.delete("Secret/c-vault")
	p.awaitEvent(reconcile.EventRepair, `"c-vault"`)
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: bystander}}`)
	s.scribble(p, "b")

	var got []string
	for _, e := range ofType(p.interrupt().events(), reconcile.EventRequeue) {
		got = append(got, fmt.Sprint(strings.TrimPrefix(e.Instance, s.ns+"/"), " ", e.Reason, " ", e.Object.Name))
	}
	wantStrings(t, "requeues", got, "b ChildChanged b-base", "a SpecChanged ", "c ChildRemoved c-vault", "b ChildChanged b-base")
}

func TestInformersOnlyForTheGraph(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"watch", "reconcile"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			s := kitSandbox(t)
			s.kit("a", "vault: true")
			s.settle(0)
			s = s.as(uniqueName("user"), "system:masters")
			s.foreground(command, 1)
			var watched []string
			eventually(t, func() error {
				watched = nil
				for _, r := range s.requests() {
					if r.Verb != "watch" || r.Resource == "leases" {
						continue
					}
					labelled := strings.Contains(r.URI, "applyset.kubernetes.io%2Fpart-of")
					watched = append(watched, fmt.Sprint(r.Resource, " ", r.Namespace == s.ns, " ", labelled))
				}
				if watched = slices.Compact(slices.Sorted(slices.Values(watched))); len(watched) < 4 {
					return fmt.Errorf("only %v are watched", watched)
				}
				return nil
			})
			wantStrings(t, "resource, in the namespace, by label", watched,
				"configmaps true true", "customresourcedefinitions false false", "kits true false", "secrets true true")
		})
	}
}

func TestAdditionsAreNotDriftAndSurviveARepair(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t, kitWeb)
	s.kit("a", "")
	p := s.foreground("reconcile", 1)
	const containers = "/spec/template/spec/containers"
	s.patch("Deployment/a", `[{op: add, path: `+containers+`/0, value: {name: proxy, image: proxy}}, {op: add, path: /metadata/annotations, value: {team: x}}]`)
	// An apply alone would leave the server with both a value and its source.
	s.patch("Deployment/a", `[{op: replace, path: `+containers+`/1/env/0, value: {name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}}]`)
	p.awaitEvent(reconcile.EventRepair)

	s.wantField("Deployment/a", ".spec.template.spec.containers[*].name", "proxy web")
	s.wantField("Deployment/a", ".spec.template.spec.containers[1].env", `[{"name":"MODE","value":"plain"}]`)
	s.wantField("Deployment/a", ".metadata.annotations.team", "x")
	wantStrings(t, "rows", gist(p.interrupt().events(), reconcile.EventDrift, reconcile.EventRepair, reconcile.EventError, reconcile.EventConflict),
		"Drift Deployment/a Edited", "Repair Deployment/a Reapplied")
	s.wantNoWriteDuring(func() { s.settle(0) })

	s.writeKitGraph(strings.Replace(kitWeb, "env: [{name: MODE, value: plain}]", "", 1))
	s.settle(0)
	s.wantField("Deployment/a", ".spec.template.spec.containers[1].env", "")
}

func TestStrippedLabelsComeBack(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "parts: [p]")
	s.settle(0)
	before := s.get("ConfigMap/a-p")
	same := func() {
		t.Helper()
		if now := s.get("ConfigMap/a-p"); now.GetUID() != before.GetUID() || !cmp.Equal(now.GetLabels(), before.GetLabels()) {
			t.Errorf("got %v, want %v", now, before)
		}
	}
	acts := []reconcile.EventType{reconcile.EventCreate, reconcile.EventAdopt, reconcile.EventDrift, reconcile.EventRepair, reconcile.EventUpdate, reconcile.EventDelete}

	w := s.foreground("watch", 1)
	s.patch("ConfigMap/a-p", stripPartOf)
	w.awaitEvent(reconcile.EventDrift, `"reason":"Edited"`, `part-of`)
	s.settle(0)
	same()
	w.awaitEvent(reconcile.EventRepair)
	wantStrings(t, "watch", gist(w.interrupt().events(), acts...), "Drift ConfigMap/a-p Edited", "Repair ConfigMap/a-p RestoredByOther")

	p := s.foreground("reconcile", 1)
	for _, patch := range []string{stripPartOf, `metadata: {labels: null}`, `metadata: {labels: {kro.run/instance-kind: null}}`} {
		s.patch("ConfigMap/a-p", patch)
		p.awaitEvent(reconcile.EventRepair)
		same()
	}
	wantStrings(t, "reconcile", gist(p.interrupt().events(), acts...),
		slices.Repeat([]string{"Drift ConfigMap/a-p Edited", "Repair ConfigMap/a-p Reapplied"}, 3)...)
}

func TestWaitIsSaidOncePerCause(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t, kitWeb, kitWebGate)
	s.kit("a", "size: 3")
	p := s.foreground("reconcile", 0)
	p.awaitEvent(reconcile.EventWait, `web.spec.replicas`)
	for _, replicas := range []string{"1", "2"} {
		s.patch("Deployment/a", `status: {replicas: `+replicas+`}`, "status")
		s.scribble(p, "a")
	}
	s.patch("Deployment/a", `status: {conditions: [{type: Available, status: "False", reason: MinimumReplicasUnavailable}]}`, "status")
	s.scribble(p, "a")
	s.patch("Deployment/a", `status: {replicas: 3}`, "status")
	p.awaitEvent(reconcile.EventReady)
	s.patch("Deployment/a", `status: {replicas: 1}`, "status")
	p.awaitEvent(reconcile.EventWait)
	wantStrings(t, "rows", gist(p.interrupt().events(), reconcile.EventWait, reconcile.EventReady),
		"Wait Deployment/a NotReady", "Ready Converged", "Wait Deployment/a NotReady")
}

func TestAWebhooksRewriteIsNotDrift(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.admitWith("configmaps", func(r *admissionv1.AdmissionRequest) string {
		if r.Name != "a-base" {
			return ""
		}
		return `[{"op":"replace","path":"/data/text","value":"REWRITTEN"}]`
	})
	s.kit("a", "parts: [p]")
	s.kit("b", "")
	p := s.foreground("reconcile", 2)
	s.wantField("ConfigMap/a-p", ".data.text", "REWRITTEN")
	writes := s.writesDuring(func() {
		s.patch("ConfigMap/a-base", `metadata: {annotations: {seen: "yes"}}`)
		s.scribble(p, "b")
		p.interrupt()
	})
	if len(writes) != 1 {
		t.Errorf("want only the repair of b, got %v", writes)
	}
	wantStrings(t, "drift", gist(p.events(), reconcile.EventDrift), "Drift ConfigMap/b-base Edited")

	version := s.get("ConfigMap/a-p").GetResourceVersion()
	wantStrings(t, "after a restart", gist(s.settle(0), reconcile.EventDrift, reconcile.EventRepair, reconcile.EventUpdate, reconcile.EventConflict))
	s.wantField("ConfigMap/a-p", ".metadata.resourceVersion", version)
}
