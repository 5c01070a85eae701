package crd

import (
	"maps"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// JSONSchema converts a CRD schema to plain JSON Schema that accepts what the API server accepts with strict field validation. CEL
// rules have no equivalent, and are omitted.
func JSONSchema(s *apiextensionsv1.JSONSchemaProps) *spec.Schema {
	plain := s.DeepCopy()
	visit(plain, func(s *props) {
		// The server defaults before it validates, so a field with a default is optional, unless that default
		// is {} and lacks required fields.
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if inner := s.Properties[name]; inner.Default != nil {
				s.Required = slices.DeleteFunc(s.Required, func(required string) bool { return required == name })
				if string(inner.Default.Raw) == "{}" && len(inner.Required) > 0 {
					s.Required = append(s.Required, name)
				}
			}
		}
		if s.Type == "object" && s.AdditionalProperties == nil && s.XPreserveUnknownFields == nil {
			s.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{}
		}
		if s.XIntOrString {
			s.AnyOf = []props{{Type: "integer"}, {Type: "string"}}
		}
		s.UniqueItems = s.XListType != nil && *s.XListType == "set"
		s.XPreserveUnknownFields, s.XListType, s.XListMapKeys, s.XMapType, s.XValidations = nil, nil, nil, nil, nil
		s.XIntOrString, s.XEmbeddedResource, s.Nullable = false, false, false
	})
	plain.Schema = "http://json-schema.org/draft-07/schema#"
	converted, _ := field.Convert[*spec.Schema](plain) // both types describe the same JSON
	allowNulls(converted)
	return converted
}

// allowNulls lets each optional field be null, which the API server takes to mean that the field is absent.
func allowNulls(s *spec.Schema) {
	orNull := func(inner *spec.Schema) {
		if len(inner.Type) > 0 {
			inner.Type = append(inner.Type, "null")
		}
		if len(inner.Enum) > 0 {
			inner.Enum = append(inner.Enum, nil)
		}
		if len(inner.AnyOf) > 0 {
			inner.AnyOf = append(inner.AnyOf, *new(spec.Schema).Typed("null", ""))
		}
	}
	for name, property := range s.Properties {
		if allowNulls(&property); !slices.Contains(s.Required, name) {
			orNull(&property)
		}
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		allowNulls(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		allowNulls(s.AdditionalProperties.Schema)
		orNull(s.AdditionalProperties.Schema)
	}
}

// visit calls edit for s and every schema nested in it, innermost first.
func visit(s *props, edit func(*props)) {
	if s == nil {
		return
	}
	for name, property := range s.Properties {
		visit(&property, edit)
		s.Properties[name] = property
	}
	visit(items(s), edit)
	visit(values(s), edit)
	edit(s)
}

// InstanceSchema returns a copy of the schema of a CRD's objects that also fixes apiVersion and kind, and allows any metadata.
func InstanceSchema(c *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.JSONSchemaProps {
	version, stored := storedVersion(c)
	s := stored.DeepCopy()
	only := func(text string) props {
		return props{Type: "string", Enum: []apiextensionsv1.JSON{{Raw: strconv.AppendQuote(nil, text)}}}
	}
	metadata := props{Type: "object", XPreserveUnknownFields: new(true), Required: []string{"name"}, Properties: map[string]props{"name": *nameRuleOf(s)}}
	if metadata.Properties["name"].Type == "" {
		metadata.Properties["name"] = props{Type: "string"}
	}
	if s.Properties == nil {
		s.Properties = map[string]props{}
	}
	maps.Copy(s.Properties, map[string]props{"apiVersion": only(c.Spec.Group + "/" + version.Name), "kind": only(c.Spec.Names.Kind), "metadata": metadata})
	s.Required = append([]string{"apiVersion", "kind", "metadata"}, s.Required...)
	return s
}
