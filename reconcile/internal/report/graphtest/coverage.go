package graphtest

import (
	"context"
	"slices"
	"strconv"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// coverage records what the steps of a run have exercised. It identifies an RGD by position, as several tests may compile it.
type coverage struct {
	graphs []*definition.Compiled
	seen   once.Set[coverageEvent]
}

// A coverageEvent says that a node was rendered or found, or that an includeWhen or readyWhen was true or false.
type coverageEvent struct{ graph, path, what string }

// coverageVerb returns what must happen to a node for it to count as covered.
func coverageVerb(node *graph.Node) string {
	if node.External {
		return "found"
	}
	return "rendered"
}

func idOf(rgd *definition.Compiled) string {
	return rgd.Definition.Position(nil).String() + " " + rgd.Name()
}

func (c *coverage) include(graphs []*definition.Compiled) {
	for _, rgd := range graphs {
		if !slices.ContainsFunc(c.graphs, func(other *definition.Compiled) bool { return other == rgd || idOf(other) == idOf(rgd) }) {
			c.graphs = append(c.graphs, rgd)
		}
	}
}

// observe records what an instance exercises in its current state. It is safe for concurrent use.
func (c *coverage) observe(ctx context.Context, instance assess.Instance) {
	if instance.Phase() != assess.Converging {
		return
	}
	id := idOf(instance.Compiled)
	judged := func(test field.Path, holds bool) {
		c.seen.Add(coverageEvent{id, test.String(), strconv.FormatBool(holds)})
	}
	for _, node := range instance.Walk(ctx, assess.ForCoverage(judged)).Nodes {
		// An empty collection has rendered nothing, and a reference counts once it has found something.
		if node.Rendered && slices.ContainsFunc(node.Outcomes, func(o graph.Outcome) bool { return !node.Node.External || o.Observed.Object != nil }) {
			c.seen.Add(coverageEvent{id, node.Node.Path().String(), coverageVerb(node.Node)})
		}
	}
}

func (c *coverage) report() (report []api.GraphCoverage) {
	for _, rgd := range c.graphs {
		own, id := api.GraphCoverage{Graph: rgd.Name(), File: rgd.Definition.Position(nil).File, Gaps: []api.CoverageGap{}}, idOf(rgd)
		count := func(total, seen *int, at field.Path, gap api.CoverageGap) {
			*total++
			if c.seen.Has(coverageEvent{id, at.String(), gap.Never}) {
				*seen++
			} else {
				gap.Position = rgd.Definition.Position(at)
				own.Gaps = append(own.Gaps, gap)
			}
		}
		for _, node := range rgd.Graph.Nodes() {
			count(&own.Nodes, &own.Rendered, node.Path(), api.CoverageGap{Node: node.ID, Never: coverageVerb(node)})
			for _, test := range node.Tests() {
				for _, outcome := range []string{"true", "false"} {
					count(&own.Outcomes, &own.Seen, test.Path, api.CoverageGap{Node: node.ID, Test: test.Name, Never: outcome})
				}
			}
		}
		slices.SortStableFunc(own.Gaps, func(a, b api.CoverageGap) int { return a.Line - b.Line })
		report = append(report, own)
	}
	return report
}
