//go:build !noserver

package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

var gateFlags = []string{"diff", "$NS-note", "--gate", "--kro-user=kro", "--kro-group=system:masters", "-f", "head.yaml"}

func TestAPlanSeparatesTheMergeFromAPromotion(t *testing.T) {
	t.Parallel()
	s := harness.PinnedNotes(harness.RGDCluster(t).Sandbox(t))
	if r := s.Exits(0, "diff", "$NS-note").WantStdout("No changes"); r.Stderr != "" {
		t.Errorf("a converged fleet has warnings:\n%s", r)
	}
	s.Exits(0, "eval", "$NS-note/old", "page.data.text").WantStdout("^first$")

	s.Pin("Note/new", "latest")
	s.Write("head.yaml", harness.Manual(harness.Graph("Note", harness.Vault)))
	var got []string
	for _, p := range harness.PlanOf(s.Exits(1, "diff", "-f", "head.yaml", "-o", "json")).Instances {
		for _, o := range p.Objects {
			got = append(got, fmt.Sprint(o.Action, " ", o.Object.Name, " ", p.Revision, " ", p.OnPromotion))
		}
	}
	harness.WantStrings(t, "the plan", got, "create new-vault 3 false", "delete new-page 3 false", "create old-vault 1 true", "delete old-page 1 true")

	// The gate fails on a delete that only a promotion brings.
	s.Pin("Note/new", "2")
	s.Exits(1, gateFlags...).WantStdout(`old \(once promoted from revision 1\)`, "Once promoted: 2 to create, 2 to delete", "The gate fails on: delete")
	s.Write("head.yaml", harness.Manual(harness.Graph("Note", harness.PageSaying("third"))))
	s.Exits(0, gateFlags...).WantStdout("first -> third", "second -> third")
}

func TestAChangeOfPinOrStrategyIsPlanned(t *testing.T) {
	t.Parallel()
	s := harness.PinnedNotes(harness.RGDCluster(t).Sandbox(t))
	second := harness.Graph("Note", harness.PageSaying("second"))
	pinned := func(revision string) string {
		return strings.Replace(harness.Instance("Note", "old"), "{name: old}", "{name: old, annotations: {kro.run/graph-revision: '"+revision+"'}}", 1)
	}
	for _, c := range []struct {
		name, head string
		code       int
		says       string
	}{
		{"a promotion", pinned("2"), 0, "first -> second +instance"},
		{"a pin to no revision", pinned("7"), 1, "revision 7 .* does not exist"},
		{"a pin to the revision that the merge issues", harness.Manual(harness.Graph("Note", harness.PageSaying("third"))) + pinned("3"), 0, "first -> third"},
		{"the strategy Latest", second, 0, "first -> second +definition"},
		{"a changed default", strings.Replace(harness.Manual(second), "text: string", "text: string | default=a", 1), 1, "reaches pinned instances"},
		{"a status field of kro's", strings.Replace(harness.Manual(second), "    spec:", "    status: {graphRevision: '${page.data.text}'}\n    spec:", 1), 1, "reserves the status fields"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s.Write("head.yaml", c.head)
			s.In(t).Exits(c.code, gateFlags...).WantStdout(c.says)
		})
	}
}

func TestAStrategyIsRefusedWhereKroDoesNotPin(t *testing.T) {
	t.Parallel()
	s, graph := harness.RGDCluster(t).Sandbox(t), harness.Graph("Note", harness.Page)
	s.Activate(graph)
	s.InstallCRD(graph, nil)
	s.Write("head.yaml", harness.Manual(graph))
	s.Exits(1, append(gateFlags, "--kro-version=0.11")...).WantStdout("feature gate GraphRevisionPinning is off")
	s.Exits(2, append(gateFlags, "--kro-version=0.10")...).WantStderr("has no spec.rollout")
}
