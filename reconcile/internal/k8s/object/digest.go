package object

import (
	"fmt"
	"hash/maphash"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/json"
)

var digestSeed = maphash.MakeSeed()

// These keep values of different types apart.
const (
	nullTag uint64 = iota
	boolTag
	integerTag
	fractionTag
	listTag
	mappingTag
)

func combine(a, b uint64) uint64 { return maphash.Comparable(digestSeed, [2]uint64{a, b}) }

// Digest returns a hash that is equal for values that are equal as JSON. It is only stable within this process.
func Digest(value any) (sum uint64) {
	switch v := value.(type) {
	case nil:
		return combine(nullTag, 0)
	case bool:
		return combine(boolTag, maphash.Comparable(digestSeed, v))
	case int64:
		return combine(integerTag, uint64(v))
	case float64:
		if whole := int64(v); float64(whole) == v && v < 1<<63 {
			return combine(integerTag, uint64(whole))
		}
		return combine(fractionTag, maphash.String(digestSeed, fmt.Sprint(v)))
	case string:
		if utf8.ValidString(v) {
			return maphash.String(digestSeed, v)
		}
	case []any:
		for _, item := range v {
			sum = combine(sum, Digest(item))
		}
		if v != nil {
			return combine(listTag, sum)
		}
	case map[string]any:
		for key, item := range v {
			sum += combine(maphash.String(digestSeed, key), Digest(item))
		}
		if v != nil {
			return combine(mappingTag, sum)
		}
	}
	var decoded any
	if text, err := json.Marshal(value); err != nil || json.Unmarshal(text, &decoded) != nil {
		// Only NaN and the infinities get here. The server will refuse them.
		return maphash.String(digestSeed, fmt.Sprint(value))
	}
	return Digest(decoded)
}
