package graph

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// Origin returns the part of the template that produces the value at a path in the child, or else its nearest parent.
func (c Child) Origin(at field.Path) Origin {
	if c.source == nil {
		return Origin{}
	}
	body := c.Node.body
	p, written := body.root.locate(at, c.source.values)
	origin := Origin{Path: slices.Concat(body.base, written)}
	if p.isSlot {
		s := body.slots[p.slot]
		origin.Expression, origin.Inputs = s.expression.Text, c.source.walk.inputs(c.Node, s, c.source.scope)
		if c.source.walk.spellsOutSecret(c.Node, s) {
			origin.Expression = masked
		}
	}
	if p.isSlot || len(written) == len(at) {
		p.eachSlot(func(i int) { origin.addReads(c.Node, body.slots[i]) })
	}
	return origin
}

func (o *Origin) addReads(n *Node, s slot) {
	for _, mention := range s.expression.Variables {
		if i := slices.IndexFunc(n.iterators, func(it iterator) bool { return it.name == mention.Name }); i >= 0 {
			o.addReads(n, n.iterators[i].list)
		} else if mention.Name == instanceVariable {
			o.ReadsInstance = true
		} else {
			o.ReadsNodes = true
		}
	}
}
