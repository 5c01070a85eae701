//go:build !noserver

package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestDiffDryRunsOnlyWhatChanges(t *testing.T) {
	t.Parallel()
	const fleet = 25
	graph := harness.NoteGraph + `
    - id: cover
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${page.metadata.name}-cover"}, data: {colour: red}}
    - id: index
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${cover.metadata.name}-index"}}
`
	var instances, covers []string
	for i := range fleet {
		instances = append(instances, strings.Replace(harness.NoteInstance, "first", fmt.Sprintf("note%02d", i), 1))
		covers = append(covers, fmt.Sprintf("note%02d-cover", i))
	}
	s := harness.NewSandbox(t)
	s.Write("graph.yaml", graph)
	s.Write("edited.yaml", strings.Replace(graph, "colour: red", "colour: blue", 1))
	s.WithStdin(strings.Join(instances, "---")).Exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "-")

	for _, tc := range []struct {
		args    string
		code    int
		dryRuns []string
	}{
		{"-f graph.yaml", 0, nil},
		{"-f edited.yaml", 1, covers},
		{"-f edited.yaml --local", 1, nil},
	} {
		requests := s.RequestsDuring(func() { s.Exits(tc.code, strings.Fields("diff "+tc.args)...) })
		var dryRuns []string
		for _, r := range harness.Filter(requests, func(r cluster.Request) bool { return !r.IsRead() }) {
			dryRuns = append(dryRuns, r.Name)
			if !r.DryRun {
				t.Errorf("diff %s sent %s", tc.args, r)
			}
		}
		slices.Sort(dryRuns)
		if !slices.Equal(dryRuns, tc.dryRuns) {
			t.Errorf("diff %s: got dry runs of %v, want %v", tc.args, dryRuns, tc.dryRuns)
		}
		if reads := harness.Filter(requests, cluster.Request.IsRead); len(reads) >= fleet {
			t.Errorf("diff %s reads for each instance: %v", tc.args, reads)
		}
	}
}
