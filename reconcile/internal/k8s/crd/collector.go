package crd

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// A errorCollector runs the server's validator once, and takes each value's errors aside. Left to
// pass them upwards, the validator compares each error with all that it has.
type errorCollector struct {
	schema *spec.Schema
	// found has an entry for each value, before those of its parts.
	found [][]error
}

// Validate implements [validation.SchemaCreateValidator].
func (g *errorCollector) Validate(value any, _ ...validation.ValidationOption) *validate.Result {
	result, seen := g.validator(g.schema, nil, "", strfmt.Default).Validate(value), map[string]bool{}
	for _, err := range slices.Concat(g.found...) {
		if text := err.Error(); !seen[text] {
			seen[text], result.Errors = true, append(result.Errors, err)
		}
	}
	return result
}

// validator leaves the branches of anyOf and its like alone, whose errors decide: they inherit no options.
func (g *errorCollector) validator(s *spec.Schema, root any, path string, formats strfmt.Registry) validate.ValueValidator {
	return collectingValidator{validate.NewSchemaValidator(s, root, path, formats, g.wrapNestedValidators), g}
}

func (g *errorCollector) wrapNestedValidators(options *validate.SchemaValidatorOptions) {
	options.NewValidatorForField = func(_ string, s *spec.Schema, root any, path string, formats strfmt.Registry, _ ...validate.Option) validate.ValueValidator {
		return g.validator(s, root, path, formats)
	}
	options.NewValidatorForIndex = func(_ int, s *spec.Schema, root any, path string, formats strfmt.Registry, _ ...validate.Option) validate.ValueValidator {
		return g.validator(s, root, path, formats)
	}
}

type collectingValidator struct {
	validate.ValueValidator
	into *errorCollector
}

func (v collectingValidator) Validate(value any) *validate.Result {
	at := len(v.into.found)
	v.into.found = append(v.into.found, nil)
	errs := v.ValueValidator.Validate(value).Errors
	v.into.found[at] = errs
	return &validate.Result{}
}
