// Package crd builds and compares the CRDs of RGDs, and validates CRDs and their objects offline as the API server would.
package crd

import (
	"cmp"
	"maps"
	"strings"

	"github.com/gobuffalo/flect"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type (
	definition = apiextensionsv1.CustomResourceDefinition
	props      = apiextensionsv1.JSONSchemaProps
	column     = apiextensionsv1.CustomResourceColumnDefinition
)

// A Spec is what an RGD declares about the kind of its instances.
type Spec struct {
	Group, Version, Kind string
	// Plural, if empty, is derived from Kind.
	Plural                 string
	Namespaced             bool
	ShortNames, Categories []string
	Labels, Annotations    map[string]string
	// Columns, if there are any, replace State, Ready and Age.
	Columns []apiextensionsv1.CustomResourceColumnDefinition
	// Name constrains metadata.name, and Status has only the fields that the RGD declares. Each of the three may be nil.
	Name, Spec, Status *apiextensionsv1.JSONSchemaProps
	// Previous holds the API versions besides Version, which is the stored version.
	Previous []PreviousVersion
}

// Plural returns the resource name of a kind.
func Plural(kind string) string {
	return flect.Pluralize(strings.ToLower(kind))
}

// Build returns the CRD for s, without ownership labels. The result shares no memory with s.
func Build(s Spec) *apiextensionsv1.CustomResourceDefinition {
	scope := apiextensionsv1.ClusterScoped
	if s.Namespaced {
		scope = apiextensionsv1.NamespaceScoped
	}
	if len(s.Columns) == 0 {
		s.Columns = defaultColumns()
	}
	plural := cmp.Or(s.Plural, Plural(s.Kind))
	crd := definition{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + s.Group, Labels: s.Labels, Annotations: s.Annotations},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: s.Group,
			Scope: scope,
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind: s.Kind, ListKind: s.Kind + "List", Plural: plural, Singular: strings.ToLower(s.Kind),
				ShortNames: s.ShortNames, Categories: s.Categories,
			},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: s.Version, Served: true, Storage: true,
				Schema:                   &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: rootSchema(s)},
				Subresources:             &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				AdditionalPrinterColumns: s.Columns,
			}},
		},
	}
	addPreviousVersions(&crd, s)
	return crd.DeepCopy()
}

func rootSchema(s Spec) *props {
	spec := props{Type: "object"}
	if s.Spec != nil {
		spec = *s.Spec
	}
	metadata := props{Type: "object"}
	if s.Name != nil {
		metadata.Properties = map[string]props{"name": *s.Name}
	}
	return &props{Type: "object", Properties: map[string]props{
		"apiVersion": {Type: "string"},
		"kind":       {Type: "string"},
		"metadata":   metadata,
		"spec":       spec,
		"status":     statusSchema(s.Status),
	}}
}

func statusSchema(projected *props) props {
	text := props{Type: "string"}
	condition := props{Type: "object", Properties: map[string]props{
		"type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": text,
		"observedGeneration": {Type: "integer"},
	}}
	status := props{Type: "object", Properties: map[string]props{}}
	if projected != nil {
		maps.Copy(status.Properties, projected.Properties)
	}
	status.Properties["state"] = text
	status.Properties["conditions"] = props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &condition}}
	return status
}

func defaultColumns() []column {
	return []column{
		{Name: "State", Type: "string", JSONPath: ".status.state", Description: "The state of a ResourceGraphDefinition instance"},
		{Name: "Ready", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].status`, Description: "Whether a ResourceGraphDefinition instance is ready"},
		{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp", Description: "Age of the resource"},
	}
}

// storedVersion returns the storage version and its schema. Both are empty, never nil, if no storage version has a schema.
func storedVersion(crd *definition) (apiextensionsv1.CustomResourceDefinitionVersion, *props) {
	for _, v := range crd.Spec.Versions {
		if v.Storage && v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			return v, v.Schema.OpenAPIV3Schema
		}
	}
	return apiextensionsv1.CustomResourceDefinitionVersion{}, &props{}
}

// HasField reports whether the schema of a CRD's stored version has the field at a path.
func HasField(crd *apiextensionsv1.CustomResourceDefinition, path ...string) bool {
	_, schema := storedVersion(crd)
	for _, name := range path {
		schema = new(schema.Properties[name])
	}
	return schema.Type != ""
}

// WithStatusFieldsOf returns a copy of a built CRD, in which every version has the named status fields of another CRD.
func WithStatusFieldsOf(other, built *apiextensionsv1.CustomResourceDefinition, names ...string) *apiextensionsv1.CustomResourceDefinition {
	_, from := storedVersion(other)
	built = built.DeepCopy()
	for _, version := range built.Spec.Versions {
		for _, name := range names {
			version.Schema.OpenAPIV3Schema.Properties["status"].Properties[name] = from.Properties["status"].Properties[name]
		}
	}
	return built
}
