package expr

import (
	"cmp"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

// A Type is the static type of a variable or an expression. The zero Type is dyn.
type Type struct {
	cel     *types.Type
	objects *objectTypes
}

func (t Type) orDyn() *types.Type { return cmp.Or(t.cel, types.DynType) }

func (t Type) with(other *types.Type) Type { return Type{other, t.objects} }

func (t Type) parameter(i int) Type { return t.with(t.cel.Parameters()[i]) }

func (t Type) kind() types.Kind { return t.orDyn().Kind() }

// IsDyn reports whether t is known only at run time.
func (t Type) IsDyn() bool {
	return t.kind() == types.DynKind || t.kind() == types.AnyKind || t.kind() == types.TypeParamKind
}

func (t Type) isOptional() bool { return t.orDyn().TypeName() == types.OptionalType.TypeName() }

// schema returns the schema of an object type, or nil for any other type.
func (t Type) schema() *Schema {
	if t.kind() != types.StructKind {
		return nil
	}
	return t.objects.schemas[t.cel.TypeName()]
}

func (t Type) String() string { return cel.FormatCELType(t.orDyn()) }

// List returns the type of a list of t.
func (t Type) List() Type { return t.with(types.NewListType(t.orDyn())) }

// Element returns the type of a list's items, and whether t is a list.
func (t Type) Element() (Type, bool) {
	if t.kind() != types.ListKind {
		return Type{}, false
	}
	return t.parameter(0), true
}

// IsBool reports whether t is bool or optional bool.
func (t Type) IsBool() bool { return t.Unwrapped().kind() == types.BoolKind }

// HasBytes reports whether t is bytes, or a list, map or optional of them.
func (t Type) HasBytes() bool { return t.innermost().kind() == types.BytesKind }

// HasUint reports whether t is uint, or a list, map or optional of uint.
func (t Type) HasUint() bool { return t.innermost().kind() == types.UintKind }

func (t Type) innermost() Type {
	if n := len(t.orDyn().Parameters()); n > 0 {
		return t.parameter(n - 1).innermost()
	}
	return t
}

// MayBeObject reports whether t can be a map or an object.
func (t Type) MayBeObject() bool {
	t = t.Unwrapped()
	return t.IsDyn() || t.kind() == types.MapKind || t.kind() == types.StructKind
}

// Unwrapped returns the type inside an optional, or else t.
func (t Type) Unwrapped() Type {
	if t.isOptional() {
		return t.parameter(0)
	}
	return t
}

// IsConditions reports whether t can be a condition or a list of them.
func (t Type) IsConditions() bool {
	if element, ok := t.Element(); ok {
		t = element
	}
	return t.IsDyn() || t.orDyn().TypeName() == conditionType.TypeName()
}

// objectTypes is the CEL type provider. It declares object types lazily, and changes only during compilation.
type objectTypes struct {
	types.Provider
	schemas map[string]*Schema
	// missed lists, by field name, the objects that lacked the field during one check. The checker's error names only the field.
	missed map[string][]*Schema
}

// objectTypeName returns a name that is not an identifier. Otherwise the checker would mistake a field path for a type.
func objectTypeName(name string) string { return "object(" + name + ")" }

func (o *objectTypes) typeOf(s *Schema) Type {
	t := Type{objects: o}
	switch {
	case s == nil:
		return t
	case s.form == formList:
		return o.typeOf(s.Element()).List()
	case s.form == formMap:
		return t.with(types.NewMapType(types.StringType, o.typeOf(s.Element()).orDyn()))
	case s.form == formObject:
		name := objectTypeName(s.name)
		o.schemas[name] = s
		return t.with(types.NewObjectType(name))
	default:
		return t.with(s.scalarType())
	}
}

func (o *objectTypes) FindStructType(name string) (*types.Type, bool) {
	if o.schemas[name] == nil {
		return o.Provider.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
}

func (o *objectTypes) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	s := o.schemas[name]
	if s == nil {
		return o.Provider.FindStructFieldType(name, field)
	}
	_, property := s.property(field)
	if property.is(formUntyped) && !s.preserves && (property == nil || !property.isGuessed) {
		o.missed[field] = append(o.missed[field], s)
		return nil, false
	}
	return &types.FieldType{Type: o.typeOf(property).orDyn()}, true
}

// unescape undoes Kubernetes' escaping of a property name.
func unescape(spelt string) string {
	if strings.Contains(spelt, "__") {
		if name, ok := apiservercel.Unescape(spelt); ok {
			return name
		}
	}
	return spelt
}

// MayBeEmpty reports whether a value of the type may be null, or an optional without a value.
func (t Type) MayBeEmpty() bool { return t.isOptional() || t.IsDyn() || t.kind() == types.NullTypeKind }
