package api

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/kubectl-rgd/kubectl-rgd/watch/internal/compact"
)

func decodeItems(text string) (items []map[string]any, err error) {
	p := page{decodeItem: compact.New().Object, each: func(item map[string]any) { items = append(items, item) }}
	err = p.decode(jsontext.NewDecoder(strings.NewReader(text)))
	return items, err
}

func TestItemsGetTheirKindWhateverTheOrderOfFields(t *testing.T) {
	want := []map[string]any{{"apiVersion": "v1", "kind": "Pod", "n": int64(1)}}
	for _, text := range []string{
		`{"kind":"PodList","apiVersion":"v1","other":[{}],"items":[{"n":1}]}`,
		`{"apiVersion":"v1","items":[{"n":1},null],"kind":"PodList"}`,
		`{"items":[{"apiVersion":"v1","kind":"Pod","n":1}],"kind":"List"}`,
	} {
		got, err := decodeItems(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestOnlyAWholeListIsAList(t *testing.T) {
	const whole = `{"kind":"PodList","apiVersion":"v1","metadata":{},"items":[{"n":1},{"n":2}]}`
	texts := []string{`{}`, `[]`, `<html>`, `{"kind":"Status"}`}
	for end := range len(whole) {
		texts = append(texts, whole[:end])
	}
	for _, text := range texts {
		if _, err := decodeItems(text); err == nil {
			t.Errorf("accepted %s", text)
		}
	}
}
