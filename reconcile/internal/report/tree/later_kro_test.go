//go:build !noserver

package tree_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// outgrown returns a sandbox with the converged Note a, whose graph kro has since accepted with an edit that we cannot compile.
func outgrown(t *testing.T, old, edited string, nodes ...string) *harness.Sandbox {
	s := harness.RGDCluster(t).Sandbox(t)
	graph := harness.Graph("Note", append(nodes, harness.Page, harness.WorkloadNode("Deployment"))...)
	s.Activate(graph)
	s.InstallCRD(graph, nil)
	s.Apply(harness.Instance("Note", "a"))
	s.Exits(0, "reconcile", "--once", "--force", harness.AsNewerKro, "$NS-note")
	s.RollOut("Deployment/a-web")
	s.Activate(strings.Replace(graph, old, edited, 1))
	return s
}

func TestANewerGraphIsJudgedByWhatCanBeObserved(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string][2]string{
		"dependsOn":  {"{id: page,", "{id: page, dependsOn: [web],"},
		"searchable": {"text: string", "text: string | searchable=true"},
		"time":       {"${schema.spec.text}", "${string(time.now())}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := outgrown(t, edit[0], edit[1])
			for _, command := range []string{"status", "tree"} {
				r := s.Exits(0, command, "$NS-note").WantStdout("Not checked: drift.*newer than this plugin.*" + name).NeverPrinted("invalid|Inactive|not visible")
				if n := strings.Count(r.Stdout+r.Stderr, "newer than"); n != 1 {
					t.Errorf("it is said %d times:\n%s", n, r)
				}
			}
			s.WantNoWriteDuring(func() {
				s.Exits(2, "diff", "$NS-note")
				s.Exits(2, "reconcile", "--once", "--force", "$NS-note")
				s.Exits(1, "delete", "$NS-note/a", "--dry-run").NeverPrinted("would be deleted")
				s.Exits(1, "delete", "$NS-note/a", "--force").WantStdout("not deleted, because it .*newer than this plugin")
			})
		})
	}
}

func TestANewerGraphCanStillBeUnhealthy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		harm func(*harness.Sandbox)
		says string
	}{
		"a stalled rollout": {func(s *harness.Sandbox) { s.Observe("Deployment/a-web", harness.StalledRollout) }, "degraded"},
		"a deleted child":   {func(s *harness.Sandbox) { s.Delete("ConfigMap/a-page") }, "lists the kind ConfigMap"},
		"an unserved edit":  {func(s *harness.Sandbox) { s.Patch("Note/a", `spec: {text: b}`) }, "has not reconciled its current spec"},
		"a new instance":    {func(s *harness.Sandbox) { s.Apply(harness.Instance("Note", "b")) }, "has not reconciled its current spec"},
		"an error of kro's": {func(s *harness.Sandbox) {
			s.Patch("Note/a", `status: {state: ERROR, conditions: [{type: Ready, status: "False", message: boom, observedGeneration: 1}]}`, "status")
		}, "failed .*boom"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := outgrown(t, "{id: page,", "{id: page, dependsOn: [web],")
			c.harm(s)
			s.Exits(1, "status", "$NS-note").WantStdout(c.says)
		})
	}
}

func TestWatchShowsWhoChangesTheChildrenOfANewerGraph(t *testing.T) {
	t.Parallel()
	for want, nodes := range map[string][]string{"scribble": nil, "(sensitive)": {harness.Vault}} {
		s := outgrown(t, "{id: page,", "{id: page, dependsOn: [web],", nodes...)
		s.Observe("Deployment/a-web", harness.StalledRollout)
		p := s.Start("watch", "$NS-note", "-o", "json")
		p.AwaitEvent(api.EventDegraded)
		s.Patch("ConfigMap/a-page", `data: {text: scribble}`)
		if c := p.AwaitEvent(api.EventDrift).Changes; len(c) != 1 || c[0].Path != "data.text" || c[0].Live != want || c[0].Manager != harness.EditorManager {
			t.Errorf("got %+v, want %q", c, want)
		}
		s.Delete("ConfigMap/a-page")
		p.AwaitEvent(api.EventDelete, "a-page")
		p.Interrupt()
	}
}

func TestInstancesAreCountedByRevision(t *testing.T) {
	t.Parallel()
	s := harness.PinnedNotes(harness.RGDCluster(t).Sandbox(t))
	s.Exits(0, "status", "$NS-note").WantStdout("1 instance on revision 2, 1 on revision 1")
	s.Exits(0, "tree", "$NS-note").WantStdout(`old \(revision 1\) +ready`, `new \(revision 2\) +ready`)
	s.PublishWithPinning(harness.Manual(harness.Graph("Note", harness.PageSaying("third"))))
	s.Exits(0, "history", "$NS-note").WantStdout("INSTANCES", `^1 +\S+ +1 `, `^2 +\S+ +1 `, `^3 +\S+ +0 `)

	s.Patch("ConfigMap/old-page", `data: {text: third}`)
	s.Exits(1, "status", "$NS-note").WantStdout("old +drifted")
	s.Delete(harness.RevisionNamed("$NS-note", 1))
	s.Exits(1, "status", "$NS-note").WantStdout("old +failed .*revision 1 .* does not exist")
	s.Exits(0, "history", "$NS-note").WantStdout("no longer exist: 1 instance on revision 1")
}

func TestAMissingPinFailsUnderANewerGraphToo(t *testing.T) {
	t.Parallel()
	s := harness.PinnedNotes(harness.RGDCluster(t).Sandbox(t))
	s.PublishWithPinning(harness.Manual(harness.Graph("Note", harness.PageSaying("third"))))
	s.Activate(harness.Manual(harness.Graph("Note", harness.PageSaying("${string(time.now())}"))))
	s.Exits(0, "tree", "$NS-note").WantStdout(`old \(revision 1\) +ready`, "Not checked: drift")
	s.Patch("Note/old", `metadata: {annotations: {kro.run/graph-revision: "9"}}`)
	s.Exits(1, "status", "$NS-note").WantStdout("old +failed .*revision 9 .* does not exist")

	for revision := range int64(4) {
		s.Delete(harness.RevisionNamed("$NS-note", revision+1))
	}
	s.Exits(1, "status", "$NS-note").WantStdout("old +failed .*revision 9 .* does not exist")
}

func TestASecretStaysMaskedBesideANewerGraph(t *testing.T) {
	t.Parallel()
	nests := func(kind string) string {
		return harness.ChildNode("inner", "$NS.example.com/v1alpha1", kind, `spec: {text: "${schema.spec.text}"}`)
	}
	vault := harness.ChildNode("vault", "v1", "Secret", `stringData: {key: "${schema.spec.text}"}`)
	for name, c := range map[string]struct{ inner, outer, newer, asked string }{
		"the outer graph": {harness.Graph("Memo", harness.Page), harness.Graph("Note", nests("Memo"), vault), "note", "memo/a-inner"},
		"the inner graph": {harness.Graph("Memo", vault), harness.Graph("Note", nests("Memo")), "memo", "note/a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.RGDCluster(t).Sandbox(t)
			graphs := map[string]string{"memo": c.inner, "note": c.outer}
			for _, name := range []string{"memo", "note"} {
				graphs[name] = regexp.MustCompile(`text: string.*`).ReplaceAllString(graphs[name], `text: string | default=hunter2`)
				s.Activate(graphs[name])
			}
			s.Exits(0, "reconcile", "--once", "--force", "$NS-memo", "$NS-note")
			s.Apply(`{apiVersion: $NS.example.com/v1alpha1, kind: Note, metadata: {name: a}, spec: {}}`)
			s.Exits(0, "reconcile", "--once", "--force", "--wait", "$NS-memo", "$NS-note")
			s.Activate(strings.Replace(graphs[c.newer], "{id: vault,", "{id: vault, dependsOn: [],", 1))

			s.Exits(0, "eval", "$NS-"+c.asked, "schema.spec.text").WantStdout("sensitive").NeverPrinted("hunter2")
			s.Exits(0, "schema", "$NS-"+c.newer).NeverPrinted("hunter2")
		})
	}
}
