package mask

import (
	"slices"
	"sync"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
)

// places holds sensitive paths, and indexes them on first use. Nil holds none.
type places struct {
	paths []field.Path
	once  sync.Once
	// inAnyItem has the paths without their list positions.
	exact, inAnyItem *field.Index
}

func (p *places) list() []field.Path {
	if p == nil {
		return nil
	}
	return p.paths
}

func (p *places) indexed() *places {
	p.once.Do(func() { p.exact, p.inAnyItem = field.NewIndex(p.paths), field.IndexBy(p.paths, field.Path.Field) })
	return p
}

func (p *places) cover(at field.Path) bool { return p != nil && p.indexed().exact.Covers(at) }

// coverSomeItem is cover at whatever list positions.
func (p *places) coverSomeItem(at field.Path) bool {
	return p != nil && p.indexed().inAnyItem.Covers(at.Field())
}

// touchedBy returns those that some changes bear on, in the object or in its template.
func (p *places) touchedBy(changes []delta.Change) *places {
	var changed []field.Path
	for _, c := range changes {
		changed = append(changed, c.Path)
		if c.Template != nil {
			changed = append(changed, c.Template)
		}
	}
	index := field.NewIndex(changed)
	return &places{paths: slices.DeleteFunc(slices.Clone(p.list()), func(secret field.Path) bool { return !index.Overlaps(secret) })}
}

// A declaration is a scalar in a field, at whatever list position.
type declaration struct {
	field string
	value any
}

// openDeclarations returns those that a template makes at a place that is not sensitive.
func openDeclarations(t Template) map[declaration]bool {
	open, sensitive := map[declaration]bool{}, field.NewIndex(append(slices.Clip(t.Sensitive), lastAppliedPath))
	field.Leaves(t.Rendered, func(at field.Path, value any) {
		if !sensitive.Covers(at) {
			open[declaration{at.Field().String(), value}] = true
		}
	})
	return open
}
