package expr

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/google/cel-go/common/types"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A Schema is an OpenAPI schema as expressions see it. It is expanded lazily, and safe for concurrent use. Nil means free-form.
type Schema struct {
	name       string // as shown in messages
	typeName   string // as kro writes it in the descriptions of a CRD
	openAPI    *spec.Schema
	form       form
	preserves  bool // x-kubernetes-preserve-unknown-fields
	plainLists bool
	isGuessed  bool // set by MarkGuessed

	once       sync.Once
	properties map[string]*Schema
	element    *Schema
	listKeys   []string
	unordered  bool
}

type form int

const (
	formUntyped form = iota
	formIntOrString
	formBool
	formInt
	formDouble
	formString
	formBytes
	formDate
	formDateTime
	formDuration
	formList
	formMap
	formObject
)

var (
	formOfType   = map[string]form{"boolean": formBool, "integer": formInt, "number": formDouble, "string": formString, "array": formList, "object": formObject}
	formOfFormat = map[string]form{"byte": formBytes, "date": formDate, "date-time": formDateTime, "duration": formDuration}
)

// NewSchema wraps an OpenAPI schema, which may be nil. Two objects have the same CEL type only at the same path under the same name.
func NewSchema(name string, openAPI *spec.Schema) *Schema {
	return (&Schema{typeName: "__type_"}).part(name, name, openAPI)
}

// NewInstanceSchema is NewSchema for the instance, whose lists are never sets or maps.
func NewInstanceSchema(name string, openAPI *spec.Schema) *Schema {
	return (&Schema{typeName: "__type_", plainLists: true}).part(name, name, openAPI)
}

// part returns the schema of a property or element of s. Name and typeName are appended to the names of s.
func (s *Schema) part(name, typeName string, openAPI *spec.Schema) *Schema {
	if openAPI == nil {
		return nil
	}
	preserves, _ := openAPI.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	isGuessed, _ := openAPI.Extensions.GetBool(extGuessed)
	return &Schema{
		name: s.name + name, typeName: s.typeName + typeName, openAPI: openAPI, form: formOf(openAPI),
		preserves: preserves, plainLists: s.plainLists, isGuessed: isGuessed,
	}
}

const extGuessed = "x-kubectl-rgd-guessed"

// MarkGuessed marks the properties along a path of an OpenAPI schema, so that expressions may select them even if they have no type.
func MarkGuessed(s *spec.Schema, at field.Path) {
	s.AddExtension(extGuessed, true)
	if len(at) == 0 {
		return
	}
	if at[0].IsIndex && s.Items != nil && s.Items.Schema != nil {
		MarkGuessed(s.Items.Schema, at[1:])
	} else if property, found := s.Properties[at[0].Key]; found {
		MarkGuessed(&property, at[1:])
		s.Properties[at[0].Key] = property
	}
}

func formOf(openAPI *spec.Schema) form {
	if either, _ := openAPI.Extensions.GetBool("x-kubernetes-int-or-string"); either || openAPI.Format == "int-or-string" {
		return formIntOrString
	}
	if len(openAPI.Type) != 1 {
		return formUntyped
	}
	f, extra := formOfType[openAPI.Type[0]], openAPI.AdditionalProperties
	if formatted, ok := formOfFormat[openAPI.Format]; ok && f == formString {
		return formatted
	}
	if f == formObject && extra != nil && extra.Schema != nil {
		return formMap
	}
	if f == formList && (openAPI.Items == nil || openAPI.Items.Schema == nil || formOf(openAPI.Items.Schema) == formUntyped) {
		return formUntyped
	}
	return f
}

func (s *Schema) expand() *Schema {
	s.once.Do(func() {
		switch s.form {
		case formList:
			s.expandList()
		case formMap:
			s.element = s.part("[]", ".@elem", s.openAPI.AdditionalProperties.Schema)
		case formObject:
			s.expandObject()
		}
	})
	return s
}

func (s *Schema) expandList() {
	s.element = s.part("[]", ".@idx", s.openAPI.Items.Schema)
	listType, _ := s.openAPI.Extensions.GetString("x-kubernetes-list-type")
	s.unordered = !s.plainLists && (listType == "set" || listType == "map")
	switch keys := s.openAPI.Extensions["x-kubernetes-list-map-keys"].(type) {
	case []string:
		s.listKeys = keys
	case []any:
		s.listKeys, _ = s.openAPI.Extensions.GetStringSlice("x-kubernetes-list-map-keys")
	}
}

func (s *Schema) expandObject() {
	s.properties = make(map[string]*Schema, len(s.openAPI.Properties))
	for name, property := range s.openAPI.Properties {
		escaped, _ := apiservercel.Escape(name)
		s.properties[name] = s.part("."+name, "."+escaped, &property)
	}
	if embedded, _ := s.openAPI.Extensions.GetBool("x-kubernetes-embedded-resource"); !embedded {
		return
	}
	metadata := new(spec.Schema).Typed("object", "")
	metadata.AddExtension("x-kubernetes-preserve-unknown-fields", true)
	for name, implied := range map[string]*spec.Schema{"apiVersion": spec.StringProperty(), "kind": spec.StringProperty(), "metadata": metadata} {
		if s.properties[name] == nil {
			s.properties[name] = s.part("."+name, "."+name, implied)
		}
	}
}

func (s *Schema) is(f form) bool {
	if s == nil {
		return f == formUntyped
	}
	return s.form == f
}

// Element returns the schema of a list's items or of a map's values.
func (s *Schema) Element() *Schema {
	if s == nil {
		return nil
	}
	return s.expand().element
}

// Field returns the schema for a key of a literal mapping, and whether the key is allowed.
func (s *Schema) Field(key string) (*Schema, bool) {
	if !s.is(formObject) {
		return s.Element(), true
	}
	property, declared := s.expand().properties[key]
	return property, declared || s.preserves || s.openAPI.AdditionalProperties != nil && s.openAPI.AdditionalProperties.Allows
}

// Preserves reports whether s keeps fields that it does not declare.
func (s *Schema) Preserves() bool { return s != nil && s.preserves }

// Fields returns the declared properties, sorted.
func (s *Schema) Fields() []string {
	return slices.Sorted(maps.Keys(s.expand().properties))
}

// Takes returns the JSON type that s requires, and whether a literal has that type.
func (s *Schema) Takes(literal any) (want string, ok bool) {
	got := JSONType(literal)
	switch {
	case literal == nil, s.is(formUntyped) && (s == nil || len(s.openAPI.OneOf) == 0):
		return got, true
	case s.is(formIntOrString):
		return "integer or string", got == "integer" || got == "string"
	case s.is(formUntyped):
		return s.takesOneOf(got)
	}
	want = s.openAPI.Type[0]
	return want, got == want || got == "integer" && want == "number"
}

func (s *Schema) takesOneOf(got string) (want string, ok bool) {
	for _, choice := range s.openAPI.OneOf {
		if len(choice.Type) == 0 || choice.Type.Contains(got) || got == "integer" && choice.Type.Contains("number") {
			return got, true
		}
		want += " or " + choice.Type[0]
	}
	return want[len(" or "):], false
}

// JSONType names the type of an unstructured value as OpenAPI does.
func JSONType(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	default:
		if _, whole := wholeNumber(v); whole {
			return "integer"
		}
		return "number"
	}
}

// property looks up a field by the name in an expression, which may be escaped. It also returns the name in the schema.
func (s *Schema) property(spelt string) (name string, property *Schema) {
	if property = s.expand().properties[spelt]; property != nil {
		return spelt, property
	}
	name = unescape(spelt)
	if property = s.properties[name]; property != nil {
		return name, property
	}
	return spelt, nil
}

// selectable returns the typed properties under their escaped names.
func (s *Schema) selectable() map[string]*Schema {
	result := map[string]*Schema{}
	for name, property := range s.expand().properties {
		if escaped, ok := apiservercel.Escape(name); ok && !property.is(formUntyped) {
			result[escaped] = property
		}
	}
	return result
}

var scalarTypes = map[form]*types.Type{
	formBool: types.BoolType, formInt: types.IntType, formDouble: types.DoubleType, formString: types.StringType, formBytes: types.BytesType,
	formDate: types.TimestampType, formDateTime: types.TimestampType, formDuration: types.DurationType,
}

// scalarType returns the CEL type of a scalar schema, or dyn for any other schema.
func (s *Schema) scalarType() *types.Type { return cmp.Or(scalarTypes[s.form], types.DynType) }

// TakesBytes reports whether a field holds bytes, which JSON writes in base64.
func (s *Schema) TakesBytes() bool { return s.is(formBytes) }
