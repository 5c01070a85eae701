package kinds

import (
	"reflect"
	"runtime"
	"sync"
	"weak"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

const (
	extListType    = "x-kubernetes-list-type"
	extListMapKeys = "x-kubernetes-list-map-keys"
	extMapType     = "x-kubernetes-map-type"
	extEmbedded    = "x-kubernetes-embedded-resource"
)

// A Form is what sort of value a [Shape] describes.
type Form uint8

// The forms.
const (
	FreeForm Form = iota // nothing is declared
	Scalar
	Struct // declared fields
	Map    // any keys, one shape of value
	List
)

// A Shape says how the API server merges and stores a value. Unlike a schema it
// is cheap to walk, and it may contain itself. It is immutable.
type Shape struct {
	Form Form
	// Name names a built-in struct, as in "core.v1.PodSpec".
	Name string
	// Typed is set where the server decodes the value into a Go type, which
	// cannot tell null from absent.
	Typed bool
	// Atomic is set where an apply replaces the value whole.
	Atomic bool
	Fields map[string]Field
	// Elem is the shape of a list's items or a map's values.
	Elem *Shape
	// Keys identify the items of a list. One that has none and is not atomic is a set.
	Keys []string
	// Zero is what a typed scalar holds when nothing is put in it.
	Zero any

	goType reflect.Type
	// respelt is set for a scalar that has several spellings.
	respelt bool
	// milli is set for a quantity that the server rounds up to a thousandth.
	milli bool
}

// A Field is a member of a struct. The zero Field is an undeclared one.
type Field struct {
	*Shape
	// Default is the schema's default. Built-in kinds have one for list keys only.
	Default  any
	Nullable bool
	// ZeroIsUnset is set where the server cannot tell the zero value from none.
	ZeroIsUnset bool
	// OmitsZero is set where the server also leaves that value out of its replies.
	OmitsZero bool
}

// shapeOfSchema holds a shape for as long as its schema lives.
var shapeOfSchema sync.Map // weak.Pointer[spec.Schema] to *Shape

var schemaless = sync.OnceValue(func() *Shape {
	return &Shape{Form: Struct, Fields: map[string]Field{"metadata": metadataField()}}
})

// Shape returns the shape of the kind's objects. Without a schema, it declares
// only metadata.
func (k *Kind) Shape() *Shape {
	if k.shape != nil {
		return k.shape
	}
	if k.Schema == nil {
		return schemaless()
	}
	key := weak.Make(k.Schema)
	if cached, ok := shapeOfSchema.Load(key); ok {
		return cached.(*Shape)
	}
	shape := structShape(k.Schema, true)
	if _, raced := shapeOfSchema.LoadOrStore(key, shape); !raced {
		runtime.AddCleanup(k.Schema, func(key weak.Pointer[spec.Schema]) { shapeOfSchema.Delete(key) }, key)
	}
	return shape
}

func metadataField() Field {
	return Field{Shape: objectMetaShape(), ZeroIsUnset: true}
}

func schemaShape(s *spec.Schema) *Shape {
	switch {
	case s.Type.Contains("array"):
		return listShape(s)
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return &Shape{Form: Map, Atomic: isAtomicMap(s), Elem: schemaShape(s.AdditionalProperties.Schema)}
	case s.Type.Contains("object"):
		embedded, _ := s.Extensions.GetBool(extEmbedded)
		return structShape(s, embedded)
	case len(s.Type) > 0:
		return &Shape{Form: Scalar}
	default:
		return &Shape{}
	}
}

func listShape(s *spec.Schema) *Shape {
	shape := &Shape{Form: List, Elem: &Shape{}}
	if s.Items != nil && s.Items.Schema != nil {
		shape.Elem = schemaShape(s.Items.Schema)
	}
	switch listType, _ := s.Extensions.GetString(extListType); listType {
	case "map":
		keys, _ := s.Extensions.GetStringSlice(extListMapKeys)
		shape.Keys = sorted(keys)
	case "set":
	default:
		shape.Atomic = true
	}
	return shape
}

func structShape(s *spec.Schema, isResource bool) *Shape {
	shape := &Shape{Form: Struct, Atomic: isAtomicMap(s), Fields: make(map[string]Field, len(s.Properties))}
	for name, property := range s.Properties {
		if isResource && name == "metadata" {
			continue
		}
		f := Field{Shape: schemaShape(&property), Nullable: property.Nullable}
		if property.Default != nil {
			f.Default, _ = toJSONValue(property.Default) // in a schema, every number is a float
		}
		shape.Fields[name] = f
	}
	if isResource {
		shape.Fields["metadata"] = metadataField()
	}
	return shape
}

func isAtomicMap(s *spec.Schema) bool {
	mapType, _ := s.Extensions.GetString(extMapType)
	return mapType == "atomic"
}
