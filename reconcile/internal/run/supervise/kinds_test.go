//go:build !noserver

package supervise_test

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestWorkWaitsForMissingKinds(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("app.yaml", harness.Graph("Note", harness.Page, harness.CustomNode("Widget"), harness.CustomNode("Gadget"))+harness.Instance("Note", "a"))
	s.WantNoWriteDuring(func() { s.Refuses(`Widget .*Gadget `, "reconcile", "--once", "-f", "app.yaml") })

	p := s.Start("reconcile", "-f", "app.yaml", "-o", "json")
	p.AwaitEvent(api.EventWait, "Widget", "Gadget")
	s.Apply(harness.CustomKind("Gadget"))
	for range 3 {
		p.AwaitEvent(api.EventWait, `serve Widget [^;]*$`)
		s.Apply(harness.CustomKind("Widget"))
		p.AwaitEvent(api.EventWatch, `"resource":"widgets\.`)
		p.AwaitEvent(api.EventReady)
		s.WantField("Widget/a-widget", ".spec.text", "a")
		s.Delete(harness.CRDNamed("Widget"))
		p.AwaitEvent(api.EventUnwatch, `"resource":"widgets\.`)
		s.AwaitGone(harness.CRDNamed("Widget"))
	}

	s.Delete("Note/a")
	s.AwaitGone("Note/a")
	s.WantObjects("ConfigMap")
	s.WantObjects("Gadget")
	p.Interrupt()
}

func TestWatchFollowsKindsToo(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("graph.yaml", harness.Graph("Note", harness.CustomNode("Widget")))
	s.Write("a.yaml", harness.Instance("Note", "a"))
	viewer := s.As(harness.UniqueName("viewer"), "system:masters")
	p := viewer.Start("watch", "-f", "graph.yaml", "-o", "json")
	p.AwaitEvent(api.EventWait, "serve Widget")

	s.Apply(harness.CustomKind("Widget"))
	p.AwaitEvent(api.EventCreate, "CustomResourceDefinition", `"pending":true`)
	p.AwaitEvent(api.EventWait, "serve Note")

	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "a.yaml")
	p.AwaitEvent(api.EventReady)
	p.AwaitEvent(api.EventWatch, `"resource":"widgets\.`)
	s.Delete(harness.CRDNamed("Widget"))
	p.AwaitEvent(api.EventUnwatch, `"resource":"widgets\.`)
	s.AwaitGone(harness.CRDNamed("Widget"))
	s.Apply(harness.CustomKind("Widget"))
	p.AwaitEvent(api.EventWatch, `"resource":"widgets\.`)

	p.Drain()
	s.Patch("Note/a", `metadata: {finalizers: null}`)
	s.Delete(harness.CRDNamed("Note"))
	p.AwaitEvent(api.EventUnwatch, `"resource":"notes\.`)
	p.AwaitEvent(api.EventWait, "serve Note")
	s.Exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "a.yaml")
	p.AwaitEvent(api.EventReady)
	p.Interrupt()
}

func TestTheInstanceCRDGoesAndComesBack(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("graph.yaml", harness.Graph("Note", harness.Page))
	p := s.Start("reconcile", "-f", "graph.yaml", "-o", "json")
	for _, name := range []string{"a", "b"} {
		p.AwaitEvent(api.EventCreate, "CustomResourceDefinition")
		s.Apply(harness.Instance("Note", name))
		p.AwaitEvent(api.EventReady, "/"+name)
		s.WantObjects("ConfigMap", name+"-page")
		s.Delete(harness.CRDNamed("Note"))
		p.AwaitEvent(api.EventDelete, name+"-page")
	}
	p.Interrupt()
}

func TestASchemaUpdateLeavesNoPrunedCopy(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Apply(harness.CustomKind("Widget") + harness.Instance("Widget", "source"))
	reference := harness.Node(`{id: source, externalRef: {apiVersion: $NS.example.com/v1alpha1, kind: Widget, metadata: {name: source}}}`)
	s.Write("app.yaml", harness.Graph("Note", reference, harness.PageSaying("${json.marshal(source.spec)}"))+harness.Instance("Note", "a"))
	p := s.Start("reconcile", "-f", "app.yaml")
	s.AwaitField("ConfigMap/a-page", ".data.text", `{"text":"source"}`)

	// A new default changes what the server sends, but no resourceVersion.
	s.Apply(strings.Replace(harness.CustomKind("Widget", "color"), "color: {", "color: {default: red, ", 1))
	s.AwaitField("ConfigMap/a-page", ".data.text", `{"color":"red","text":"source"}`)

	s.Apply(harness.CustomKind("Widget", "color", "size") + strings.Replace(harness.Instance("Widget", "source"), "{text:", "{color: blue, size: big, text:", 1))
	s.AwaitField("ConfigMap/a-page", ".data.text", `{"color":"blue","size":"big","text":"source"}`)
	p.Interrupt()
}

func TestTeardownNeedsNoRunnableGraph(t *testing.T) {
	t.Parallel()
	for complaint, broken := range map[string]string{
		"does not serve Widget": harness.Graph("Note", harness.Page, harness.CustomNode("Widget")),
		"txet":                  harness.Graph("Note", harness.PageSaying("${schema.spec.txet}")),
	} {
		t.Run(complaint, func(t *testing.T) {
			t.Parallel()
			s := harness.RGDCluster(t).Sandbox(t)
			s.Apply(harness.Graph("Note", harness.Page))
			s.WithStdin(harness.Instance("Note", "a")+harness.Instance("Note", "b")).Exits(0, "reconcile", "--once", "-f", "-")
			s.Apply(broken)
			s.WantNoWriteDuring(func() { s.Exits(2, "reconcile", "--once", "$NS-note").WantStderr(complaint).NeverPrinted(".") })

			s.Delete("Note/a")
			s.Exits(2, "reconcile", "--once", "$NS-note").WantStderr(complaint).WantStdout(`Delete +ConfigMap/a-page`)
			s.WantObjects("Note", "b")
			s.WantObjects("ConfigMap", "b-page")
		})
	}
}
