package graph

import (
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// order links the nodes to their dependencies, and sorts them or reports the cycles.
func (c *compiler) order() {
	for i, n := range c.declared {
		n.index = i
	}
	for _, n := range c.declared {
		n.gates, n.needs = c.referencedNodes(n.includeWhen), c.referencedNodes(n.inputs())
	}
	sorted := make([]bool, len(c.declared))
	next := func(n *Node) bool {
		return !sorted[n.index] && !slices.ContainsFunc(n.needs, func(d *Node) bool { return !sorted[d.index] })
	}
	for len(c.graph.nodes) < len(c.declared) {
		if i := slices.IndexFunc(c.declared, next); i >= 0 {
			sorted[i], c.graph.nodes = true, append(c.graph.nodes, c.declared[i])
			continue
		}
		cycle := findCycle(c.declared[slices.Index(sorted, false)], sorted)
		c.reportCycle(cycle)
		for _, n := range cycle {
			sorted[n.index], c.graph.nodes = true, append(c.graph.nodes, n)
		}
	}
	if !c.failed() {
		c.graph.assignLevels()
	}
}

// inputs returns the expressions of the node's includeWhen, forEach and template.
func (n *Node) inputs() []slot {
	return slices.Concat(n.includeWhen, mapped(n.iterators, func(it iterator) slot { return it.list }), n.body.slots)
}

// referencedNodes returns the nodes that the expressions refer to, in the order of the definition.
func (c *compiler) referencedNodes(slots []slot) []*Node {
	var nodes []*Node
	for _, s := range slots {
		for _, mention := range s.expression.Variables {
			if n := c.graph.byID[mention.Name]; n != nil {
				nodes = append(nodes, n)
			}
		}
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return a.index - b.index })
	return slices.Compact(nodes)
}

// findCycle follows unsorted dependencies until a node repeats. Every unsorted node has such a dependency.
func findCycle(n *Node, sorted []bool) []*Node {
	var trail []*Node
	for !slices.Contains(trail, n) {
		trail = append(trail, n)
		n = n.needs[slices.IndexFunc(n.needs, func(d *Node) bool { return !sorted[d.index] })]
	}
	return trail[slices.Index(trail, n):]
}

func (c *compiler) reportCycle(cycle []*Node) {
	first, second := cycle[0], cycle[1%len(cycle)]
	message := "dependency cycle: " + strings.Join(append(idsOf(cycle), first.ID), " -> ")
	hint := "each resource uses the next, so none can be created first; compute the shared value from schema instead"
	if first == second {
		hint = "a resource can refer to itself only in readyWhen"
	}
	for _, s := range first.inputs() {
		if i := slices.IndexFunc(s.expression.Variables, func(m expr.Mention) bool { return m.Name == second.ID }); i >= 0 {
			p := c.mistake(s.path, "%s", message)
			p.Offset, p.Hint = s.expression.Variables[i].Offset, hint
			return
		}
	}
}

// assignLevels sets each node's index, DependsOn and levels, and groups the nodes by level.
func (g *Graph) assignLevels() {
	for i, n := range g.nodes {
		n.index = i
		for _, d := range n.needs {
			n.DependsOn, n.Level = append(n.DependsOn, d.ID), max(n.Level, d.Level+1)
		}
		if n.Level == len(g.levels) {
			g.levels = append(g.levels, nil)
		}
		g.levels[n.Level] = append(g.levels[n.Level], n)
	}
	heights := make([]int, len(g.nodes))
	for i, n := range slices.Backward(g.nodes) {
		n.lastLevel = len(g.levels) - 1 - heights[i]
		for _, d := range n.needs {
			heights[d.index] = max(heights[d.index], heights[i]+1)
		}
	}
}

func idsOf(nodes []*Node) []string { return mapped(nodes, func(n *Node) string { return n.ID }) }
