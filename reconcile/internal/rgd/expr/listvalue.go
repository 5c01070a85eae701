package expr

import (
	"fmt"
	"iter"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// A listValue is a JSON array in CEL. Embedding only the interface hides cel-go's Fold, which yields items without their schema.
type listValue struct {
	traits.Lister
	view View
}

// unordered reports whether the list's x-kubernetes-list-type is set or map.
func (l *listValue) unordered() bool {
	return !l.view.Plain && l.view.Schema.is(formList) && l.view.Schema.expand().unordered
}

func (l *listValue) IsZeroValue() bool { return l.Size() == types.IntZero }

// identity returns the key that identifies an item in an unordered list.
func (l *listValue) identity(item ref.Val) string {
	keys := l.view.Schema.listKeys
	object, isMap := item.(traits.Mapper)
	if len(keys) == 0 || !isMap {
		return fmt.Sprintf("%#v", item.Value())
	}
	values := make([]any, len(keys))
	for i, key := range keys {
		if value, found := object.Find(types.String(key)); found {
			values[i] = value.Value()
		}
	}
	return fmt.Sprintf("%#v", values)
}

func (l *listValue) index() (items []ref.Val, positions map[string]int) {
	items, positions = slices.Collect(each(l)), map[string]int{}
	for i, item := range items {
		positions[l.identity(item)] = i
	}
	return items, positions
}

// Add concatenates lists. For an unordered list, it returns the union or merges by key.
func (l *listValue) Add(other ref.Val) ref.Val {
	more, isList := other.(traits.Lister)
	if !isList || !l.unordered() {
		return l.Lister.Add(other)
	}
	items, positions := l.index()
	for item := range each(more) {
		id := l.identity(item)
		if i, found := positions[id]; found {
			items[i] = item
			continue
		}
		if len(l.view.Schema.listKeys) == 0 {
			positions[id] = len(items)
		}
		items = append(items, item)
	}
	return &listValue{Lister: newList(items), view: l.view}
}

func (l *listValue) Equal(other ref.Val) ref.Val {
	those, isList := other.(traits.Lister)
	if !isList || !l.unordered() || l.Size() != those.Size() {
		return l.Lister.Equal(other)
	}
	items, positions := l.index()
	for item := range each(those) {
		if i, found := positions[l.identity(item)]; !found || items[i].Equal(item) != types.True {
			return types.False
		}
	}
	return types.True
}

// each yields the items of a list, or the keys of a map.
func each(container traits.Iterable) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		for it := container.Iterator(); it.HasNext() == types.True; {
			if !yield(it.Next()) {
				return
			}
		}
	}
}
