package kinds

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// FromCRD returns the kind that crd defines, or false if version is not served.
func FromCRD(crd *apiextensionsv1.CustomResourceDefinition, version string) (*Kind, bool) {
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == version && v.Served
	})
	if i < 0 {
		return nil, false
	}
	v := crd.Spec.Versions[i]
	kind := &Kind{
		GVK:        schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind},
		Plural:     crd.Spec.Names.Plural,
		Namespaced: crd.Spec.Scope != apiextensionsv1.ClusterScoped,
		HasStatus:  v.Subresources != nil && v.Subresources.Status != nil,
	}
	if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
		kind = kind.WithSchema(fromProps(v.Schema.OpenAPIV3Schema))
	}
	return kind, true
}

// fromProps returns the schema as the server publishes it, or nil if it is malformed.
func fromProps(props *apiextensionsv1.JSONSchemaProps) *spec.Schema {
	s, err := field.Convert[*spec.Schema](props)
	if err != nil {
		return nil
	}
	completeResources(s, true)
	return s
}

// completeResources adds apiVersion, kind and metadata to the root schema and to every embedded resource.
func completeResources(s *spec.Schema, isRoot bool) {
	for name, property := range s.Properties {
		completeResources(&property, false)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		completeResources(s.Items.Schema, false)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		completeResources(s.AdditionalProperties.Schema, false)
	}
	if embedded, _ := s.Extensions.GetBool(extEmbedded); embedded || isRoot {
		s.SetProperty("apiVersion", *spec.StringProperty())
		s.SetProperty("kind", *spec.StringProperty())
		s.SetProperty("metadata", *ObjectMeta())
	}
}

// SchemaFromOpenAPI returns the schema of gvk from the OpenAPI v3 document of its group and version. In a recursive type, the inner
// occurrence becomes an object without properties.
func SchemaFromOpenAPI(document []byte, gvk schema.GroupVersionKind) (*spec.Schema, error) {
	var parsed struct {
		Components struct {
			Schemas map[string]json.RawMessage `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(document, &parsed); err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document of %s: %w", gvk.GroupVersion(), err)
	}
	definitions := parsed.Components.Schemas
	root, ok := definitionOf(definitions, gvk)
	if !ok {
		return nil, fmt.Errorf("the OpenAPI document of %s has no kind %s", gvk.GroupVersion(), gvk.Kind)
	}
	const prefix = "#/components/schemas/"
	decode := func(ref string) (definition *spec.Schema, ok bool) {
		definition = &spec.Schema{}
		return definition, json.Unmarshal(definitions[strings.TrimPrefix(ref, prefix)], definition) == nil
	}
	decoded := map[string]*spec.Schema{}
	s, err := resolver.PopulateRefs(func(ref string) (*spec.Schema, bool) {
		if decoded[ref] == nil {
			definition, ok := decode(ref)
			if !ok {
				return nil, false
			}
			keepMapTypes(definition, decode)
			decoded[ref] = definition
		}
		return decoded[ref], true
	}, prefix+root)
	if err != nil {
		return nil, fmt.Errorf("reading the schema of %s: %w", gvk.Kind, err)
	}
	return s, nil
}

// keepMapTypes inlines the type of each field that overrides its type's map type, because PopulateRefs drops what stands beside a $ref.
func keepMapTypes(s *spec.Schema, decode func(ref string) (*spec.Schema, bool)) {
	for name, property := range s.Properties {
		if mapType, overrides := property.Extensions.GetString(extMapType); overrides && len(property.AllOf) == 1 {
			if inlined, ok := decode(property.AllOf[0].Ref.String()); ok {
				inlined.AddExtension(extMapType, mapType)
				s.Properties[name] = *inlined
			}
		}
	}
}

func definitionOf(definitions map[string]json.RawMessage, gvk schema.GroupVersionKind) (string, bool) {
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		var header struct {
			Kinds []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
		}
		if json.Unmarshal(definitions[name], &header) == nil && slices.Contains(header.Kinds, metav1.GroupVersionKind(gvk)) {
			return name, true
		}
	}
	return "", false
}
