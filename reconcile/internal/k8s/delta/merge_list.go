package delta

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// items merges a keyed list or a set.
func (m *merger) items(s *kinds.MergeSchema, desired, live []any, ours fieldSet) (any, bool) {
	if len(live) > 0 && hasUnknownKey(s, desired) {
		return field.Unknown, true // which items stay cannot be told
	}
	ids, liveIDs := itemIDs(s, desired), itemIDs(s, live)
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
		m.enterItem(ids[i], positions[i])
		value, changed := m.value(elementOf(s), want, current, owned)
		m.leave()
		declared[i], touched = orNil(value), touched || changed || current == absent
	}
	m.unsure = m.unsure || stillOurs != ours.children()
	if !touched && len(live) == len(desired) {
		return live, false
	}
	rest, changed := m.undeclaredItems(s, live, liveIDs, ids, ours)
	if !touched && !changed && countPresent(rest)+len(desired) == len(live) {
		return live, false
	}
	merged := interleave(declared, positions, rest)
	if len(merged) == 0 && desired != nil {
		m.noteEmptied(s, merged)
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

// undeclaredItems returns, by live position, what becomes of the items that are
// not declared. The others are absent, and so is a duplicate of one of them.
func (m *merger) undeclaredItems(s *kinds.MergeSchema, live []any, liveIDs, declaredIDs []string, ours fieldSet) (rest []any, touched bool) {
	declared := make(map[string]bool, len(declaredIDs))
	for _, id := range declaredIDs {
		declared[id] = true
	}
	rest = slices.Clone(live)
	for i, id := range liveIDs {
		if declared[id] {
			rest[i] = absent
		} else if owned := ours.item(id); owned != nil {
			m.enterItem(id, i)
			value, changed := m.drop(elementOf(s), live[i], owned, false)
			m.leave()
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

// interleave orders a merged list as the server does. The declared items keep
// their order. Before each come the other live items up to the next declared
// one that is live, or all of them if that one has been passed.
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
