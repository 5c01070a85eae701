package expr

import (
	"slices"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

func TestEachKroVersionFindsItsExpressions(t *testing.T) {
	const text, refused = "text", "refused"
	read := func(value string, versions ...*dialect.Dialect) (outcome string, warned []string) {
		x, issues := NewEnv(versions...).Compile(value)
		for _, issue := range issues {
			warned = append(warned, dialect.Names(issue.KroVersions...)...)
		}
		switch {
		case x == nil:
			return text, warned
		case !x.Valid():
			return refused, warned
		}
		result, failure := x.Eval(t.Context(), nil, &Budget{Limit: 100})
		if failure != nil {
			t.Fatalf("%s: %s", value, failure.Message)
		}
		return result.JSON.(string), warned
	}
	for _, c := range []struct {
		value, older, newer, either string
		warned                      []string
	}{
		{`${"}"}`, "}", "}", "}", nil},
		{`${'}'}`, refused, "}", "}", []string{"0.9", "0.9.4"}},
		{`${'${DIR}'}`, refused, "${DIR}", "${DIR}", []string{"0.9", "0.9.4"}},
		{`${'it\'s }'}`, refused, "it's }", "it's }", []string{"0.9", "0.9.4"}},
		{`${'a"b'}`, text, `a"b`, `a"b`, []string{"0.9", "0.9.4"}},
		{`a ${ b`, text, refused, text, []string{"0.10", "0.11"}},
		{`${a${b}}`, refused, refused, refused, nil},
	} {
		older, _ := read(c.value, dialect.All[0])
		newer, _ := read(c.value, dialect.All[2])
		either, warned := read(c.value)
		if older != c.older || newer != c.newer || either != c.either || !slices.Equal(warned, c.warned) {
			t.Errorf("got %q, %q, %q and warnings of %v, want %+v", older, newer, either, warned, c)
		}
	}
}
