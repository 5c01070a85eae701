package crd

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// An errorCollector runs the API server's schema validator once, and collects each value's errors directly. The validator would
// otherwise pass them up to the parent and compare each with all earlier errors, which takes quadratic time.
type errorCollector struct {
	schema *spec.Schema
	// found holds the errors of each value, with a parent before its children.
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

// validator returns a collecting validator. The branches of anyOf and the like inherit no options, so they still return their
// errors, which decide whether the branch matches.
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
