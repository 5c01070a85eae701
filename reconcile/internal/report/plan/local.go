package plan

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// localChanges are those of one child by the local comparison, to be asked about many fields.
type localChanges struct {
	list  []delta.Change
	index *field.Index
	// shrinking holds the lists that lose an item.
	shrinking map[string]bool
}

func newLocalChanges(list []delta.Change) *localChanges {
	l := &localChanges{list: list, index: delta.IndexOf(list), shrinking: map[string]bool{}}
	for _, change := range list {
		if removesItem(change) {
			l.shrinking[change.Path.Field().String()] = true
		}
	}
	return l
}

func removesItem(c delta.Change) bool {
	return c.Desired == nil && len(c.Path) > 0 && c.Path[len(c.Path)-1].IsIndex
}

// wantedAt returns the value for a change's path. The server's answer can be spelt otherwise, or rewritten.
func (l *localChanges) wantedAt(change delta.Change) any {
	if at := l.index.At(change.Path); len(at) > 0 {
		return l.list[at[0]].Desired
	}
	return change.Desired
}

// has reports whether one of them does the same as a change, given the value that this wants.
func (l *localChanges) has(change delta.Change, wanted any) bool {
	if removesItem(change) && l.shrinking[change.Path.Field().String()] {
		return true // which item of a list goes depends on how the others line up
	}
	for i := range l.index.Overlapping(change.Path) {
		if other := l.list[i]; len(other.Path) != len(change.Path) || object.Digest(other.Desired) == object.Digest(wanted) {
			return true
		}
	}
	return false
}
