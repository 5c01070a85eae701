package delta

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// items merges a keyed list or a set.
func (m *merger) items(path field.Path, s *kinds.MergeSchema, desired, live []any, ours fieldSet) (any, bool) {
	if len(live) > 0 && hasUnknownKey(s, desired) {
		return field.Unknown, true // it is unknown which live items would remain
	}
	ids := itemIDs(s, desired)
	liveIDs := ids
	if !slices.EqualFunc(ids, live, func(id string, item any) bool { return hasID(s, item, id) }) {
		liveIDs = itemIDs(s, live)
	}
	positions := match(ids, liveIDs)
	touched := !slices.IsSorted(positions)
	declared := make([]any, len(desired))
	stillOurs := 0
	for i, want := range desired {
		current, owned := absent, ours.item(ids[i])
		if positions[i] >= 0 {
			current = live[positions[i]]
		}
		if owned.isMember() {
			stillOurs++
		} else {
			m.unsure = true
		}
		value, changed := m.value(append(path, field.Step{Key: ids[i], Index: positions[i], IsIndex: true}), elementOf(s), want, current, owned)
		declared[i], touched = orNil(value), touched || changed || current == absent
	}
	m.unsure = m.unsure || stillOurs != ours.children()
	if !touched && len(live) == len(desired) {
		return live, false
	}
	rest, changed := m.undeclaredItems(path, s, live, liveIDs, ids, ours)
	if !touched && !changed && countPresent(rest)+len(desired) == len(live) {
		return live, false
	}
	merged := interleave(declared, positions, rest)
	if len(merged) == 0 && desired != nil {
		m.noteEmptied(path, s, merged)
	}
	return merged, true
}

func hasUnknownKey(s *kinds.MergeSchema, items []any) bool {
	return slices.ContainsFunc(items, func(item any) bool {
		object, ok := item.(Object)
		if !ok {
			return item == field.Unknown
		}
		return slices.ContainsFunc(s.Keys, func(key string) bool { return object[key] == field.Unknown })
	})
}

// undeclaredItems returns, at their live positions, what remains of the items that are not declared. The positions of declared
// items, and of their duplicates, hold absent.
func (m *merger) undeclaredItems(path field.Path, s *kinds.MergeSchema, live []any, liveIDs, declaredIDs []string, ours fieldSet) (rest []any, touched bool) {
	declared := sets.New(declaredIDs...)
	rest = slices.Clone(live)
	for i, id := range liveIDs {
		if declared.Has(id) {
			rest[i] = absent
		} else if owned := ours.item(id); owned != nil {
			value, changed := m.drop(append(path, field.Step{Key: id, Index: i, IsIndex: true}), elementOf(s), live[i], owned, false)
			rest[i], touched = value, touched || changed
		}
	}
	return rest, touched
}

func countPresent(items []any) (n int) {
	for _, item := range items {
		if item != absent {
			n++
		}
	}
	return n
}

// interleave orders a merged list as the server does. Declared items keep their order. Each is preceded by the undeclared live
// items up to the next declared item that is live, or by all the remaining ones if that item's position has already been passed.
func interleave(declared []any, positions []int, rest []any) []any {
	merged := make([]any, 0, len(declared)+len(rest))
	next, anchor := 0, 0
	takeUntil := func(end int) {
		if end < next {
			end = len(rest)
		}
		for ; next < end; next++ {
			if rest[next] != absent {
				merged = append(merged, rest[next])
			}
		}
	}
	for i, item := range declared {
		for anchor = max(anchor, i); anchor < len(declared) && positions[anchor] < 0; {
			anchor++
		}
		if anchor < len(declared) {
			takeUntil(positions[anchor])
		} else {
			takeUntil(len(rest))
		}
		merged = append(merged, item)
	}
	takeUntil(len(rest))
	return merged
}
