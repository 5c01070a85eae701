package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// Between returns the differences in content from before to after, such as a live object and the response to an apply. Field
// managers are read from before. Desired is only used to fill in Change.Template.
func (a Applier) Between(desired, before, after Object) []Change {
	d := differ{kind: a.Kind}
	root := a.rootCursor(desired, before)
	d.fields(root, a.Kind.MergeSchema(), before, after)
	if isSecret(a.Kind) {
		for i := range d.changes {
			traceStringData(&d.changes[i], desired, root.owners)
		}
	}
	return d.changes
}

type differ struct {
	kind    *kinds.Kind
	changes []Change
}

func (d *differ) add(at cursor, before, after any) {
	change := Change{Path: at.path, Template: at.template, Live: orNil(before), Desired: orNil(after)}
	switch {
	case at.owners.has(ourApply):
		change.Ours = true
	case before != absent || at.inAtomic:
		at.owners.latest(otherManager).attribute(&change)
	}
	d.changes = append(d.changes, change)
}

func (d *differ) value(at cursor, f kinds.Field, before, after any) {
	if isTyped(f) {
		before, after = withoutNull(f, before), withoutNull(f, after)
	}
	if equal(before, after) || isUnset(f, before) && isUnset(f, after) {
		return
	}
	s := mergeSchemaOf(f, after, before, at.owners)
	at.inAtomic = at.inAtomic || s.Atomic
	found := len(d.changes)
	switch {
	case bothAre[Object](before, after):
		d.fields(at, s, asObject(before), asObject(after))
		if after == absent && at.owners.has(ourApply) {
			for i := found; i < len(d.changes); i++ {
				d.changes[i].Ours = d.changes[i].Manager == "" // defaults are removed with the struct that we drop
			}
		}
	case bothAre[[]any](before, after) && mergesByItem(s) && !at.inAtomic:
		d.keyedItems(at, s, asList(before), asList(after))
	case bothAre[[]any](before, after):
		d.orderedItems(at, s, asList(before), asList(after))
	default:
		d.add(at, before, after)
	}
	// An empty map or list that is added or removed is a change too.
	addedOrRemoved := (before == absent || after == absent) && !f.ZeroIsUnset
	if addedOrRemoved && len(d.changes) == found {
		d.add(at, before, after)
	}
}

func withoutNull(f kinds.Field, value any) any {
	switch {
	case value != nil:
		return value
	case f.Default != nil:
		return f.Default
	default:
		return absent
	}
}

// bothAre reports whether each value is a T or absent.
func bothAre[T any](a, b any) bool {
	_, first := a.(T)
	_, second := b.(T)
	return (first || a == absent) && (second || b == absent)
}

func (d *differ) fields(at cursor, s *kinds.MergeSchema, before, after Object) {
	var names []string
	for name, value := range after {
		if !equal(get(before, name), value) {
			names = append(names, name)
		}
	}
	for name := range before {
		if _, kept := after[name]; !kept {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		child := at.field(name)
		derived := child.declared == absent && isAnnotation(at.path, name, derivedAnnotations)
		if isContent(d.kind, at.path, name) && !derived {
			d.value(child, fieldOf(s, name), get(before, name), get(after, name))
		}
	}
}

// item compares two list items, one of which may be absent.
func (d *differ) item(at cursor, list *kinds.MergeSchema, before, after any) {
	if before != absent && after != absent || field.HasUnknown(after) {
		d.value(at, elementOf(list), before, after)
	} else {
		d.add(at, before, after)
	}
}

func (d *differ) keyedItems(at cursor, s *kinds.MergeSchema, before, after []any) {
	beforeIDs, afterIDs := itemIDs(s, before), itemIDs(s, after)
	origins := match(afterIDs, beforeIDs)
	d.order(at, s, before, origins)
	pairRekeyed(s, before, after, origins)
	declaredAt := match(afterIDs, itemIDs(s, asList(at.declared)))
	kept := make([]bool, len(before))
	for i, from := range origins {
		if from < 0 {
			d.item(at.item(afterIDs[i], i, declaredAt[i]), s, absent, after[i])
			continue
		}
		kept[from] = true
		d.item(at.item(beforeIDs[from], from, declaredAt[i]), s, before[from], after[i])
	}
	for i, item := range before {
		if !kept[i] {
			d.item(at.item(beforeIDs[i], i, -1), s, item, absent)
		}
	}
}

// order records a change if the items that are in both lists are in a different order.
func (d *differ) order(at cursor, s *kinds.MergeSchema, before []any, origins []int) {
	staying := slices.DeleteFunc(slices.Clone(origins), func(from int) bool { return from < 0 })
	if slices.IsSorted(staying) {
		return
	}
	keys := func(positions []int) (keys []any) {
		for _, i := range positions {
			keys = append(keys, keyLabel(s, before[i]))
		}
		return keys
	}
	d.add(at, keys(slices.Sorted(slices.Values(staying))), keys(staying))
}

// keyLabel formats an item's merge keys, such as web or 80/TCP.
func keyLabel(s *kinds.MergeSchema, item any) any {
	if len(s.Keys) == 0 {
		return item
	}
	parts := make([]string, len(s.Keys))
	for i, name := range s.Keys {
		parts[i] = fmt.Sprint(orNil(keyValue(s, item, name)))
	}
	return strings.Join(parts, "/")
}

// pairRekeyed treats a removed item and an added item as the same item if they have the same name, as a renumbered port does.
func pairRekeyed(s *kinds.MergeSchema, before, after []any, origins []int) {
	if len(s.Keys) == 0 || slices.Contains(s.Keys, "name") {
		return
	}
	for i, item := range after {
		name := text(asObject(item), "name")
		if origins[i] >= 0 || name == "" && (len(before) > 1 || len(after) > 1) {
			continue
		}
		for from, old := range before {
			if text(asObject(old), "name") == name && !slices.Contains(origins, from) {
				origins[i] = from
				break
			}
		}
	}
}

// orderedItems compares two lists by position, after skipping their common prefix and suffix.
func (d *differ) orderedItems(at cursor, s *kinds.MergeSchema, before, after []any) {
	start, beforeEnd, afterEnd := 0, len(before), len(after)
	same := func(i, j int) bool { return d.same(elementOf(s), before[i], after[j]) }
	for start < min(beforeEnd, afterEnd) && same(start, start) {
		start++
	}
	for start < min(beforeEnd, afterEnd) && same(beforeEnd-1, afterEnd-1) {
		beforeEnd, afterEnd = beforeEnd-1, afterEnd-1
	}
	oneReplaced := beforeEnd == start+1 && afterEnd == start+1
	if start < max(beforeEnd, afterEnd) && !oneReplaced && allScalars(before) && allScalars(after) && !field.HasUnknown(after) {
		d.add(at, orAbsent(before), orAbsent(after))
		return
	}
	for i := start; i < max(beforeEnd, afterEnd); i++ {
		old, item, declaredAt := absent, absent, -1
		if i < beforeEnd {
			old = before[i]
		}
		if i < afterEnd {
			item, declaredAt = after[i], i
		}
		d.item(at.item("", i, declaredAt), s, old, item)
	}
}

// same reports whether two parts of an atomic value are equal, treating an unset field and its zero value alike.
func (d *differ) same(f kinds.Field, a, b any) bool {
	probe := differ{kind: d.kind}
	probe.value(cursor{inAtomic: true}.item("", 0, -1), f, a, b)
	return len(probe.changes) == 0
}

func allScalars(items []any) bool {
	return !slices.ContainsFunc(items, func(item any) bool { return asObject(item) != nil || asList(item) != nil })
}

func orAbsent(items []any) any {
	if items == nil {
		return absent
	}
	return items
}
