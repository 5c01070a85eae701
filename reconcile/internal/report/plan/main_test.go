//go:build !noserver

package plan_test

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// stored returns a sandbox whose cluster stores the graph Note with the given nodes, which is also in graph.yaml. Its instance a is converged.
func stored(t *testing.T, nodes ...string) *harness.Sandbox {
	t.Helper()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Write("graph.yaml", harness.Graph("Note", nodes...))
	s.Apply(harness.Graph("Note", nodes...))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.Apply(harness.Instance("Note", "a"))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	return s
}

// planEdit plans the graph Note with other nodes.
func planEdit(s *harness.Sandbox, code int, nodes []string, flags ...string) harness.Result {
	s.T.Helper()
	s.Write("edited.yaml", harness.Graph("Note", nodes...))
	return s.Exits(code, append([]string{"diff", "$NS-note", "-f", "edited.yaml"}, flags...)...)
}
