package main_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// kitGraph has a ConfigMap and, depending on it, a collection of ConfigMaps and
// an optional Secret. Further nodes can be appended.
const kitGraph = `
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

// Nodes for kitGraph.
const (
	kitAccount = `
    - id: account
      template:
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: ${base.metadata.name}
`
	kitWeb = `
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
	kitWebGate = `      readyWhen:
        - ${web.?status.replicas.orValue(0) == web.spec.replicas}
`
)

// The patch that takes a child's ApplySet label off, and the path of an instance's inventory.
const (
	stripPartOf   = `metadata: {labels: {applyset.kubernetes.io/part-of: null}}`
	inventoryPath = `.metadata.annotations.applyset\.kubernetes\.io/contains-group-kinds`
)

// kitSandbox serves Kits, and has their graph with the given nodes in graph.yaml.
func kitSandbox(t testing.TB, nodes ...string) *sandbox {
	t.Helper()
	s := newSandbox(t)
	s.writeKitGraph(nodes...)
	s.settle(0)
	return s
}

func (s *sandbox) writeKitGraph(nodes ...string) {
	s.t.Helper()
	s.write("graph.yaml", kitGraph+strings.Join(nodes, ""))
}

// kit creates a Kit or replaces its spec, which is the inside of a YAML flow mapping.
func (s *sandbox) kit(name, spec string) {
	s.t.Helper()
	s.apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1alpha1, kind: Kit, metadata: {name: %s}, spec: {%s}}`, name, spec))
}

// settle runs reconcile --once on graph.yaml, and returns its events.
func (s *sandbox) settle(code int, args ...string) []reconcile.Event {
	s.t.Helper()
	return s.exits(code, append([]string{"reconcile", "--once", "-f", "graph.yaml", "-o", "json"}, args...)...).events()
}

// foreground starts watch or reconcile on graph.yaml, and waits for that many instances to be ready.
func (s *sandbox) foreground(command string, ready int, args ...string) *process {
	s.t.Helper()
	p := s.start(append([]string{command, "-f", "graph.yaml", "-o", "json"}, args...)...)
	for range ready {
		p.awaitEvent(reconcile.EventReady)
	}
	return p
}

// scribble edits a Kit's first ConfigMap and waits for the repair. What the
// edits before it cause has been queued by then.
func (s *sandbox) scribble(p *process, kit string) {
	s.t.Helper()
	s.patch("ConfigMap/"+kit+"-base", `data: {text: scribble}`)
	p.awaitEvent(reconcile.EventRepair, `"name":"`+kit+`-base"`)
}

// kitObjects lists all that a Kit can have made, as Kind/name.
func (s *sandbox) kitObjects() (objects []string) {
	s.t.Helper()
	for _, kind := range []string{"ConfigMap", "Secret", "ServiceAccount"} {
		for _, name := range s.names(kind) {
			objects = append(objects, kind+"/"+name)
		}
	}
	return objects
}

func (s *sandbox) wantKitObjects(want ...string) {
	s.t.Helper()
	wantStrings(s.t, "objects", s.kitObjects(), want...)
}

func (s *sandbox) writesDuring(action func()) []cluster.Request {
	s.t.Helper()
	return filter(s.requestsDuring(action), cluster.Request.IsWrite)
}

func (s *sandbox) wantNoWriteDuring(action func()) {
	s.t.Helper()
	if writes := s.writesDuring(action); len(writes) > 0 {
		s.t.Errorf("got the writes %v", writes)
	}
}

// gist words the events of some types as "Type Kind/name Reason".
func gist(events []reconcile.Event, types ...reconcile.EventType) (rows []string) {
	for _, e := range events {
		if slices.Contains(types, e.Type) {
			rows = append(rows, strings.Join(strings.Fields(fmt.Sprint(e.Type, " ", e.Object, " ", e.Reason)), " "))
		}
	}
	return rows
}

func wantStrings(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
