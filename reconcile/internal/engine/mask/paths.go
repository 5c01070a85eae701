package mask

import (
	"slices"
	"sync"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
)

// A pathSet holds sensitive paths, and indexes them on first use. A nil pathSet is empty.
type pathSet struct {
	paths []field.Path
	once  sync.Once
	// inAnyItem indexes the paths without their list indexes.
	exact, inAnyItem *field.Index
}

func (p *pathSet) list() []field.Path {
	if p == nil {
		return nil
	}
	return p.paths
}

func (p *pathSet) indexed() *pathSet {
	p.once.Do(func() { p.exact, p.inAnyItem = field.NewIndex(p.paths), field.IndexBy(p.paths, field.Path.Field) })
	return p
}

func (p *pathSet) cover(at field.Path) bool { return p != nil && p.indexed().exact.Covers(at) }

// coverSomeItem is like cover, but ignores list indexes.
func (p *pathSet) coverSomeItem(at field.Path) bool {
	return p != nil && p.indexed().inAnyItem.Covers(at.Field())
}

// touchedBy returns the paths that overlap a change, by its path in either the object or the template.
func (p *pathSet) touchedBy(changes []delta.Change) *pathSet {
	var changed []field.Path
	for _, c := range changes {
		changed = append(changed, c.Path)
		if c.Template != nil {
			changed = append(changed, c.Template)
		}
	}
	index := field.NewIndex(changed)
	return &pathSet{paths: slices.DeleteFunc(slices.Clone(p.list()), func(secret field.Path) bool { return !index.Overlaps(secret) })}
}

// A declaration is a scalar value and the path of its field, without list indexes.
type declaration struct {
	field string
	value any
}

// openDeclarations returns the declarations of a template that are not in a sensitive field.
func openDeclarations(t Template) map[declaration]bool {
	open, sensitive := map[declaration]bool{}, field.NewIndex(append(slices.Clip(t.Sensitive), lastAppliedPath))
	field.Leaves(t.Rendered, func(at field.Path, value any) {
		if !sensitive.Covers(at) {
			open[declaration{at.Field().String(), value}] = true
		}
	})
	return open
}
