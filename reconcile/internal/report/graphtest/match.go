package graphtest

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A mismatch is an expected value that an object does not have. inTest and inObject differ only in their list indexes.
type mismatch struct {
	inTest, inObject field.Path
	want, got        any
	message          string
}

// mismatches returns nothing if want is a subset of live. Null means an absent field, and values are compared in canonical form.
func mismatches(kind *kinds.Kind, want, live map[string]any) []mismatch {
	if _, declared := kind.MergeSchema().Fields["stringData"]; declared && kind.Builtin {
		live = withStringData(live)
	}
	return compare(mismatch{want: want, got: live}, kinds.Field{MergeSchema: kind.MergeSchema()})
}

// withStringData lets a test expect a Secret's values as a template writes them.
func withStringData(secret map[string]any) map[string]any {
	plain := map[string]any{}
	for key, value := range field.At[map[string]any](secret, "data") {
		encoded, _ := value.(string)
		decoded, _ := base64.StdEncoding.DecodeString(encoded) // admission has checked the encoding
		plain[key] = string(decoded)
	}
	return field.Keys("stringData").With(secret, plain)
}

// compare returns the mismatches between m.want and m.got, at any depth.
func compare(m mismatch, f kinds.Field) (found []mismatch) {
	switch want := m.want.(type) {
	case nil:
		if m.got == nil {
			return nil
		}
	case map[string]any:
		got, isMapping := m.got.(map[string]any)
		if !isMapping && (m.got != nil || len(want) == 0 && !f.OmitsZero) {
			break
		}
		for _, key := range slices.Sorted(maps.Keys(want)) {
			found = append(found, compare(mismatch{inTest: m.inTest.Key(key), inObject: m.inObject.Key(key), want: want[key], got: got[key]}, f.Below(key))...)
		}
		return found
	case []any:
		if got, isList := m.got.([]any); isList || m.got == nil && (len(want) > 0 || f.OmitsZero) {
			return compareLists(m, want, got, f.Below(""))
		}
	default:
		if isSame(f, want, m.got) {
			return nil
		}
	}
	return []mismatch{m}
}

func isSame(f kinds.Field, want, got any) bool {
	if f.MergeSchema != nil && got == nil && f.OmitsZero {
		got = f.Zero
	} else if f.MergeSchema != nil && got != nil {
		want, got = f.Canonical(want), f.Canonical(got)
	}
	return object.Digest(want) == object.Digest(got)
}

// compareLists matches each wanted mapping with a different item, in any order. A list without mappings must be equal.
func compareLists(m mismatch, want, got []any, item kinds.Field) (found []mismatch) {
	if !slices.ContainsFunc(want, func(value any) bool { _, isMapping := value.(map[string]any); return isMapping }) {
		if slices.EqualFunc(want, got, func(w, g any) bool { return len(compare(mismatch{want: w, got: g}, item)) == 0 }) {
			return nil
		}
		return []mismatch{m}
	}
	partners, differences := pair(len(want), len(got), likelyItems(want, got, item), func(i, j int) []mismatch {
		return compare(mismatch{inTest: m.inTest.Index(i), inObject: m.inObject.Index(j), want: want[i], got: got[j]}, item)
	})
	for i, j := range partners {
		if j < 0 {
			differences[i] = []mismatch{{inTest: m.inTest.Index(i), inObject: m.inObject.Index(0), want: want[i], message: "the list has no item left to match this entry"}}
		}
		found = append(found, differences[i]...)
	}
	return found
}

// likelyItems returns a function that narrows the candidates for a wanted item to the items that share its rarest string field.
func likelyItems(want, got []any, item kinds.Field) func(i int) []int {
	digest := func(key string, value any) uint64 {
		if f := item.Below(key); f.MergeSchema != nil {
			value = f.Canonical(value)
		}
		return object.Digest(value)
	}
	type entry struct {
		key    string
		digest uint64
	}
	all, having := make([]int, len(got)), map[entry][]int{}
	for j, present := range got {
		all[j] = j
		fields, _ := present.(map[string]any)
		for key, value := range fields {
			if value != nil {
				e := entry{key, digest(key, value)}
				having[e] = append(having[e], j)
			}
		}
	}
	return func(i int) []int {
		positions := all
		fields, _ := want[i].(map[string]any)
		for key, value := range fields {
			text, _ := value.(string)
			if text == "" || isSame(item.Below(key), text, nil) {
				continue
			}
			if with := having[entry{key, digest(key, text)}]; len(with) < len(positions) {
				positions = with
			}
		}
		return positions
	}
}

// pair computes a maximum matching between wanted and present items that have no mismatch. Each unmatched wanted item then
// gets the closest remaining item and its mismatches, or else -1. likely returns the candidates, in ascending order.
func pair(wanted, present int, likely func(i int) []int, between func(i, j int) []mismatch) (partners []int, differences [][]mismatch) {
	partners, differences = slices.Repeat([]int{-1}, wanted), make([][]mismatch, wanted)
	takenBy := slices.Repeat([]int{-1}, present)
	var claim func(i int, tried []bool) bool
	claim = func(i int, tried []bool) bool {
		among := likely(i)
		first, _ := slices.BinarySearch(among, i%max(present, 1))
		// Try the free items first, so that equal items need no exchange.
		for _, exchanges := range []bool{false, true} {
			for offset := range among {
				j := among[(first+offset)%len(among)]
				if tried[j] || takenBy[j] >= 0 != exchanges || len(between(i, j)) > 0 {
					continue
				}
				tried[j] = true
				if !exchanges || claim(takenBy[j], tried) {
					partners[i], takenBy[j] = j, i
					return true
				}
			}
		}
		return false
	}
	for i := range wanted {
		claim(i, make([]bool, present))
	}
	for i := range wanted {
		if partners[i] >= 0 {
			continue
		}
		for j := range present {
			if takenBy[j] < 0 && (partners[i] < 0 || len(between(i, j)) < len(differences[i])) {
				partners[i], differences[i] = j, between(i, j)
			}
		}
		if partners[i] >= 0 {
			takenBy[partners[i]] = i
		}
	}
	return partners, differences
}
