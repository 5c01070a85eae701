package harness

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// KitSandbox serves Kits, and has their graph with the given nodes in graph.yaml.
func KitSandbox(t testing.TB, nodes ...string) *Sandbox {
	t.Helper()
	s := NewSandbox(t)
	s.WriteKitGraph(nodes...)
	s.ReconcileOnce(0)
	return s
}

// WriteKitGraph saves [KitGraph] with the given nodes as graph.yaml.
func (s *Sandbox) WriteKitGraph(nodes ...string) {
	s.T.Helper()
	s.Write("graph.yaml", KitGraph(nodes...))
}

// Kit creates a Kit or replaces its spec, which is the inside of a YAML flow mapping.
func (s *Sandbox) Kit(name, spec string) {
	s.T.Helper()
	s.Apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1alpha1, kind: Kit, metadata: {name: %s}, spec: {%s}}`, name, spec))
}

// CreateInstances creates n of [Instance], named prefix0 and so on, several at a time.
func (s *Sandbox) CreateInstances(kind, prefix string, n int) {
	s.T.Helper()
	client := s.Cluster.ClientFor(s.T, s.Ref(kind))
	var creates errgroup.Group
	creates.SetLimit(4)
	for i := range n {
		instance := ParseObjects(s.T, s.Expand(Instance(kind, fmt.Sprint(prefix, i))))[0]
		creates.Go(func() error {
			_, err := client.Create(s.T.Context(), instance, metav1.CreateOptions{})
			return err
		})
	}
	Check(s.T, creates.Wait())
}

// ReconcileOnce runs reconcile --once on graph.yaml, and returns its events.
func (s *Sandbox) ReconcileOnce(code int, args ...string) []api.Event {
	s.T.Helper()
	return s.Exits(code, append([]string{"reconcile", "--once", "-f", "graph.yaml", "-o", "json"}, args...)...).Events()
}

// Foreground starts watch or reconcile on graph.yaml, and waits for that many instances to be ready.
func (s *Sandbox) Foreground(command string, ready int, args ...string) *Process {
	s.T.Helper()
	p := s.Start(append([]string{command, "-f", "graph.yaml", "-o", "json"}, args...)...)
	for range ready {
		p.AwaitEvent(api.EventReady)
	}
	return p
}

// Scribble edits a Kit's first ConfigMap and waits for the repair. What the
// edits before it cause has been queued by then.
func (s *Sandbox) Scribble(p *Process, kit string) {
	s.T.Helper()
	s.Patch("ConfigMap/"+kit+"-base", `data: {text: scribble}`)
	p.AwaitEvent(api.EventRepair, `"name":"`+kit+`-base"`)
}

// Repairs edits a page, and waits until the process has said so and put it right.
func (s *Sandbox) Repairs(p *Process, page string) {
	s.T.Helper()
	want := s.Field("ConfigMap/"+page, ".data.text")
	s.Patch("ConfigMap/"+page, `data: {text: scribble}`)
	p.AwaitEvent(api.EventDrift, `"name":"`+page+`"`)
	p.AwaitEvent(api.EventRepair, `"name":"`+page+`"`)
	s.WantField("ConfigMap/"+page, ".data.text", want)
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

// Storefronts creates n instances of the benchmark's graph, named prefix0 and so on, with the inside of a YAML flow mapping as their spec.
func (s *Sandbox) Storefronts(prefix string, n int, spec string) {
	s.T.Helper()
	for i := range n {
		s.Apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1alpha1, kind: Storefront, metadata: {name: %s%d}, spec: {%s}}`, prefix, i, spec))
	}
}
