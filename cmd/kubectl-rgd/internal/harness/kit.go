package harness

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// KitGraph has a ConfigMap and, depending on it, a collection of ConfigMaps and
// an optional Secret. Further nodes can be appended.
const KitGraph = `
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: $NS
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: Kit
    spec:
      text: string | default="hello"
      parts: "[]string | default=[]"
      vault: boolean | default=false
      size: integer | default=2
  resources:
    - id: base
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}-base
        data:
          text: ${schema.spec.text}
    - id: parts
      forEach:
        - part: ${schema.spec.parts}
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}-${part}
        data:
          text: ${base.data.text}
    - id: vault
      includeWhen:
        - ${schema.spec.vault}
      template:
        apiVersion: v1
        kind: Secret
        metadata:
          name: ${schema.metadata.name}-vault
        stringData:
          owner: of ${base.metadata.name}
`

// Nodes for KitGraph.
const (
	KitAccount = `
    - id: account
      template:
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: ${base.metadata.name}
`
	KitWeb = `
    - id: web
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${schema.metadata.name}
        spec:
          replicas: ${schema.spec.size}
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers:
                - name: web
                  image: web:1
                  env: [{name: MODE, value: plain}]
                  resources: {requests: {cpu: 1000m}}
`
	KitWebGate = `      readyWhen:
        - ${web.?status.replicas.orValue(0) == web.spec.replicas}
`
)

// KitSandbox serves Kits, and has their graph with the given nodes in graph.yaml.
func KitSandbox(t testing.TB, nodes ...string) *Sandbox {
	t.Helper()
	s := NewSandbox(t)
	s.WriteKitGraph(nodes...)
	s.Settle(0)
	return s
}

// WriteKitGraph saves [KitGraph] with the given nodes as graph.yaml.
func (s *Sandbox) WriteKitGraph(nodes ...string) {
	s.T.Helper()
	s.Write("graph.yaml", KitGraph+strings.Join(nodes, ""))
}

// Kit creates a Kit or replaces its spec, which is the inside of a YAML flow mapping.
func (s *Sandbox) Kit(name, spec string) {
	s.T.Helper()
	s.Apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1alpha1, kind: Kit, metadata: {name: %s}, spec: {%s}}`, name, spec))
}

// Settle runs reconcile --once on graph.yaml, and returns its events.
func (s *Sandbox) Settle(code int, args ...string) []reconcile.Event {
	s.T.Helper()
	return s.Exits(code, append([]string{"reconcile", "--once", "-f", "graph.yaml", "-o", "json"}, args...)...).Events()
}

// Foreground starts watch or reconcile on graph.yaml, and waits for that many instances to be ready.
func (s *Sandbox) Foreground(command string, ready int, args ...string) *Process {
	s.T.Helper()
	p := s.Start(append([]string{command, "-f", "graph.yaml", "-o", "json"}, args...)...)
	for range ready {
		p.AwaitEvent(reconcile.EventReady)
	}
	return p
}

// Scribble edits a Kit's first ConfigMap and waits for the repair. What the
// edits before it cause has been queued by then.
func (s *Sandbox) Scribble(p *Process, kit string) {
	s.T.Helper()
	s.Patch("ConfigMap/"+kit+"-base", `data: {text: scribble}`)
	p.AwaitEvent(reconcile.EventRepair, `"name":"`+kit+`-base"`)
}

// KitObjects lists all that a Kit can have made, as Kind/name.
func (s *Sandbox) KitObjects() (objects []string) {
	s.T.Helper()
	for _, kind := range []string{"ConfigMap", "Secret", "ServiceAccount"} {
		for _, name := range s.Names(kind) {
			objects = append(objects, kind+"/"+name)
		}
	}
	return objects
}

// WantKitObjects checks KitObjects.
func (s *Sandbox) WantKitObjects(want ...string) {
	s.T.Helper()
	if diff := cmp.Diff(want, s.KitObjects(), cmpopts.EquateEmpty()); diff != "" {
		s.T.Errorf("objects (-want +got):\n%s", diff)
	}
}
