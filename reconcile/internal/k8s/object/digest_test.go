package object

import (
	"math"
	"testing"
)

func TestADigestIsThatOfTheJSON(t *testing.T) {
	type m = map[string]any
	// The values of one row are equal, and differ from those of every other.
	rows := [][]any{
		{nil, m(nil), []any(nil), []string(nil)},
		{m{}, struct{}{}}, {[]any{}, []string{}}, {""}, {false}, {true}, {"true"}, {"1"},
		{int64(0), 0.0}, {int64(1), 1, 1.0, uint64(1)}, {1.5, float32(1.5)}, {int64(math.MaxInt64)}, {float64(1 << 63)}, {math.Inf(1)},
		{"\xff", "\ufffd"},
		{[]any{"a", "b"}, []string{"a", "b"}}, {[]any{"b", "a"}}, {[]any{[]any{"a"}, "b"}}, {[]any{nil}}, {[]any{[]any{}}},
		{m{"a": "b", "c": "d"}, map[string]string{"c": "d", "a": "b"}}, {m{"a": "d", "c": "b"}}, {m{"b": "a", "d": "c"}}, {m{"a": nil}}, {m{"a": m{}}},
	}
	rowOf := map[uint64]int{}
	for i, row := range rows {
		if other, taken := rowOf[Digest(row[0])]; taken {
			t.Errorf("%#v has the digest of %#v", row[0], rows[other][0])
		}
		rowOf[Digest(row[0])] = i
		for _, value := range row[1:] {
			if Digest(value) != Digest(row[0]) {
				t.Errorf("%#v and %#v have different digests", value, row[0])
			}
		}
	}
}
