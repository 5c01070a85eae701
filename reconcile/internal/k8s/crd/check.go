package crd

import (
	"context"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Check returns the reasons why the API server would reject crd. As in the server's own errors, the schema of a CRD with one
// version is at spec.validation.openAPIV3Schema.
func Check(crd *apiextensionsv1.CustomResourceDefinition) field.ErrorList {
	defaulted := crd.DeepCopy()
	defaulted.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(defaulted)
	var internal apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(defaulted, &internal, nil); err != nil {
		return field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
	}
	return validation.ValidateCustomResourceDefinition(context.Background(), &internal)
}

// WithoutValues rewrites an error about an invalid default so that it quotes neither the default nor the enum's values.
func WithoutValues(refusal *field.Error) *field.Error {
	message := schemaMessage(refusal)
	if refusal.Type == field.ErrorTypeNotSupported {
		message = notInEnum
	}
	return &field.Error{Type: field.ErrorTypeInvalid, Field: refusal.Field, BadValue: field.OmitValueType{}, Detail: message}
}
