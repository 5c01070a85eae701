package api

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// An InstanceAPI is the result of Describe. It documents a graph's kind for the authors of instances.
type InstanceAPI struct {
	Graph, APIVersion, Kind string
	Namespaced              bool
	// Schema is the schema of a whole instance in the form that a CRD uses, and JSONSchema is the same schema for other tools.
	// Both omit the default and the enum of a field that feeds a Secret, and Hidden counts the fields that had either.
	Schema     *apiextensionsv1.JSONSchemaProps
	JSONSchema *spec.Schema
	Hidden     int
	// Example is an instance with the fields that are required or have a default. Full is an instance with every field.
	Example, Full map[string]any
	// Faults says why Example is invalid, if no valid value could be generated for some field.
	Faults []string
}
