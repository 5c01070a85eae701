package graph

import (
	"encoding/json"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// checkCopies reports the first node that every instance has, and whose copies of other templates
// alone are too large for an object. A walk would find that too, but only after all the megabytes before it.
func (c *compiler) checkCopies() {
	if c.failed() {
		return
	}
	sizes, optional := copySizes{graph: c.graph, known: map[*piece]expr.Bytes{}}, map[*Node]bool{}
	for _, n := range c.graph.nodes {
		optional[n] = n.External || n.Collection || len(n.includeWhen) > 0 || slices.ContainsFunc(n.needs, func(d *Node) bool { return optional[d] && !d.External })
		if optional[n] {
			continue
		}
		var total expr.Bytes
		for _, s := range n.body.slots {
			if total += sizes.ofCopy(s, nil); total.TooLarge() {
				c.mistake(s.path, "%s: %s", label(s.path), expr.ObjectTooLarge).Hint = "each copy of another resource holds all that this has copied"
				return
			}
		}
	}
}

// copySizes tells the least bytes of JSON that parts of templates come to.
type copySizes struct {
	graph *Graph
	known map[*piece]expr.Bytes
}

// ofCopy is that of a part of an expression's result. It is 0 unless the expression only names a part of a template.
func (c copySizes) ofCopy(s slot, part field.Path) expr.Bytes {
	x := s.expression
	if len(x.Reads) != 1 || x.Code() != x.Reads[0].String() {
		return 0
	}
	n, at := c.graph.byID[x.Reads[0].Variable], slices.Concat(x.Reads[0].Path, part)
	if n == nil || n.External || n.Collection || len(at) > maxDepth || at.HasPrefix(field.Keys("status")) {
		return 0
	}
	p := n.body.root
	for ; len(at) > 0 && p != nil && p.fields != nil; at = at[1:] {
		p = p.fields[at[0].Key]
	}
	switch {
	case p == nil:
		return 0
	case len(at) == 0:
		return c.of(n, p)
	case p.isSlot:
		return c.ofCopy(n.body.slots[p.slot], at)
	}
	value, _ := at.Get(p.literal)
	return literalSize(value)
}

func (c copySizes) of(n *Node, p *piece) expr.Bytes {
	size, done := c.known[p]
	if done {
		return size
	}
	size = literalSize(p.literal)
	if p.isSlot {
		size = c.ofCopy(n.body.slots[p.slot], nil)
	}
	for key, inner := range p.fields {
		size += expr.Bytes(len(key)+len(`"":,`)) + c.of(n, inner)
	}
	for _, inner := range p.items {
		size += c.of(n, inner)
	}
	c.known[p] = size
	return size
}

func literalSize(value any) expr.Bytes {
	if value == nil {
		return 0
	}
	encoded, _ := json.Marshal(value) // it was read as JSON
	return expr.Bytes(len(encoded))
}
