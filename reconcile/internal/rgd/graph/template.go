package graph

import (
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// A template is a JSON tree with expressions in place of some of its values.
type template struct {
	base field.Path // in the definition
	root *piece
	// slots lists the expressions, sorted by key.
	slots []slot
}

// A piece is a part of a template: an expression, a map or list that contains an expression, or a literal.
type piece struct {
	literal any
	// slot is an index into template.slots, if isSlot is set.
	slot   int
	isSlot bool
	fields map[string]*piece
	items  []*piece
}

func (p *piece) isLiteral() bool { return !p.isSlot && p.fields == nil && p.items == nil }

// hasLiteralAt reports whether the piece has a literal value at or below a path.
func (p *piece) hasLiteralAt(at field.Path) bool {
	switch {
	case p == nil || p.isSlot:
		return false
	case p.isLiteral():
		value, _ := at.Get(p.literal)
		return hasValue(value)
	case len(at) > 0 && p.fields != nil:
		return p.fields[at[0].Key].hasLiteralAt(at[1:])
	}
	return slices.ContainsFunc(slices.AppendSeq(slices.Clone(p.items), maps.Values(p.fields)), func(inner *piece) bool { return inner.hasLiteralAt(nil) })
}

// eachSlot visits the slots at or below p, in no order.
func (p *piece) eachSlot(visit func(slot int)) {
	if p.isSlot {
		visit(p.slot)
	}
	for _, inner := range p.fields {
		inner.eachSlot(visit)
	}
	for _, inner := range p.items {
		inner.eachSlot(visit)
	}
}

func hasValue(root any) (found bool) {
	field.Leaves(root, func(_ field.Path, leaf any) { found = found || leaf != nil })
	return found
}

func (t *template) add(s slot) *piece {
	t.slots = append(t.slots, s)
	return &piece{slot: len(t.slots) - 1, isSlot: true}
}

// relative returns a slot's path relative to the template.
func (t *template) relative(s slot) field.Path { return s.path[len(t.base):] }

// container builds the piece for a value by calling part on each entry. It returns a literal if no entry has an expression.
func container(value any, part func(field.Step, any) *piece) *piece {
	p, literal := &piece{}, true
	for _, key := range sortedKeys(field.At[Object](value)) {
		if p.fields == nil {
			p.fields = map[string]*piece{}
		}
		p.fields[key] = part(field.Step{Key: key}, value.(Object)[key])
		literal = literal && p.fields[key].isLiteral()
	}
	for i, item := range field.At[[]any](value) {
		p.items = append(p.items, part(field.Step{Index: i, IsIndex: true}, item))
		literal = literal && p.items[i].isLiteral()
	}
	if literal {
		return &piece{literal: value}
	}
	return p
}

// fill builds the JSON value from a value for each slot. The result shares its literal parts with the template.
func (p *piece) fill(values []any) any {
	switch {
	case p.isSlot:
		return values[p.slot]
	case p.fields != nil:
		object := make(Object, len(p.fields))
		for key, inner := range p.fields {
			if value := inner.fill(values); !expr.IsOmitted(value) {
				object[key] = value
			}
		}
		return object
	case p.items != nil:
		list := make([]any, 0, len(p.items))
		for _, inner := range p.items {
			if value := inner.fill(values); !expr.IsOmitted(value) {
				list = append(list, value)
			}
		}
		return list
	}
	return p.literal
}

// locate follows a path of the rendered object through the template. It returns the last piece reached, and its template path.
// Values holds the value of each slot, or is nil if no list item was omitted.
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
		if item.isSlot && values != nil && expr.IsOmitted(values[item.slot]) {
			continue
		}
		if rendered--; rendered < 0 {
			return item, i
		}
	}
	return nil, 0
}
