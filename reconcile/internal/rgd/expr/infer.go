package expr

import (
	"strings"

	"github.com/google/cel-go/common/types"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

var jsonTypes = map[types.Kind]string{
	types.BoolKind: "boolean", types.IntKind: "integer", types.UintKind: "integer", types.DoubleKind: "number", types.StringKind: "string",
}

// OpenAPI returns the OpenAPI schema that kro gives a status field of type t.
func (t Type) OpenAPI() apiextensionsv1.JSONSchemaProps { return t.openAPI(false) }

func (t Type) openAPI(inObject bool) apiextensionsv1.JSONSchemaProps {
	switch {
	case jsonTypes[t.kind()] != "":
		return apiextensionsv1.JSONSchemaProps{Type: jsonTypes[t.kind()]}
	case t.kind() == types.BytesKind:
		return apiextensionsv1.JSONSchemaProps{Type: "string", Format: "byte"}
	case t.kind() == types.ListKind:
		items := t.parameter(0).openAPI(inObject)
		return apiextensionsv1.JSONSchemaProps{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &items}}
	case t.kind() == types.MapKind:
		values := t.parameter(1).openAPI(inObject)
		return apiextensionsv1.JSONSchemaProps{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &values}}
	case t.schema() != nil:
		return t.objectOpenAPI()
	case t.kind() == types.StructKind: // a quantity, a URL or a version
		return apiextensionsv1.JSONSchemaProps{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true}}
	case inObject, t.IsDyn():
		return openSchema("")
	case t.kind() == types.TimestampKind:
		return apiextensionsv1.JSONSchemaProps{Type: "string", Format: "date-time", Description: "Timestamp representing a creation time"}
	case t.kind() == types.NullTypeKind:
		return openSchema("null type - any value allowed")
	}
	return openSchema("unknown CEL type: " + t.kroName())
}

// kroName formats a type as kro does.
func (t Type) kroName() string {
	if s := t.schema(); s != nil {
		return s.typeName
	}
	var parameters []string
	for i := range t.orDyn().Parameters() {
		parameters = append(parameters, t.parameter(i).kroName())
	}
	if parameters == nil {
		return t.orDyn().String()
	}
	return t.cel.DeclaredTypeName() + "(" + strings.Join(parameters, ", ") + ")"
}

func (t Type) objectOpenAPI() apiextensionsv1.JSONSchemaProps {
	object := apiextensionsv1.JSONSchemaProps{Type: "object"}
	for name, property := range t.schema().selectable() {
		if object.Properties == nil {
			object.Properties = map[string]apiextensionsv1.JSONSchemaProps{}
		}
		object.Properties[name] = t.objects.typeOf(property).openAPI(true)
	}
	return object
}

func openSchema(description string) apiextensionsv1.JSONSchemaProps {
	return apiextensionsv1.JSONSchemaProps{Description: description, XPreserveUnknownFields: new(true)}
}
