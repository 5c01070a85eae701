package expr

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

func TestInterpolation(t *testing.T) {
	env, x := thingEnv(t), View{Schema: thingSchema(t)}.Of(thing(t))
	for value, want := range map[string]string{
		`${x.count}`:               `3`,
		`${ x.count }`:             `3`,
		` ${x.name}`:               `" abc"`,
		"${x.name}\n":              `"abc\n"`,
		`${x.count}${x.count}`:     `6`,
		`${x.args}${x.args}`:       `["u","v","u","v"]`,
		`$${x.name}`:               `"$abc"`,
		`\${x.name}`:               `"\\abc"`,
		`${"${DIR}"}`:              `"${DIR}"`,
		`${'$' + '{DIR}'}`:         `"${DIR}"`,
		`${"\"}"}`:                 `"\"}"`,
		`é "${x.name}" ${ b`:       `"é \"abc\" ${ b"`,
		`${{"a": {"b": 1}}.a}`:     `{"b":1}`,
		`v${dyn(x.name)}`:          `"vabc"`,
		`v${dyn(x.count)}`:         `hard: no such overload`,
		"\x01\u2028😀${x.name}\t\a": `"\u0001\u2028😀abc\t\u0007"`,
	} {
		if got := outcome(t, env, value, x); got != want {
			t.Errorf("%q = %s, want %s", value, got, want)
		}
	}
}

func TestPlainText(t *testing.T) {
	for _, value := range []string{"", `${'a"b'}`, "a ${ b", "$DIR", "$(pwd)", "{{ x }}"} {
		if x, issues := NewEnv(dialect.Default).Compile(value); x != nil || issues != nil {
			t.Errorf("Compile(%q) = %+v, %+v, want plain text", value, x, issues)
		}
	}
}

var fuzzSeeds = []string{"", "a", "${a}", "${", "${}", "$${a}}", `${"\`, `${"${a}"}`, `${a${b}}`, `${'}'}`, `é${{"a":1}}é${x.name}`,
	`${x.ports.map(p, p.name)}`, `${runtime.newCondition({type: 1})}`, "${x.\n.?é}", `${cel.bind(a, [], a + [omit()])}`,
	`${{b"a": 1}}`, `${{?dyn(b"a"): optional.none()}}`, `${dyn(b"a") in {"a": 1}}`}

func FuzzScan(f *testing.F) {
	for _, seed := range fuzzSeeds {
		for release := range dialect.All {
			f.Add(seed, uint(release))
		}
	}
	f.Fuzz(func(t *testing.T, value string, release uint) {
		segments, issue := scan(value, dialect.All[release%uint(len(dialect.All))])
		if issue != nil {
			if !strings.HasPrefix(value[issue.Offset:], "${") {
				t.Fatalf("the issue %+v does not point at an opening", issue)
			}
			return
		}
		var rebuilt strings.Builder
		for _, s := range segments {
			if !strings.HasPrefix(value[s.offset:], s.text) {
				t.Fatalf("%+v is not at its offset", s)
			}
			if s.code {
				s.text = "${" + s.text + "}"
			}
			rebuilt.WriteString(s.text)
		}
		if rebuilt.String() != value {
			t.Fatalf("the segments add up to %q", rebuilt.String())
		}
	})
}

func FuzzCompile(f *testing.F) {
	for _, seed := range slices.Concat(fuzzSeeds, callSeeds()) {
		f.Add(seed)
	}
	schema := thingSchema(f)
	x := View{Schema: schema}.Of(thing(f))
	f.Fuzz(func(t *testing.T, value string) {
		if err := compileAndEval(t.Context(), schema, x, value); err != nil {
			t.Fatal(err)
		}
	})
}

// callSeeds names every function, which mutation alone would hardly spell.
func callSeeds() (seeds []string) {
	for _, name := range sharedLanguage().names {
		seeds = append(seeds, "${"+name+"(dyn(x.tags), dyn(1))}", "${dyn(x.name)."+name+"(dyn(x))}")
	}
	return seeds
}

// compileAndEval returns an error for what no value may bring about.
func compileAndEval(ctx context.Context, schema *Schema, bound Value, value string) error {
	env := NewEnv()
	x, issues := env.With(map[string]Type{"x": env.TypeOf(schema)}).Compile(value)
	for _, issue := range issues {
		if issue.Offset < 0 || issue.Offset > len(value) || issue.Panicked {
			return fmt.Errorf("bad issue %+v", issue)
		}
	}
	switch {
	case x == nil:
		return nil
	case x.Valid() == slices.ContainsFunc(issues, isMistake):
		return fmt.Errorf("valid is %v with the issues %+v", x.Valid(), issues)
	case !x.Valid():
		return nil
	}
	if _, failure := x.Eval(ctx, new(Scope).Child().Bind("x", bound), &Budget{Limit: 10_000}); failure != nil && failure.Panicked {
		return fmt.Errorf("the evaluation panicked: %s", failure.Message)
	}
	return nil
}

// A hollowList panics on any use but being passed around.
type hollowList struct{ traits.Lister }

func (hollowList) Type() ref.Type { return types.ListType }

func TestFuzzingSeesRecoveredPanics(t *testing.T) {
	hollow, sound := Value{cel: hollowList{}}, View{}.Of(thing(t))
	for _, c := range []struct {
		name, value string
		x           Value
		panics      bool
	}{
		{"recovered by cel-go", "${x.exists(i, i == 1)}", hollow, true},
		{"recovered by Eval", "${x}", hollow, true},
		{"a hard error", "${1 / 0}", sound, false},
		{"missing data", "${x.absent}", sound, false},
		{"past the budget", "${lists.range(1000).map(a, lists.range(1000))}", sound, false},
		{"a message that reads like a panic", "${x['internal error: boom']}", sound, false},
	} {
		if err := compileAndEval(t.Context(), nil, c.x, c.value); (err != nil) != c.panics {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}
