package graph

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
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

// locate follows a path of the rendered object through the template. It returns the last piece reached, and its template path.
func (p *piece) locate(at field.Path, values []any) (last *piece, written field.Path) {
	for _, step := range at {
		next := p.fields[step.Key]
		switch {
		case p.isLiteral():
			if value, found := (field.Path{step}).Get(p.literal); found {
				next = &piece{literal: value}
			}
		case step.IsIndex:
			next, step.Index = p.item(step.Index, values)
		}
		if next == nil {
			break
		}
		p, written = next, append(written, step)
	}
	return p, written
}

// item returns the piece behind an index of the rendered list, and its index in the template. They differ after an omitted item.
func (p *piece) item(rendered int, values []any) (*piece, int) {
	for i, item := range p.items {
		if item.isSlot && expr.IsOmitted(values[item.slot]) {
			continue
		}
		if rendered--; rendered < 0 {
			return item, i
		}
	}
	return nil, 0
}
