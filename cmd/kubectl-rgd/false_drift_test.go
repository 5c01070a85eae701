package main_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func planFixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "plan", name))
	check(t, err)
	return string(text)
}

// injectSidecar puts a proxy first in a Deployment, and pins the image web:floating.
func injectSidecar(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var deployment appsv1.Deployment
	err := json.NewDecoder(r.Body).Decode(&review)
	if err == nil {
		err = json.Unmarshal([]byte(strings.ReplaceAll(string(review.Request.Object.Raw), "web:floating", "web:pinned")), &deployment)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	containers := deployment.Spec.Template.Spec.Containers
	if !slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Name == "proxy" }) {
		containers = slices.Insert(containers, 0, corev1.Container{Name: "proxy", Image: "proxy:1"})
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
		Patch: fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/template/spec/containers", "value": %s}]`, compact(containers)),
	}
	_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
}

// withSidecarWebhook serves injectSidecar for Deployments with the label inject=$NS.
func (s *sandbox) withSidecarWebhook() {
	s.t.Helper()
	hook := httptest.NewTLSServer(http.HandlerFunc(injectSidecar))
	s.t.Cleanup(hook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})
	s.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
  - name: inject.example.com
    clientConfig: {url: %q, caBundle: %q}
    objectSelector: {matchLabels: {inject: $NS}}
    rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
    sideEffects: None
    admissionReviewVersions: [v1]`, hook.URL, base64.StdEncoding.EncodeToString(authority)))
	probe := s.write("probe.yaml", `
apiVersion: apps/v1
kind: Deployment
metadata: {name: probe, labels: {inject: $NS}}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}`)
	eventually(s.t, func() error {
		if !strings.Contains(s.kubectl("create", "-f", probe, "--dry-run=server", "-o", "yaml"), "proxy:1") {
			return errors.New("the webhook is not called")
		}
		return nil
	})
}

// newStack reconciles spellings.yaml behind the webhook.
func newStack(t *testing.T, image string) (*sandbox, subject) {
	t.Helper()
	s, graph := newSandbox(t), planFixture(t, "spellings.yaml")
	s.apply(planFixture(t, "gadget-crd.yaml"))
	s.withSidecarWebhook()
	s.write("graph.yaml", graph)
	s.write("stack.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Stack\nmetadata: {name: stack}\nspec: {image: '"+image+"'}")
	s.exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "stack.yaml")
	s.wantField("Deployment/web", ".spec.template.spec.containers[*].name", "proxy web")
	s.kubectl("rollout", "restart", "deployment/web")
	s.patch("Deployment/web", `metadata: {annotations: {deployment.kubernetes.io/revision: "2"}}`)
	return s, subject{}.with(parseObjects(t, s.expand(graph)))
}

// eventsUpToEdit runs a command until it has seen an edit of the Gadget, which
// follows a harmless one of the Deployment. It returns the events of other nodes.
func (s *sandbox) eventsUpToEdit(command string, first reconcile.EventType) []reconcile.Event {
	s.t.Helper()
	p := s.start(command, "-f", "graph.yaml", "-o", "json")
	p.awaitEvent(first)
	s.patch("Deployment/web", `metadata: {annotations: {seen-by: `+command+`}}`)
	p.awaitEvent(reconcile.EventRequeue, `"name":"web"`)
	s.patch("deps.$NS.example.com/v1 Gadget/gadget", `spec: {parts: [{name: `+command+`}]}`)
	p.awaitEvent(reconcile.EventDrift, `"node":"gadget"`)
	if command == "reconcile" {
		p.awaitEvent(reconcile.EventRepair)
	}
	p.interrupt()
	return filter(p.events(), func(e reconcile.Event) bool {
		return e.Node != "" && e.Node != "gadget" && e.Type != reconcile.EventRequeue
	})
}

func childWrites(requests []cluster.Request) []cluster.Request {
	return filter(requests, func(r cluster.Request) bool { return r.IsWrite() && r.Resource != "gadgets" && r.Resource != "stacks" })
}

func TestNoFalseDrift(t *testing.T) {
	t.Parallel()
	s, _ := newStack(t, "web:1")
	requests := s.requestsDuring(func() {
		s.exits(0, "diff", "-f", "graph.yaml")
		s.exits(0, "diff", "-f", "graph.yaml", "--local")
		s.exits(0, "tree", "-f", "graph.yaml").wantStdout(`: 1 ready\.$`)
		for _, command := range []string{"reconcile", "watch"} {
			if events := s.eventsUpToEdit(command, reconcile.EventReady); len(events) > 0 {
				t.Errorf("%s reports %s", command, compact(events))
			}
		}
	})
	if sent := filter(requests, func(r cluster.Request) bool { return r.DryRun }); len(sent)+len(childWrites(requests)) > 0 {
		t.Errorf("got the dry runs %v and the writes %v", sent, childWrites(requests))
	}
}

func TestRewrittenValueIsNotDrift(t *testing.T) {
	t.Parallel()
	s, _ := newStack(t, "web:floating")
	s.wantField("Deployment/web", ".spec.template.spec.containers[1].image", "web:pinned")
	s.exits(0, "diff", "-f", "graph.yaml")
	s.exits(0, "diff", "-f", "graph.yaml", "--local", "--fail-on=drift").wantStdout(`image: web:pinned -> web:floating +unverified$`)
	s.exits(0, "tree", "-f", "graph.yaml").wantStdout(`Deployment/web +ready`, `want web:floating \(unverified\)`)

	writes := childWrites(s.requestsDuring(func() {
		if events := s.eventsUpToEdit("reconcile", reconcile.EventReady); len(events) > 0 {
			t.Errorf("reconcile reports %s", compact(events))
		}
	}))
	if len(writes) > 1 {
		t.Errorf("want the server asked once, got %v", writes)
	}
	for _, event := range s.eventsUpToEdit("watch", reconcile.EventUpdate) {
		if event.Type != reconcile.EventUpdate || !event.Changes[0].Unverified {
			t.Errorf("watch reports %s", compact(event))
		}
	}
}

func TestEditsThatAnApplyCannotUndo(t *testing.T) {
	t.Parallel()
	s, stack := newStack(t, "web:1")
	s.patch("Service/front", `[{op: replace, path: /spec/ports/0/port, value: 81}]`)
	s.patch("Deployment/web", `
- {op: replace, path: /spec/template/spec/containers/1/ports/0/containerPort, value: 81}
- {op: replace, path: /spec/template/spec/containers/1/env/1, value: {name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}}`)
	s.exits(1, "diff", "-f", "graph.yaml", "--fail-on=drift")
	run, _ := s.reconcileAsPlanned(stack, "-f", "graph.yaml")
	run.wantCode(0)
	s.wantField("Service/front", ".spec.ports[*].port", "80")
	s.wantField("Deployment/web", ".spec.template.spec.containers[1].ports[*].containerPort", "80")
	s.wantField("Deployment/web", ".spec.template.spec.containers[1].env[1]", `{"name":"MODE","value":"live"}`)
}
