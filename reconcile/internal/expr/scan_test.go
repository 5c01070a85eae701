package expr

import (
	"slices"
	"strings"
	"testing"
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
		if x, issues := NewEnv().Compile(value); x != nil || issues != nil {
			t.Errorf("Compile(%q) = %+v, %+v, want plain text", value, x, issues)
		}
	}
}

var fuzzSeeds = []string{"", "a", "${a}", "${", "${}", "$${a}}", `${"\`, `${"${a}"}`, `${a${b}}`, `${'}'}`, `é${{"a":1}}é${x.name}`,
	`${x.ports.map(p, p.name)}`, `${runtime.newCondition({type: 1})}`, "${x.\n.?é}", `${cel.bind(a, [], a + [omit()])}`}

func FuzzScan(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		segments, issue := scan(value)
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
	for _, seed := range fuzzSeeds {
		f.Add(seed)
	}
	schema := thingSchema(f)
	scope := new(Scope).Child().Bind("x", View{Schema: schema}.Of(thing(f)))
	f.Fuzz(func(t *testing.T, value string) {
		env := NewEnv()
		x, issues := env.With(map[string]Type{"x": env.TypeOf(schema)}).Compile(value)
		for _, issue := range issues {
			if issue.Offset < 0 || issue.Offset > len(value) || strings.HasPrefix(issue.Message, "cannot compile") {
				t.Fatalf("bad issue %+v", issue)
			}
		}
		if x == nil {
			return
		}
		if x.Valid() == slices.ContainsFunc(issues, isMistake) {
			t.Fatalf("Valid is %v with the issues %+v", x.Valid(), issues)
		}
		if x.Valid() {
			_, _ = x.Eval(t.Context(), scope, &Budget{Limit: 10_000}) // it must return
		}
	})
}
