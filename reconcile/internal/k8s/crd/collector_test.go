package crd

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"
)

func TestErrorCollectorFindsTheSameErrorsAsTheValidator(t *testing.T) {
	var schema spec.Schema
	must(t, yaml.Unmarshal([]byte(`
type: object
properties:
  list: {type: array, maxItems: 1, items: {type: object, required: [a], properties: {a: {type: integer}}}}
  counts: {type: object, additionalProperties: {type: integer}}
  either: {type: object, anyOf: [{properties: {a: {minimum: 5}}}, {properties: {a: {maximum: 1}}}]}
  one: {type: object, oneOf: [{properties: {a: {minimum: 1}}}, {properties: {a: {minimum: 5}}}]}
  never: {type: object, not: {properties: {a: {minimum: 5}}}}
`), &schema))
	texts := func(r *validate.Result) (all []string) {
		for _, err := range r.Errors {
			all = append(all, err.Error())
		}
		return slices.Sorted(slices.Values(all))
	}
	for value, valid := range map[string]bool{
		`{list: [{a: 1}], counts: {a: 1}, either: {a: 0}, one: {a: 2}, never: {a: 1}}`: true,
		`{list: [{a: x}, {}], counts: {a: x, b: z}}`:                                   false,
		`{either: {a: 3}}`: false,
		`{one: {a: 7}}`:    false,
		`{never: {a: 7}}`:  false,
	} {
		want := texts(validate.NewSchemaValidator(&schema, nil, "", strfmt.Default).Validate(mapping(t, value)))
		got := texts((&errorCollector{schema: &schema}).Validate(mapping(t, value)))
		if diff := cmp.Diff(want, got); diff != "" || valid != (len(got) == 0) {
			t.Errorf("%s: got %q (-want +got):\n%s", value, got, diff)
		}
	}
}
