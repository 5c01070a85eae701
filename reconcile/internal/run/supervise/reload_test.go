//go:build !noserver

package supervise_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestEditsOfADefinitionAreSwappedIn(t *testing.T) {
	t.Parallel()
	inPlace := func(s *harness.Sandbox, graph string) { s.Write("graphs/note.yaml", graph) }
	for name, source := range map[string]struct {
		args   []string
		save   func(s *harness.Sandbox, graph string)
		remove func(s *harness.Sandbox)
	}{
		"file saved in place": {[]string{"-f", "graphs/note.yaml"}, inPlace, func(s *harness.Sandbox) { inPlace(s, harness.Graph("Memo", harness.Vault)) }},
		"folder saved by rename": {
			[]string{"-f", "graphs"},
			func(s *harness.Sandbox, graph string) {
				harness.Check(s.T, os.Rename(s.Write("graphs/note.tmp", graph), filepath.Join(s.Dir, "graphs/note.yaml")))
			},
			nil,
		},
		"cluster": {[]string{"$NS-note"}, (*harness.Sandbox).Apply, func(s *harness.Sandbox) { s.Delete("ResourceGraphDefinition/$NS-note") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.RGDCluster(t).Sandbox(t)
			save := func(nodes ...string) { source.save(s, harness.Graph("Note", nodes...)) }
			save(harness.Page)
			p := s.Start(append([]string{"reconcile", "-o", "json"}, source.args...)...)
			s.Apply(harness.Instance("Note", "a"))
			p.AwaitEvent(api.EventReady)

			for _, text := range []string{"one", "two", "three"} {
				save(harness.PageSaying(text))
				p.AwaitEvent(api.EventGraph, "Reloaded")
				p.AwaitEvent(api.EventUpdate, `"desired":"`+text+`"`)
			}

			save(harness.Page, harness.Vault)
			p.AwaitEvent(api.EventWatch, `"resource":"secrets"`)
			p.AwaitEvent(api.EventCreate, "a-vault")

			save(harness.PageSaying("${schema.spec.txet}"))
			p.AwaitEvent(api.EventError, "txet", "last valid RGD")
			s.Repairs(p, "a-page")
			s.WantObjects("Secret", "a-vault")

			save(harness.Page)
			pruned := p.AwaitEvent(api.EventDelete, "a-vault")
			if stopped := p.AwaitEvent(api.EventUnwatch, `"resource":"secrets"`); stopped.Time.Before(pruned.Time) {
				t.Error("the informer stopped before its objects were pruned")
			}
			s.AwaitOpenWatches("secrets", 0)

			if source.remove != nil {
				source.remove(s)
				p.AwaitEvent(api.EventGraph, "Removed")
				s.AwaitOpenWatches("configmaps", 0)
				s.AwaitOpenWatches("notes", 0)
				s.WantObjects("ConfigMap", "a-page")
				save(harness.PageSaying("back"))
				s.AwaitField("ConfigMap/a-page", ".data.text", "back")
			}
			p.Interrupt().NeverPrinted(`"type":"Delete".*a-page`)
		})
	}
}

func TestAnUnusableSaveLeavesTheLastGoodGraph(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	good := harness.Graph("Note", harness.Page)
	s.Write("graph.yaml", good)
	s.Write("a.yaml", harness.Instance("Note", "a"))
	p := s.Start("reconcile", "-f", "graph.yaml", "-f", "a.yaml", "-o", "json")
	p.AwaitEvent(api.EventReady)

	for complaint, text := range map[string]string{
		`graph.yaml:\d+`:  good + "  oops: [",
		"breaking change": strings.Replace(harness.Graph("Note", harness.PageSaying("new")), "text: string", "other: string", 1),
		"serve Widget":    harness.Graph("Note", harness.PageSaying("new"), harness.CustomNode("Widget")),
	} {
		s.Write("graph.yaml", text)
		p.AwaitLine(complaint + ".*last valid RGD")
		s.Repairs(p, "a-page")
	}

	// A new field reaches the CRD, and its default the child.
	s.Write("graph.yaml", strings.Replace(harness.Graph("Note", harness.PageSaying("${schema.spec.mood}")), "text: string", "text: string\n      mood: string | default=calm", 1))
	p.AwaitEvent(api.EventUpdate, "CustomResourceDefinition")
	s.AwaitField("ConfigMap/a-page", ".data.text", "calm")
	s.Apply(strings.Replace(harness.Instance("Note", "a"), "{text:", "{mood: glad, text:", 1))
	s.AwaitField("ConfigMap/a-page", ".data.text", "glad")
	p.Interrupt()
}

func TestWatchShowsWhatASaveWouldDo(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	graph := harness.Graph("Note", harness.Page)
	s.Write("app.yaml", graph+harness.Instance("Note", "a"))
	s.Exits(0, "reconcile", "--once", "-f", "app.yaml")
	s.WantNoWriteDuring(func() {
		p := s.Start("watch", "-f", "app.yaml", "-o", "json")
		p.AwaitEvent(api.EventReady)
		s.Write("app.yaml", harness.Graph("Note", harness.Page, harness.Vault)+harness.Instance("Note", "a"))
		p.AwaitEvent(api.EventCreate, "a-vault", `"pending":true`)
		s.Write("app.yaml", graph+strings.Replace(harness.Instance("Note", "a"), "text: a", "text: edited", 1))
		p.AwaitEvent(api.EventUpdate, `"desired":"edited"`, `"pending":true`)
		p.AwaitEvent(api.EventUnwatch, `"resource":"secrets"`)
		p.Interrupt()
	})
}

func TestOtherGraphsComeAndGoUnnoticed(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	nicknamed := func(kind string) string {
		return strings.Replace(harness.Graph(kind, harness.Page), "    spec:", "    shortNames: [$NS]\n    spec:", 1)
	}
	s.Apply(nicknamed("Note") + harness.Graph("Memo", harness.Page))
	p := s.Start("reconcile", "$NS", "$NS-memo", "-o", "json")
	s.Apply(harness.Instance("Note", "a"))
	p.AwaitEvent(api.EventReady)

	s.Apply(nicknamed("Namesake"))
	s.Delete("ResourceGraphDefinition/$NS-memo")
	p.AwaitEvent(api.EventUnwatch, `"resource":"memo`)
	s.Repairs(p, "a-page")
	p.Interrupt().NeverPrinted(`"Unwatch".*(configmaps|notes)`)
}
