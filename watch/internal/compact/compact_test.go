package compact

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type object = map[string]any

func sample(fieldSet object) object {
	return object{
		"list":                  []any{"a", int64(1), 1.5, true, nil, object{}, []any{}, []any(nil), object(nil)},
		strings.Repeat("k", 99): strings.Repeat("v", 99),
		"fieldsV1":              fieldSet,
	}
}

func TestCopiesAreEqualToTheirOriginals(t *testing.T) {
	c := New()
	// Anyone may call a field fieldsV1. These hash alike, and must not be confused.
	for _, set := range []object{{"a": object{}}, {"a": "x"}, {"a": "y"}, {"a": []any{"x"}}, {"a": object(nil)}, {"a": object{}}, {}, nil} {
		original := sample(set)
		copied := c.Copy(original)
		want := sample(set)
		original["list"].([]any)[0] = "changed"
		if diff := cmp.Diff(want, copied); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestEqualPartsOfFieldSetsAreShared(t *testing.T) {
	c := New()
	spec := func(owner string) uintptr {
		copied := c.Copy(sample(object{"f:spec": object{"f:replicas": object{}}, owner: object{}}))
		return reflect.ValueOf(copied["fieldsV1"].(object)["f:spec"]).Pointer()
	}
	if spec("one") != spec("another") {
		t.Error("each copy has its own")
	}
}
