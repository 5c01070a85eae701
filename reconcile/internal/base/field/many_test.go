package field

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
)

var anyPath = rapid.Custom(func(t *rapid.T) Path {
	steps := []Step{{Key: "a"}, {Key: "b"}, {IsIndex: true}, {Index: 1, IsIndex: true}}
	return rapid.SliceOfN(rapid.SampledFrom(steps), 0, 3).Draw(t, "steps")
})

func TestAnIndexAnswersAsItsListDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		paths, p := rapid.SliceOfN(anyPath, 0, 5).Draw(t, "paths"), anyPath.Draw(t, "path")
		var equal, overlapping []int
		for i, other := range paths {
			if slices.Equal(p, other) {
				equal = append(equal, i)
			}
			if p.Overlaps(other) {
				overlapping = append(overlapping, i)
			}
		}
		x := NewIndex(paths)
		if !slices.Equal(x.At(p), equal) || !slices.Equal(slices.Sorted(x.Overlapping(p)), overlapping) ||
			x.Overlaps(p) != (overlapping != nil) || x.Covers(p) != slices.ContainsFunc(paths, p.HasPrefix) {
			t.Errorf("at %v, overlapping %v, covers %t", x.At(p), slices.Sorted(x.Overlapping(p)), x.Covers(p))
		}
	})
}

func TestADraftEditsAsPathsDoAndChangesNothingThatItIsGiven(t *testing.T) {
	pristine := map[string]any{"a": []any{map[string]any{"a": "x"}, map[string]any{"b": "y"}}, "b": map[string]any{"a": []any{"x", "y"}}}
	rapid.Check(t, func(t *rapid.T) {
		given := runtime.DeepCopyJSON(pristine)
		want, draft := given, Draft{Object: given}
		for _, rest := range rapid.SliceOf(anyPath).Draw(t, "paths") {
			at := append(Keys(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "first")), rest...)
			if value := rapid.SampledFrom([]any{nil, "z", given["a"], given["b"]}).Draw(t, "value"); value == nil {
				want = at.Without(want)
				draft.Remove(at)
			} else {
				want = at.With(want, value)
				draft.Set(at, value)
			}
		}
		if !reflect.DeepEqual(draft.Object, want) || !reflect.DeepEqual(given, pristine) {
			t.Errorf("got %v, want %v, and the original is %v", draft.Object, want, given)
		}
	})
}
