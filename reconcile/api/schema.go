package api

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// An InstanceAPI is the result of Describe: a graph's kind, for those who write its instances.
type InstanceAPI struct {
	Graph, APIVersion, Kind string
	Namespaced              bool
	// Schema is that of a whole instance, as a CRD has it, and JSONSchema the same for other tools.
	// A field that feeds a Secret has neither default nor enum in them, and Hidden counts those that had.
	Schema, JSONSchema *apiextensionsv1.JSONSchemaProps
	Hidden             int
	// Example has the fields that are required or have a default, and Full has all.
	Example, Full map[string]any
	// Faults says why Example is not valid, where no value that was tried makes it so.
	Faults []string
}
