package simpleschema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func mapping(t *testing.T, document string) (result map[string]any) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(document), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func wantSchema(t *testing.T, got any, problems []Problem, want string) {
	t.Helper()
	data, err := json.Marshal(got)
	if err != nil || problems != nil {
		t.Fatalf("error %v, problems %+v", err, problems)
	}
	if diff := cmp.Diff(mapping(t, want), mapping(t, string(data))); diff != "" {
		t.Error(diff)
	}
}

const sampleTypes = `
Code: string | required=true minLength=3
Alias: Code
Checked: integer | validation="self > 0"
Port: {number: integer | default=80}
Route: {path: string | required=true}
`

func TestFields(t *testing.T) {
	const port = `{type: object, default: {}, properties: {number: {type: integer, default: 80}}}`
	for text, want := range map[string]string{
		`float`:                  `{type: number}`,
		` boolean `:              `{type: boolean}`,
		`object`:                 `{type: object, x-kubernetes-preserve-unknown-fields: true}`,
		`[]map[string][]integer`: `{type: array, items: {type: object, additionalProperties: {type: array, items: {type: integer}}}}`,
		`[]Port | minItems=1`:    `{type: array, minItems: 1, items: ` + port + `}`,
		`Code | maxLength=9`:     `{type: string, minLength: 3, maxLength: 9}`,

		`string|default=x`:                        `{type: string, default: x}`,
		`string | default='x'`:                    `{type: string, default: "'x'"}`,
		`string | default= description="a \"b\""`: `{type: string, default: "", description: 'a "b"'}`,
		`string | default="a\nb"`:                 `{type: string, default: "a\nb"}`,
		`integer | default="5"`:                   `{type: integer, default: 5}`,
		`object | default={"a": ["}", 1]}`:        `{type: object, x-kubernetes-preserve-unknown-fields: true, default: {a: ["}", 1]}}`,
		`string | pattern="^\d+(\\.a|b)$"`:        `{type: string, pattern: '^\d+(\.a|b)$'}`,
		`string | enum="a, b,1"`:                  `{type: string, enum: [a, b, "1"]}`,
		`integer | enum=1,-2`:                     `{type: integer, enum: [1, -2]}`,
		`string | minimum=-1.5 maximum=2`:         `{type: string, minimum: -1.5, maximum: 2}`,
		`string | immutable=false required=0`:     `{type: string}`,

		`[]string | uniqueItems=T listType=set maxItems=2`: `{type: array, items: {type: string}, maxItems: 2, x-kubernetes-list-type: set}`,
		`[]Route | listMapKey=path listType=map`: `{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [path],
			items: {type: object, required: [path], properties: {path: {type: string}}}}`,
		`Checked | immutable=true validation=self<9`: `{type: integer, x-kubernetes-validations: [{rule: self > 0, message: validation failed},
			{rule: self == oldSelf, message: field is immutable}, {rule: self<9, message: validation failed}]}`,
	} {
		t.Run(text, func(t *testing.T) {
			schema, problems := convert(map[string]any{"f": text}, mapping(t, sampleTypes))
			wantSchema(t, schema.Properties["f"], problems, want)
		})
	}
}

func TestWhatPropagates(t *testing.T) {
	for _, c := range []struct {
		spec       string
		hasDefault bool
		required   []string
	}{
		{`{}`, false, nil},
		{`{a: {b: {c: string | default=x}}}`, true, nil},
		{`{a: Port}`, true, nil},
		{`{a: '[]Port', b: 'map[string]Port'}`, false, nil},
		{`{a: {b: Port, c: string | required=true}}`, false, nil},
		{`{a: string | default=x required=true}`, false, []string{"a"}},
		{`{z: Code | required=false, a: Alias, m: '[]Code', p: Port}`, false, []string{"a", "z"}},
	} {
		schema, problems := convert(mapping(t, c.spec), mapping(t, sampleTypes))
		if problems != nil || (schema.Default != nil) != c.hasDefault || !slices.Equal(schema.Required, c.required) {
			t.Errorf("%s: default %v, required %v, problems %+v", c.spec, schema.Default, schema.Required, problems)
		}
	}
}

func TestMarkersLeaveACustomTypeAlone(t *testing.T) {
	schema, problems := convert(mapping(t, `{a: Checked | validation=a maximum=1, b: Checked}`), mapping(t, sampleTypes))
	wantSchema(t, schema.Properties["b"], problems, `{type: integer, x-kubernetes-validations: [{rule: self > 0, message: validation failed}]}`)
}

// In each case, ‸ marks where the one problem must point.
func TestMistakes(t *testing.T) {
	for marked, want := range map[string]string{
		`‸strng | minLength=1`: `did you mean "string"?`,
		`[]‸Rout`:              `did you mean "Route"?`,
		`‸bool`:                `did you mean "boolean"?`,
		`‸varchar`:             `unknown type "varchar"`,
		`‸string default=a`:    `put a | between`,
		`map[‸integer]string`:  `must be strings`,
		`[]‸`:                  `a type is missing`,

		strings.Repeat("[]", 17) + "‸string": "at most 16 deep",

		`string ‸|`:                             `no marker follows`,
		`string | required=true ‸| default=a`:   `separate markers with spaces`,
		`string | required=‸true|default=a`:     `separate markers with spaces`,
		`string | required=true‸ `:              `white space follows`,
		`string | ‸required`:                    `write required=true`,
		`string | description=a ‸b c default=d`: `double quotes`,
		`string | ‸requird=true`:                `did you mean "required"?`,
		`string | description=‸"a\"`:            `quote is never closed`,
		`[]string | default=‸["a"`:              `[ is never closed`,
		`string | pattern=a‸]`:                  `closes nothing`,
		`string | default=‸"a\"b"`:              `inside of a JSON string`,
		`integer | default=‸1.5`:                `JSON of type integer`,
		`boolean | default=‸True`:               `JSON of type boolean`,
		`float | ‸enum=1`:                       `applies to string and integer`,
		`[]string | ‸minLength=1`:               `applies to string, not to array`,
		`string | enum=‸a,,b`:                   `empty entry`,
		`integer | enum=‸+1`:                    `must list integers`,
		`float | minimum=‸NaN`:                  `must be a number`,
		`string | maxLength=‸1.5`:               `must be an integer`,
		`string | pattern=‸(`:                   `is not valid`,
		`string | pattern=‸""`:                  `is empty`,
		`string | validation=‸" "`:              `is empty`,
		`[]string | listType=‸bag`:              `atomic, set or map`,
		`[]Route | ‸listMapKey=path`:            `needs listType=map`,

		`[]string | uniqueItems=true listType=‸atomic`:            `already of type set`,
		`[]Route | listType=map listMapKey=path listMapKey=‸path`: `twice`,
	} {
		before, after, _ := strings.Cut(marked, "‸")
		_, problems := convert(map[string]any{"f": before + after}, mapping(t, sampleTypes))
		if len(problems) != 1 || problems[0].Offset != len(before) || !strings.Contains(problems[0].Message+problems[0].Hint, want) {
			t.Errorf("%s: got %+v, want %q at %d", marked, problems, want, len(before))
		}
	}
}

func TestEveryIndependentMistakeIsReportedOnce(t *testing.T) {
	schema, problems := convert(
		mapping(t, `{a: A, b: Bad, c: Bad, d: [string], e: 5, f: null, g: {h: string | a=1 b=2 minLength=1}}`),
		mapping(t, `{A: {b: B}, B: '[]A', Bad: nothing, Unused: nothing}`))
	var paths []string
	for _, p := range problems {
		paths = append(paths, p.Path.String())
	}
	if want := []string{"types.B", "types.Bad", "types.Unused", "spec.d", "spec.e", "spec.f", "spec.g.h", "spec.g.h"}; !slices.Equal(paths, want) {
		t.Fatalf("problems at %q, want %q", paths, want)
	}
	if !strings.Contains(problems[0].Message, "A -> B -> A") {
		t.Errorf("cycle reported as %q", problems[0].Message)
	}
	wantSchema(t, schema.Properties["b"], nil, `{x-kubernetes-int-or-string: true}`)
	wantSchema(t, schema.Properties["g"].Properties["h"], nil, `{type: string, minLength: 1}`)
}

func TestTypesCannotGrowWithoutBound(t *testing.T) {
	types := map[string]any{"T0": "string | description=" + strings.Repeat("x", 1000)}
	for i := range 100 {
		types[fmt.Sprint("T", i+1)] = map[string]any{"a": fmt.Sprint("T", i), "b": fmt.Sprint("[]T", i)}
	}
	_, problems := convert(map[string]any{"f": "T100"}, types)
	if len(problems) != 1 || !strings.Contains(problems[0].Message, "grows past") {
		t.Errorf("got %+v", problems)
	}
}

func FuzzMarkers(f *testing.F) {
	for _, seed := range []string{`required=true default="a b"`, `default={"a": ["\"]"]} |`, "a \u00a0= \xff", `pattern="\\`, `enum=1,2 minimum=1e9`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, markers string) {
		for _, typeName := range []string{"string", "integer", "[]object"} {
			text := typeName + " | " + markers
			schema, problems := convert(map[string]any{"f": text}, nil)
			if _, err := json.Marshal(schema); err != nil {
				t.Errorf("%q gives a schema that is not JSON: %v", text, err)
			}
			if slices.ContainsFunc(problems, func(p Problem) bool { return p.Offset < len(typeName) || p.Offset > len(text) }) {
				t.Errorf("%q: a problem points outside the markers: %+v", text, problems)
			}
		}
		quoted := `string | description="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(markers) + `"`
		if schema, problems := convert(map[string]any{"f": quoted}, nil); problems != nil || schema.Properties["f"].Description != markers {
			t.Errorf("%q gives %q, %+v", quoted, schema.Properties["f"].Description, problems)
		}
	})
}

func convert(spec, types map[string]any) (*apiextensionsv1.JSONSchemaProps, []Problem) {
	result := Convert(spec, types)
	return result.Schema, result.Problems
}
