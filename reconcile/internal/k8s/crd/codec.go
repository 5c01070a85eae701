package crd

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// Decode reads a CRD in unstructured form.
func Decode(object map[string]any) (*apiextensionsv1.CustomResourceDefinition, error) {
	decoded := &apiextensionsv1.CustomResourceDefinition{}
	return decoded, runtime.DefaultUnstructuredConverter.FromUnstructured(object, decoded)
}

// Encode returns a CRD in unstructured form, ready to apply: without status and creationTimestamp.
func Encode(c *apiextensionsv1.CustomResourceDefinition) map[string]any {
	// A CRD holds nothing that the converter cannot express.
	encoded, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(c)
	delete(encoded, "status")
	return field.Keys("metadata", "creationTimestamp").Without(encoded)
}

// IsEstablished reports whether the server has begun to serve a CRD.
func IsEstablished(c *apiextensionsv1.CustomResourceDefinition) bool {
	return apihelpers.IsCRDConditionTrue(c, apiextensionsv1.Established)
}

// InOrder returns a copy of c with each list of required properties sorted, because kro writes them in any order.
func InOrder(c *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	c = c.DeepCopy()
	_, root := storedVersion(c)
	visit(root, func(s *props) { slices.Sort(s.Required) })
	return c
}

// FromPublished builds a CRD from the OpenAPI schema that the server publishes for a kind. It returns nil if there is none.
func FromPublished(gvk schema.GroupVersionKind, published *spec.Schema) *apiextensionsv1.CustomResourceDefinition {
	root, err := field.Convert[props](published)
	if published == nil || err != nil {
		return nil
	}
	return Build(Spec{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Spec: new(root.Properties["spec"]), Status: new(root.Properties["status"])})
}
