package plan

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

func parsed(t *testing.T, text string) (content map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return content
}

func TestSharingChangesNoValue(t *testing.T) {
	texts := []string{
		`null`, `{}`, `{a: null}`, `{b: null}`, `{a: {}}`, `{a: []}`, `{a: 1}`, `{a: "1"}`, `{a: 1, b: 2}`,
		`{a: [1]}`, `{a: [1, 2]}`, `{a: [2, 1]}`, `{a: {b: [{c: 1}, {c: 2}]}}`, `{a: {b: [{c: 1}, {c: 3}]}}`,
	}
	for _, knownText := range texts {
		for _, text := range texts {
			known, content := parsed(t, knownText), parsed(t, text)
			if got := sharingWith(known, content); !reflect.DeepEqual(got, parsed(t, text)) {
				t.Errorf("%s shared with %s became %v", text, knownText, got)
			}
			if !reflect.DeepEqual(known, parsed(t, knownText)) || !reflect.DeepEqual(content, parsed(t, text)) {
				t.Errorf("sharing %s with %s modified one of them", text, knownText)
			}
		}
	}
}

func TestSharingUsesTheKnownParts(t *testing.T) {
	known := parsed(t, `{metadata: {name: web}, items: [{size: 1}, {size: 2}]}`)
	content := runtime.DeepCopyJSON(known)
	content["items"].([]any)[1] = "changed"
	got := sharingWith(known, content)
	isShared := func(a, b any) bool { return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() }
	if !isShared(got["metadata"], known["metadata"]) || !isShared(got["items"].([]any)[0], known["items"].([]any)[0]) {
		t.Errorf("the equal parts of %v are copies", got)
	}
}
