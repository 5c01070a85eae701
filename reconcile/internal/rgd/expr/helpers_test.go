package expr

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const thingOpenAPI = `
type: object
properties:
  name: {type: string}
  absent: {type: string}
  nothing: {type: string}
  count: {type: integer}
  ratio: {type: number}
  namespace: {type: string}
  my-key: {type: string}
  created: {type: string, format: date-time}
  day: {type: string, format: date}
  timeout: {type: string, format: duration}
  port: {x-kubernetes-int-or-string: true}
  size: {oneOf: [{type: string}, {type: number}]}
  data: {type: object, additionalProperties: {type: string, format: byte}}
  labels: {type: object, additionalProperties: {type: string}}
  free: {type: object, x-kubernetes-preserve-unknown-fields: true}
  args: {type: array, items: {type: string}}
  ratios: {type: array, items: {type: number}}
  tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
  ref: {type: object, properties: {name: {type: string}, kind: {type: string}}}
  ports:
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [name]
    items: {type: object, properties: {name: {type: string}, port: {type: integer}}}
  status:
    type: object
    properties:
      ready: {type: integer}
      since: {type: string, format: date-time}
      conditions: {type: array, items: {type: object, properties: {type: {type: string}, status: {type: string}}}}
`

const thingData = `
name: abc
nothing: null
count: 3
ratio: 2
namespace: shop
my-key: dashed
created: "2024-03-01T10:00:00.5+02:00"
day: "2024-03-01"
timeout: 90m
port: 80
data: {pw: aHVudGVyMg==}
labels: {c: "3", a: "1", b: "2", my-key: x}
free: {whole: 2, nothing: null}
args: [u, v]
ratios: [1, 2]
tags: [a, b]
ref: {name: other}
ports: [{name: http, port: 80}, {name: dns, port: 53}]
status: {conditions: [{type: Up, status: "True"}]}
`

// TestMain seeds the property tests, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func decode[T any](t testing.TB, text string) T {
	t.Helper()
	var value T
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func thingSchema(t testing.TB) *Schema {
	return NewSchema("x", new(decode[spec.Schema](t, thingOpenAPI)))
}

func thing(t testing.TB) map[string]any { return decode[map[string]any](t, thingData) }

// thingEnv declares x, and a variable that no test binds.
func thingEnv(t testing.TB) *Env {
	env := NewEnv()
	return env.With(map[string]Type{"x": env.TypeOf(thingSchema(t)), "unbound": {}})
}

func mustCompile(t testing.TB, env *Env, value string) *Expression {
	t.Helper()
	x, issues := env.Compile(value)
	if x == nil || !x.Valid() {
		t.Fatalf("Compile(%q): %+v", value, issues)
	}
	return x
}

// outcome evaluates a value with x bound, and returns the result as JSON, with
// ? for an unknown, or "missing: " or "hard: " and the error.
func outcome(t testing.TB, env *Env, value string, x Value) string {
	t.Helper()
	result, failure := mustCompile(t, env, value).Eval(t.Context(), new(Scope).Child().Bind("x", x), &Budget{Limit: 10_000_000})
	switch {
	case failure != nil && failure.Missing:
		return "missing: " + failure.Message
	case failure != nil:
		return "hard: " + failure.Message
	case IsOmitted(result.JSON):
		return "omitted"
	}
	text, err := json.Marshal(result.JSON)
	if err != nil {
		t.Fatal(err)
	}
	shown := strings.ReplaceAll(string(text), `"\u0000(known after apply)"`, "?")
	if result.Partial != (shown != string(text)) {
		t.Errorf("%s = %s, but Partial is %v", value, shown, result.Partial)
	}
	return shown
}

// checkOutcomes reads lines of "code => outcome". An error need only begin as given.
func checkOutcomes(t *testing.T, x Value, table string) {
	t.Helper()
	env := thingEnv(t)
	for line := range strings.Lines(strings.TrimSpace(table)) {
		code, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		got := outcome(t, env, "${"+code+"}", x)
		if got != want && (!strings.HasPrefix(want, "hard:") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s = %s, want %s", code, got, want)
		}
	}
}
