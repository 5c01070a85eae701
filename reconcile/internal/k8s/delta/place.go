package delta

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A place is a position in a live object, with what the desired object and
// managedFields have for it.
type place struct {
	path, template field.Path
	// declared is the desired value, or absent.
	declared any
	owners   claims
	// sealed is set inside an atomic value, whose owners own all of it.
	sealed bool
}

func (a Applier) rootPlace(desired, live Object) place {
	return place{declared: desired, owners: a.claimsOf(live)}
}

func (p place) field(name string) place {
	child := p.below(step{name: name}, p.path.Key(name))
	if child.declared = get(asObject(p.declared), name); child.declared != absent {
		child.template = p.template.Key(name)
	}
	return child
}

// item leads to a list item, which is at position declaredAt of the desired
// list, if that is in range.
func (p place) item(id string, position, declaredAt int) place {
	child := p.below(step{name: id, isItem: true}, p.path.Index(position))
	if items := asList(p.declared); declaredAt >= 0 && declaredAt < len(items) {
		child.declared, child.template = items[declaredAt], p.template.Index(declaredAt)
	}
	return child
}

func (p place) below(st step, path field.Path) place {
	child := place{path: path, declared: absent, owners: p.owners, sealed: p.sealed}
	if !p.sealed {
		child.owners = p.owners.at(st)
	}
	return child
}
