package expr

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

func TestMistakes(t *testing.T) {
	env := thingEnv(t)
	// ‸ marks where the caret belongs; want is in "message | hint".
	for marked, want := range map[string]string{
		`cd ${‸DIR}`:                           `unknown identifier "DIR" | if this is a shell variable, escape it: ${"${DIR}"}`,
		`${DIR‸:-/}`:                           `escape it: ${"${DIR:-/}"}`,
		`${x.name + ‸${DIR}}`:                  `cannot be nested`,
		`${‸}`:                                 `empty`,
		`é ${x.name} v${‸x.count}`:             `x.count is int, but only strings can stand inside a string | convert it: ${string(x.count)}`,
		`v${‸x.?name}`:                         `orValue`,
		`${"é" + x.‸namw}`:                     `x has no field "namw" | did you mean "name"?`,
		"${x.count +\n x.ref.?‸knd.size()}":    `x.ref has no field "knd" | did you mean "kind"?`,
		`${has(x.‸namw)}`:                      `did you mean "name"?`,
		`${x.ports.map(p, p.‸prot)}`:           `x.ports[] has no field "prot"`,
		`${x.‸size}`:                           `cannot be selected`,
		`${‸unbond.a + unbond.b}`:              `did you mean "unbound"?`,
		`${x.name.‸lowerASCII()}`:              `unknown function "lowerASCII" | did you mean "lowerAscii"?`,
		`${json.‸marshall(x)}`:                 `did you mean "json.marshal"?`,
		`${math.‸greatest(1, 2)}`:              `kro has no math library`,
		`${‸sets.contains([1], [1])}`:          `kro has no sets library`,
		`${format.‸dns1123Label()}`:            `kro has no format library`,
		`${x.args.‸includes('a')}`:             `unknown function`,
		`${‸semver('1', true)}`:                `no matching overload`,
		`${quantity('1').‸sign()}`:             `no matching overload`,
		`${type(1) == ‸int}`:                   `type names`,
		`${1 ‸< 2.5}`:                          `for '<' applied to '(int, double)'`,
		`${x.ref‸['name']}`:                    `wrap it in dyn`,
		`${x.name.find(‸'(')}`:                 `missing closing )`,
		`${runtime.newCondition(‸x)}`:          `map literal`,
		`${runtime.newCondition(‸{type:'A'})}`: `required`,
		`${runtime.newCondition({‸'type': 'A', status: 'True'})}`:               `without quotes`,
		`${runtime.newCondition({type: 'A', ‸type: 'B', status: 'True'})}`:      `twice`,
		`${runtime.newCondition({type: 'A', status: ‸'Yes'})}`:                  `must be "True"`,
		`${runtime.newCondition({type: ‸'', status: 'True'})}`:                  `needs a type`,
		`${‸"` + strings.Repeat("a", maxLength) + `"}`:                          `expression length limit of 100000`,
		`${‸` + strings.Repeat("(", 300) + `1` + strings.Repeat(")", 300) + `}`: `nesting depth limit`,
	} {
		x, issues := env.Compile(strings.Replace(marked, "‸", "", 1))
		if len(issues) != 1 || x.Valid() {
			t.Errorf("%.60s: got %+v, want one mistake", marked, issues)
		} else if got := issues[0]; got.Offset != strings.Index(marked, "‸") || !strings.Contains(got.Message+" | "+got.Hint, want) {
			t.Errorf("%.60s: got %+v, want %s", marked, got, want)
		}
	}
}

func TestSingleQuotesInTheOlderKroVersion(t *testing.T) {
	for value, want := range map[string]string{`${'${DIR}'}`: "cannot be nested", `${'}'}`: "use double quotes"} {
		if _, issues := NewEnv(dialect.Default).Compile(value); len(issues) != 1 || !strings.Contains(issues[0].Message+issues[0].Hint, want) {
			t.Errorf("%s: got %+v", value, issues)
		}
	}
}

func TestEachExpressionOfAValueIsChecked(t *testing.T) {
	_, issues := thingEnv(t).Compile("${HOME} ${x.count} ${x.name} ${1 +}")
	if len(issues) != 3 {
		t.Errorf("got %+v, want three mistakes", issues)
	}
}

func TestWarnings(t *testing.T) {
	for code, warns := range map[string]bool{
		"{}.deepMerge({})": true, "json.encode(1)": true, "{'a-b': 1}.`a-b`": true, "random.seededString(9, '')": true, "random.seededString(8, '')": false,
	} {
		if x, issues := NewEnv().Compile("${" + code + "}"); !x.Valid() || (len(issues) == 1) != warns {
			t.Errorf("%s: got %+v", code, issues)
		}
	}
}

func TestVariablesAreFreeIdentifiers(t *testing.T) {
	env := NewEnv().With(map[string]Type{"a": {}, "b": {}, "json": {}, "string": {}})
	for code, want := range map[string][]string{
		"true ? a.x : b[0]":         {"a.x", "b[0]"},
		"a.map(b, b.x)":             {"a"},
		"cel.bind(a, a.x, a.y + b)": {"a.x", "b"},
		"json.marshal(a[b.k].c)":    {"a", "b.k"},
		"string(json.data.k)":       {"json.data.k"},
		"string.?data[?'a.b']":      {`string.data["a.b"]`},
	} {
		var got []string
		for _, read := range mustCompile(t, env, "${"+code+"}").Reads {
			got = append(got, read.String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s reads %q, want %q", code, got, want)
		}
	}
}

func TestFit(t *testing.T) {
	env, target := thingEnv(t), thingSchema(t)
	for _, tc := range []struct {
		code, field string
		fits        bool
	}{
		{"dyn(1)", "name", true}, {"x.args", "port", true}, {"true", "size", true}, {"x.args", "free", true},
		{"x.?name", "name", true}, {"x.?count", "name", false},
		{"1", "ratio", false}, {"'a'", "created", false}, {"x.created", "name", false}, {"null", "name", false},
		{"[]", "args", true}, {"[1]", "args", false}, {"'a'", "args", false},
		{"x.labels", "data", false}, {"{1: 'a'}", "labels", false},
		{"x.ref", "labels", true}, {"x.ports[0]", "labels", false},
		{"x.ref", "ref", true}, {"x.ports[0]", "ref", false},
		{"{'stray': 'a'}", "ref", true}, {"[{'name': 'a'}]", "ports", false}, {"[{'name': 'a', 'port': 1}]", "ports", true},
		{"'a'", "ref", true}, {"x.args", "ref", true}, {"x.labels", "ports", true}, {"x.labels", "ratios", false},
	} {
		schema, _ := target.Field(tc.field)
		if err := mustCompile(t, env, "${"+tc.code+"}").Type.Fit(schema); (err == nil) != tc.fits {
			t.Errorf("%s into %s: got %v, want fits=%v", tc.code, tc.field, err, tc.fits)
		}
	}
}

func TestStatusSchema(t *testing.T) {
	const open = `"x-kubernetes-preserve-unknown-fields":true`
	env := thingEnv(t)
	for code, want := range map[string]string{
		"1u":            `{"type":"integer"}`,
		"x.ratios":      `{"type":"array","items":{"type":"number"}}`,
		"x.data":        `{"type":"object","additionalProperties":{"type":"string","format":"byte"}}`,
		"x.created":     `{"description":"Timestamp representing a creation time","type":"string","format":"date-time"}`,
		"x.free":        `{"type":"object"}`,
		"x.port":        `{` + open + `}`,
		"null":          `{"description":"null type - any value allowed",` + open + `}`,
		"x.?name":       `{"description":"unknown CEL type: optional_type(string)",` + open + `}`,
		"quantity('1')": `{"type":"object","additionalProperties":true}`,
		"x.?ports":      `{"description":"unknown CEL type: optional_type(list(__type_x.ports.@idx))",` + open + `}`,
		"x.timeout":     `{"description":"unknown CEL type: google.protobuf.Duration",` + open + `}`,
		"x.ports[0]":    `{"type":"object","properties":{"name":{"type":"string"},"port":{"type":"integer"}}}`,
	} {
		if got, _ := json.Marshal(mustCompile(t, env, "${"+code+"}").Type.OpenAPI()); string(got) != want {
			t.Errorf("%s: got %s, want %s", code, got, want)
		}
	}
}
