package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func TestEditsOfADefinitionAreSwappedIn(t *testing.T) {
	t.Parallel()
	inPlace := func(s *sandbox, graph string) { s.write("graphs/note.yaml", graph) }
	for name, source := range map[string]struct {
		args   []string
		save   func(s *sandbox, graph string)
		remove func(s *sandbox)
	}{
		"file saved in place": {[]string{"-f", "graphs/note.yaml"}, inPlace, func(s *sandbox) { inPlace(s, defineKind("Memo", textVault)) }},
		"folder saved by rename": {
			[]string{"-f", "graphs"},
			func(s *sandbox, graph string) {
				check(s.t, os.Rename(s.write("graphs/note.tmp", graph), filepath.Join(s.dir, "graphs/note.yaml")))
			},
			nil,
		},
		"cluster": {[]string{"$NS-note"}, (*sandbox).apply, func(s *sandbox) { s.delete("ResourceGraphDefinition/$NS-note") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rgdCluster(t).sandbox(t)
			save := func(nodes ...string) { source.save(s, defineKind("Note", nodes...)) }
			save(textPage)
			p := s.start(append([]string{"reconcile", "-o", "json"}, source.args...)...)
			s.apply(textInstance("Note", "a"))
			p.awaitEvent(reconcile.EventReady)

			for _, text := range []string{"one", "two", "three"} {
				began := time.Now()
				save(pageSaying(text))
				p.awaitEvent(reconcile.EventGraph, "Reloaded")
				s.logDelay("from saving to the update", began, p.awaitEvent(reconcile.EventUpdate, `"desired":"`+text+`"`))
			}

			save(textPage, textVault)
			p.awaitEvent(reconcile.EventWatch, `"resource":"secrets"`)
			p.awaitEvent(reconcile.EventCreate, "a-vault")

			save(pageSaying("${schema.spec.txet}"))
			p.awaitEvent(reconcile.EventError, "txet", "last good graph")
			s.repairs(p, "a-page")
			s.wantObjects("Secret", "a-vault")

			save(textPage)
			pruned := p.awaitEvent(reconcile.EventDelete, "a-vault")
			if stopped := p.awaitEvent(reconcile.EventUnwatch, `"resource":"secrets"`); stopped.Time.Before(pruned.Time) {
				t.Error("the informer stopped before its objects were pruned")
			}
			s.awaitOpenWatches("secrets", 0)

			if source.remove != nil {
				source.remove(s)
				p.awaitEvent(reconcile.EventGraph, "Removed")
				s.awaitOpenWatches("configmaps", 0)
				s.awaitOpenWatches("notes", 0)
				s.wantObjects("ConfigMap", "a-page")
				save(pageSaying("back"))
				s.awaitField("ConfigMap/a-page", ".data.text", "back")
			}
			p.interrupt().neverPrinted(`"type":"Delete".*a-page`)
		})
	}
}

func TestAnUnusableSaveLeavesTheLastGoodGraph(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	good := defineKind("Note", textPage)
	s.write("graph.yaml", good)
	s.write("a.yaml", textInstance("Note", "a"))
	p := s.start("reconcile", "-f", "graph.yaml", "-f", "a.yaml", "-o", "json")
	p.awaitEvent(reconcile.EventReady)

	for complaint, text := range map[string]string{
		`graph.yaml:\d+`:  good + "  oops: [",
		"breaking change": strings.Replace(defineKind("Note", pageSaying("new")), "text: string", "other: string", 1),
		"serve Widget":    defineKind("Note", pageSaying("new"), customNode("Widget")),
	} {
		s.write("graph.yaml", text)
		p.awaitLine(complaint + ".*last good graph")
		s.repairs(p, "a-page")
	}

	// A new field reaches the CRD, and its default the child.
	s.write("graph.yaml", strings.Replace(defineKind("Note", pageSaying("${schema.spec.mood}")), "text: string", "text: string\n      mood: string | default=calm", 1))
	p.awaitEvent(reconcile.EventUpdate, "CustomResourceDefinition")
	s.awaitField("ConfigMap/a-page", ".data.text", "calm")
	s.apply(strings.Replace(textInstance("Note", "a"), "{text:", "{mood: glad, text:", 1))
	s.awaitField("ConfigMap/a-page", ".data.text", "glad")
	p.interrupt()
}

func TestWatchShowsWhatASaveWouldDo(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	graph := defineKind("Note", textPage)
	s.write("app.yaml", graph+textInstance("Note", "a"))
	s.exits(0, "reconcile", "--once", "-f", "app.yaml")
	s.writesNothing(func() {
		p := s.start("watch", "-f", "app.yaml", "-o", "json")
		p.awaitEvent(reconcile.EventReady)
		s.write("app.yaml", defineKind("Note", textPage, textVault)+textInstance("Note", "a"))
		p.awaitEvent(reconcile.EventCreate, "a-vault", `"pending":true`)
		s.write("app.yaml", graph+strings.Replace(textInstance("Note", "a"), "text: a", "text: edited", 1))
		p.awaitEvent(reconcile.EventUpdate, `"desired":"edited"`, `"pending":true`)
		p.awaitEvent(reconcile.EventUnwatch, `"resource":"secrets"`)
		p.interrupt()
	})
}

func TestOtherGraphsComeAndGoUnnoticed(t *testing.T) {
	t.Parallel()
	s := rgdCluster(t).sandbox(t)
	nicknamed := func(kind string) string {
		return strings.Replace(defineKind(kind, textPage), "    spec:", "    shortNames: [$NS]\n    spec:", 1)
	}
	s.apply(nicknamed("Note") + defineKind("Memo", textPage))
	p := s.start("reconcile", "$NS", "$NS-memo", "-o", "json")
	s.apply(textInstance("Note", "a"))
	p.awaitEvent(reconcile.EventReady)

	s.apply(nicknamed("Namesake"))
	s.delete("ResourceGraphDefinition/$NS-memo")
	p.awaitEvent(reconcile.EventUnwatch, `"resource":"memo`)
	s.repairs(p, "a-page")
	p.interrupt().neverPrinted(`"Unwatch".*(configmaps|notes)`)
}
