package compact

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func FuzzObjectDecodesAsClientGoDoes(f *testing.F) {
	for _, text := range []string{
		`{"a":["a",1,-0,1.5,1e3,9223372036854775808,true,null,{},[],"\u00e9\n\ud800"],"b":{"a":"a"},"c":{"a":"a"}}`,
		" {\n\"a\" : [ 1 , \"\xff\" ] , \"a\" : \"\" }\n",
		`{"` + strings.Repeat("k", 99) + `":"` + strings.Repeat("v", 2*maxContainerSize) + `"}`,
		strings.Repeat(`{"a":[`, maxDepth) + "1" + strings.Repeat("]}", maxDepth),
		``, `null`, `[]`, `{`, `{"a"}`, `{"a":1,}`, `{"a":1]`, `{1:1}`, `{"a":[1}`, `{}{}`, `{"a":1e999}`, `<html>`,
	} {
		f.Add([]byte(text))
	}
	d := New()
	f.Fuzz(func(t *testing.T, text []byte) {
		want, wantErr := Plain(text)
		for range 2 { // the second time, from what it remembers
			if got, err := d.Object(text); (err == nil) != (wantErr == nil) || err == nil && !cmp.Equal(want, got) {
				t.Fatalf("got %v and %v, want %v and %v", got, err, want, wantErr)
			}
		}
	})
}

func TestEqualPartsAreSharedButNotTheObject(t *testing.T) {
	d := New()
	decode := func(owner string) (object, spec uintptr) {
		decoded, err := d.Object([]byte(`{"fieldsV1":{"f:spec":{"f:replicas":{}},"` + owner + `":{}}}`))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { clear(decoded) }) // so it keeps its address
		return reflect.ValueOf(decoded).Pointer(), reflect.ValueOf(decoded["fieldsV1"].(map[string]any)["f:spec"]).Pointer()
	}
	one, oneSpec := decode("one")
	again, _ := decode("one")
	if _, otherSpec := decode("another"); oneSpec != otherSpec || one == again {
		t.Errorf("want the part shared and the object not, got %t and %t", oneSpec == otherSpec, one == again)
	}
}
