package crd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	apifield "k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// An Admitter prunes, defaults and validates custom resources as the API server does. It is safe for concurrent use.
type Admitter struct {
	structural *structuralschema.Structural
	openAPI    *spec.Schema
	// rules compiles the CEL validation rules on first use. It returns nil if the schema has none.
	rules func() *cel.Validator
}

// NewAdmitter returns an Admitter for the storage version of crd.
func NewAdmitter(crd *apiextensionsv1.CustomResourceDefinition) (*Admitter, error) {
	version, schema := storedVersion(crd)
	if version.Name == "" {
		return nil, fmt.Errorf("CRD %s has no stored version with a schema", crd.Name)
	}
	a, err := AdmitterOf(schema)
	if err != nil {
		return nil, fmt.Errorf("schema of CRD %s: %w", crd.Name, err)
	}
	return a, nil
}

// AdmitterOf returns an Admitter for the schema of one version.
func AdmitterOf(schema *apiextensionsv1.JSONSchemaProps) (*Admitter, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(schema.DeepCopy(), &internal, nil); err != nil {
		return nil, err
	}
	structural, err := structuralschema.NewStructural(&internal)
	if err != nil {
		return nil, err
	}
	_, openAPI, err := validation.NewSchemaValidator(&internal)
	if err != nil {
		return nil, err
	}
	dropComputedMessages(structural)
	rules := sync.OnceValue(func() *cel.Validator { return cel.NewValidator(structural, true, celconfig.PerCallLimit) })
	return &Admitter{structural: structural, openAPI: openAPI, rules: rules}, nil
}

// dropComputedMessages removes each rule's messageExpression, which could quote a secret value.
func dropComputedMessages(root *structuralschema.Structural) {
	visitor := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) bool {
		for i := range s.XValidations {
			s.XValidations[i].MessageExpression = ""
		}
		return true
	}}
	visitor.Visit(root)
}

// Normalize returns a pruned and defaulted copy of instance, as the server would store it, and the sorted paths that were pruned.
func (a *Admitter) Normalize(instance map[string]any) (result map[string]any, pruned []string) {
	result = runtime.DeepCopyJSON(instance)
	pruned = pruning.PruneWithOptions(result, a.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	metadata, _ := result["metadata"].(map[string]any)
	for name := range metadata {
		if _, declared := kinds.ObjectMeta().Properties[name]; !declared {
			delete(metadata, name)
			pruned = append(pruned, "metadata."+name)
		}
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(result, a.structural)
	defaulting.Default(result, a.structural)
	slices.Sort(pruned)
	return result, pruned
}

// Check returns why the server would reject an object that is not yet normalized, unknown fields first. Old may be nil.
func (a *Admitter) Check(object, old map[string]any) []Violation {
	normalized, pruned := a.Normalize(object)
	return append(a.undeclared(object, pruned), a.Validate(normalized, old)...)
}

// Undeclared returns a violation for each field that the schema lacks.
func (a *Admitter) Undeclared(object map[string]any) []Violation {
	_, pruned := a.Normalize(object)
	return a.undeclared(object, pruned)
}

func (a *Admitter) undeclared(object map[string]any, pruned []string) (violations []Violation) {
	declared := map[string][]string{}
	var effort suggest.Effort
	for _, text := range pruned {
		at := parsePath(nil, object, "."+text)
		parent := at[:len(at)-1].Field()
		if declared[parent.String()] == nil {
			declared[parent.String()] = declaredAt(a.structural, parent)
		}
		among := declared[parent.String()]
		if !effort.Allows(len(among)) {
			among = nil
		}
		violations = append(violations, UndeclaredField(at, among))
	}
	return violations
}

// declaredAt returns the names of the properties that the schema declares at path.
func declaredAt(s *structuralschema.Structural, path field.Path) []string {
	switch {
	case s == nil:
		return nil
	case len(path) == 0:
		return slices.Sorted(maps.Keys(s.Properties))
	case s.Items != nil:
		return declaredAt(s.Items, path[1:])
	case s.AdditionalProperties != nil:
		return declaredAt(s.AdditionalProperties.Structural, path[1:])
	}
	return declaredAt(new(s.Properties[path[0].Key]), path[1:])
}

// Validate returns why the server would reject a normalized object, sorted by path. Old is the stored object, or nil for a create.
// A check that involves a [field.Unknown] passes.
func (a *Admitter) Validate(instance, old map[string]any) []Violation {
	errs := validation.ValidateCustomResource(nil, instance, &errorCollector{schema: a.openAPI})
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, a.structural, instance)...)
	violations, wellFormed := toViolations(instance, errs, schemaMessage)
	if wellFormed && a.rules() != nil {
		var before any // the validator needs an untyped nil for a create
		if old != nil {
			before = old
		}
		errs, _ = a.rules().Validate(context.Background(), nil, a.structural, instance, before, celconfig.RuntimeCELCostBudget)
		broken, _ := toViolations(instance, errs, ruleMessage)
		violations = append(violations, broken...)
	}
	slices.SortStableFunc(violations, func(a, b Violation) int { return strings.Compare(a.Path.String(), b.Path.String()) })
	return violations
}

// blocksRules reports whether an error makes the server skip the CEL rules, which rely on correct types and sizes.
func blocksRules(err *apifield.Error) bool {
	return slices.Contains([]apifield.ErrorType{
		apifield.ErrorTypeNotSupported, apifield.ErrorTypeRequired, apifield.ErrorTypeTooLong,
		apifield.ErrorTypeTooMany, apifield.ErrorTypeTypeInvalid,
	}, err.Type)
}
