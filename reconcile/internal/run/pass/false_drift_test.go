//go:build !noserver

package pass_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// withSidecarWebhook serves [cluster.InjectSidecar] for Deployments with the label inject=$NS.
func withSidecarWebhook(s *harness.Sandbox) {
	s.T.Helper()
	s.Webhook(`apiGroups: [apps], apiVersions: [v1], resources: [deployments]`, `objectSelector: {matchLabels: {inject: $NS}}`, cluster.InjectSidecar)
	probe := s.Write("probe.yaml", `
apiVersion: apps/v1
kind: Deployment
metadata: {name: probe, labels: {inject: $NS}}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}`)
	harness.Eventually(s.T, func() error {
		if !strings.Contains(s.Kubectl("create", "-f", probe, "--dry-run=server", "-o", "yaml"), "proxy:1") {
			return errors.New("the webhook is not called")
		}
		return nil
	})
}

// newStack reconciles spellings.yaml behind the webhook.
func newStack(t *testing.T, image string) (*harness.Sandbox, harness.Subject) {
	t.Helper()
	s, graph := harness.NewSandbox(t), harness.Fixture(t, "spellings.yaml")
	s.Apply(harness.Fixture(t, "gadget-crd.yaml"))
	withSidecarWebhook(s)
	s.Write("graph.yaml", graph)
	s.Write("stack.yaml", "apiVersion: $NS.example.com/v1alpha1\nkind: Stack\nmetadata: {name: stack}\nspec: {image: '"+image+"'}")
	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "stack.yaml")
	s.WantField("Deployment/web", ".spec.template.spec.containers[*].name", "proxy web")
	s.Kubectl("rollout", "restart", "deployment/web")
	s.Patch("Deployment/web", `metadata: {annotations: {deployment.kubernetes.io/revision: "2"}}`)
	return s, harness.Subject{}.With(harness.ParseObjects(t, s.Expand(graph)))
}

// eventsUpToEdit runs a command until it has seen an edit of the Gadget, which
// follows a harmless one of the Deployment. It returns the events of other nodes.
func eventsUpToEdit(s *harness.Sandbox, command string, first api.EventType) []api.Event {
	s.T.Helper()
	p := s.Start(command, "-f", "graph.yaml", "-o", "json")
	p.AwaitEvent(first)
	s.Patch("Deployment/web", `metadata: {annotations: {seen-by: `+command+`}}`)
	p.AwaitEvent(api.EventRequeue, `"name":"web"`)
	s.Patch("deps.$NS.example.com/v1 Gadget/gadget", `spec: {parts: [{name: `+command+`}]}`)
	p.AwaitEvent(api.EventDrift, `"node":"gadget"`)
	if command == "reconcile" {
		p.AwaitEvent(api.EventRepair)
	}
	p.Interrupt()
	return harness.Filter(p.Events(), func(e api.Event) bool {
		return e.Node != "" && e.Node != "gadget" && e.Type != api.EventRequeue
	})
}

func childWrites(requests []cluster.Request) []cluster.Request {
	return harness.Filter(requests, func(r cluster.Request) bool { return r.IsWrite() && r.Resource != "gadgets" && r.Resource != "stacks" })
}

func TestNoFalseDrift(t *testing.T) {
	t.Parallel()
	s, _ := newStack(t, "web:1")
	requests := s.RequestsDuring(func() {
		s.Exits(0, "diff", "-f", "graph.yaml")
		s.Exits(0, "diff", "-f", "graph.yaml", "--local")
		s.Exits(0, "tree", "-f", "graph.yaml").WantStdout(`: 1 ready\. Assumed kro 0\.9\.$`)
		for _, command := range []string{"reconcile", "watch"} {
			if events := eventsUpToEdit(s, command, api.EventReady); len(events) > 0 {
				t.Errorf("%s reports %s", command, harness.JSON(events))
			}
		}
	})
	if sent := harness.Filter(requests, func(r cluster.Request) bool { return r.DryRun }); len(sent)+len(childWrites(requests)) > 0 {
		t.Errorf("got the dry runs %v and the writes %v", sent, childWrites(requests))
	}
}

func TestRewrittenValueIsNotDrift(t *testing.T) {
	t.Parallel()
	s, _ := newStack(t, "web:floating")
	s.WantField("Deployment/web", ".spec.template.spec.containers[1].image", "web:pinned")
	s.Exits(0, "diff", "-f", "graph.yaml")
	s.Exits(0, "diff", "-f", "graph.yaml", "--local", "--fail-on=drift").WantStdout(`image: web:pinned -> web:floating +unverified$`)
	s.Exits(0, "tree", "-f", "graph.yaml").WantStdout(`Deployment/web +ready`, `want web:floating \(unverified\)`)

	writes := childWrites(s.RequestsDuring(func() {
		if events := eventsUpToEdit(s, "reconcile", api.EventReady); len(events) > 0 {
			t.Errorf("reconcile reports %s", harness.JSON(events))
		}
	}))
	if len(writes) > 1 {
		t.Errorf("want the server asked once, got %v", writes)
	}
	for _, event := range eventsUpToEdit(s, "watch", api.EventUpdate) {
		if event.Type != api.EventUpdate || !event.Changes[0].Unverified {
			t.Errorf("watch reports %s", harness.JSON(event))
		}
	}
}

func TestEditsThatAnApplyCannotUndo(t *testing.T) {
	t.Parallel()
	s, stack := newStack(t, "web:1")
	s.Patch("Service/front", `[{op: replace, path: /spec/ports/0/port, value: 81}]`)
	s.Patch("Deployment/web", `
- {op: replace, path: /spec/template/spec/containers/1/ports/0/containerPort, value: 81}
- {op: replace, path: /spec/template/spec/containers/1/env/1, value: {name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}}`)
	s.Exits(1, "diff", "-f", "graph.yaml", "--fail-on=drift")
	run, _ := s.ReconcileAsPlanned(stack, "-f", "graph.yaml")
	run.WantCode(0)
	s.WantField("Service/front", ".spec.ports[*].port", "80")
	s.WantField("Deployment/web", ".spec.template.spec.containers[1].ports[*].containerPort", "80")
	s.WantField("Deployment/web", ".spec.template.spec.containers[1].env[1]", `{"name":"MODE","value":"live"}`)
}
