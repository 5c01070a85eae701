package memcluster

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestAPatchSupersedesOnlyWhatItLeavesNoTraceOf(t *testing.T) {
	patch := func(text string) *Patch {
		var p Patch
		if err := yaml.Unmarshal([]byte(text), &p.Fields); err != nil {
			t.Fatal(err)
		}
		return &p
	}
	for _, c := range []struct {
		earlier, later string
		want           bool
	}{
		{`{data: {a: x}}`, `{data: {a: z, b: z}}`, true},
		{`{status: {ports: [1]}}`, `{status: {ports: [2]}}`, true},
		{`{data: {a: x, b: x}}`, `{data: {a: z}}`, false},
		{`{spec: {ports: [{port: 1}]}}`, `{spec: {ports: [{port: 2}]}}`, false},
		{`{data: null}`, `{data: {a: z}}`, false},
		{`{data: {a: x}}`, `{data: {a: null}}`, false},
		{`{metadata: {name: a}}`, `{metadata: {name: b}}`, false},
		{`null`, `{data: {a: z}}`, false},
	} {
		if got := patch(c.later).supersedes(patch(c.earlier)); got != c.want {
			t.Errorf("%s after %s: got %t", c.later, c.earlier, got)
		}
	}
}
