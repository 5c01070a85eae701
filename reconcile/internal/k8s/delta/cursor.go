package delta

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A cursor is a position in a live object, with the desired value and the field managers at that position.
type cursor struct {
	path, template field.Path
	// declared is the desired value, or absent.
	declared any
	owners   claims
	// inAtomic is set inside an atomic value, whose owners own all of it.
	inAtomic bool
}

func (a Applier) rootCursor(desired, live Object) cursor {
	return cursor{declared: desired, owners: a.claimsOf(live)}
}

func (p cursor) field(name string) cursor {
	child := p.below(field.Step{Key: name}, p.path.Key(name))
	if child.declared = get(asObject(p.declared), name); child.declared != absent {
		child.template = p.template.Key(name)
	}
	return child
}

// item moves to a list item. If declaredAt is in range, it is the item's index in the desired list.
func (p cursor) item(id string, position, declaredAt int) cursor {
	child := p.below(field.Step{Key: id, IsIndex: true}, p.path.Index(position))
	if items := asList(p.declared); declaredAt >= 0 && declaredAt < len(items) {
		child.declared, child.template = items[declaredAt], p.template.Index(declaredAt)
	}
	return child
}

func (p cursor) below(step field.Step, path field.Path) cursor {
	child := cursor{path: path, declared: absent, owners: p.owners, inAtomic: p.inAtomic}
	if !p.inAtomic {
		child.owners = p.owners.at(step)
	}
	return child
}
