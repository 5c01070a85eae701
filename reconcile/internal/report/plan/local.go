package plan

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// localChanges indexes the changes that the local comparison found in one child, for lookups by field.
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

// wantedAt returns the locally desired value at a change's path. The server's response may normalize or rewrite it.
func (l *localChanges) wantedAt(change delta.Change) any {
	if at := l.index.At(change.Path); len(at) > 0 {
		return l.list[at[0]].Desired
	}
	return change.Desired
}

// has reports whether a local change has the same effect as change, whose desired value is wanted.
func (l *localChanges) has(change delta.Change, wanted any) bool {
	if removesItem(change) && l.shrinking[change.Path.Field().String()] {
		return true // which index is removed depends on how the other items line up
	}
	for i := range l.index.Overlapping(change.Path) {
		if other := l.list[i]; len(other.Path) != len(change.Path) || object.Digest(other.Desired) == object.Digest(wanted) {
			return true
		}
	}
	return false
}
