package plan

import (
	"reflect"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// A plan keeps several states of each changed object until it is printed. They are nearly
// equal, so this file lets them share memory with the live object. None of them may be modified.

// shownStates returns the Before and After of an entry. live is nil for a new object.
func shownStates(m mask.Mask, kind *kinds.Kind, live, planned map[string]any, changes []delta.Change) (before, after map[string]any) {
	before, after = m.Objects(contentOf(kind, live), contentOf(kind, planned), changes)
	return sharingWith(live, before), sharingWith(planned, after)
}

// contentOf returns an object without bookkeeping, or nil for nil.
func contentOf(kind *kinds.Kind, content map[string]any) map[string]any {
	if content == nil {
		return nil
	}
	return delta.Content(kind, assess.WithoutStamps(content))
}

// sharingWith returns an object that equals content, and that uses the maps and lists of known wherever those are equal.
func sharingWith(known, content map[string]any) map[string]any {
	shared, _ := share(known, content)
	content, _ = shared.(map[string]any)
	return content
}

func share(known, value any) (shared any, equal bool) {
	entries, _ := value.(map[string]any)
	items, _ := value.([]any)
	knownEntries, _ := known.(map[string]any)
	knownItems, _ := known.([]any)
	switch {
	case len(entries) > 0 && len(knownEntries) > 0:
		copied := make(map[string]any, len(entries))
		shared, equal = copied, len(entries) == len(knownEntries)
		for key, entry := range entries {
			other, found := knownEntries[key]
			entry, same := share(other, entry)
			copied[key], equal = entry, equal && found && same
		}
	case len(items) > 0 && len(knownItems) > 0:
		copied := slices.Clone(items)
		shared, equal = copied, len(items) == len(knownItems)
		for i := range min(len(items), len(knownItems)) {
			item, same := share(knownItems[i], items[i])
			copied[i], equal = item, equal && same
		}
	default:
		shared, equal = value, reflect.DeepEqual(known, value)
	}
	if equal {
		return known, true
	}
	return shared, false
}
