package graph

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestARevisedResultEqualsANewWalk(t *testing.T) {
	const size = 6
	// What a node is observed as. The others read its one value, or miss it.
	answers := rapid.SampledFrom([]Observed{
		{Object: Object{"data": Object{"k": "on"}}}, {Object: Object{"data": Object{"k": "off"}}},
		{Object: Object{}}, {}, {Err: errors.New("refused")},
	})
	summary := func(r *Result) []string {
		return mapped(r.Nodes, func(n NodeResult) string {
			return fmt.Sprint(n.Node.ID, n.State, n.BlockedBy, rendered(r, n.Node.ID, "data"))
		})
	}
	revised := 0
	rapid.Check(t, func(rt *rapid.T) {
		resources, observed := []string{configMap("n0", "a", "")}, map[string]Observed{}
		for i := 1; i < size; i++ {
			id, above := fmt.Sprint("n", i), rapid.IntRange(0, i-1)
			extra := rapid.SampledFrom([]string{"", fmt.Sprintf(`includeWhen: ['${n%d.data.k == "on"}']`, above.Draw(rt, "switch")),
				fmt.Sprintf(`readyWhen: ['${%s.data.k == "on"}']`, id)}).Draw(rt, "extra")
			resources = append(resources, configMap(id, fmt.Sprintf("${n%d.data.k}", above.Draw(rt, "input")), extra))
		}
		g := mustCompile(t, "", resources...)
		for _, n := range g.nodes {
			observed[n.ID] = Observed{Object: Object{"data": Object{"k": "on"}}}
		}
		walk := func() *Result {
			return g.Walk(t.Context(), instance(t, ""), WalkOptions{Child: func(_ context.Context, c Child) Observed { return observed[c.Node.ID] }})
		}
		for r, steps := walk(), 5; steps > 0; steps-- {
			n := g.nodes[rapid.IntRange(0, size-1).Draw(rt, "node")]
			observed[n.ID] = answers.Draw(rt, "answer")
			if !r.Revise([]*Node{n}, func(*Node) {}) {
				return
			}
			revised++
			if got, want := fmt.Sprintf("%q", summary(r)), fmt.Sprintf("%q", summary(walk())); got != want {
				rt.Fatalf("got  %s\nwant %s", got, want)
			}
		}
	})
	if revised == 0 {
		t.Error("no result was revised")
	}
}
