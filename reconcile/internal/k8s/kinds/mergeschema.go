package kinds

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

const (
	extListType    = "x-kubernetes-list-type"
	extListMapKeys = "x-kubernetes-list-map-keys"
	extMapType     = "x-kubernetes-map-type"
	extEmbedded    = "x-kubernetes-embedded-resource"
)

// A Form is what sort of value a [MergeSchema] describes.
type Form uint8

// The forms that a value can have.
const (
	FreeForm Form = iota // nothing is declared
	Scalar
	Struct // declared fields
	Map    // arbitrary keys, with values of one type
	List
)

// A MergeSchema describes how the API server merges and stores a value. Unlike an OpenAPI schema, it is cheap to walk and may be
// recursive. It is immutable.
type MergeSchema struct {
	Form Form
	// Name is the name of a built-in struct, such as "core.v1.PodSpec".
	Name string
	// Typed is set if the server decodes the value into a Go type, which cannot distinguish null from absent.
	Typed bool
	// Atomic is set if an apply replaces the value as a whole.
	Atomic bool
	Fields map[string]Field
	// Elem describes a list's items or a map's values.
	Elem *MergeSchema
	// Keys are the merge keys of a list. A list that has none and is not atomic is a set.
	Keys []string
	// Zero is the Go zero value of a typed scalar, in JSON form.
	Zero any

	goType reflect.Type
	// hasCanonicalForm is set for a scalar that the server normalizes, such as a quantity or a time.
	hasCanonicalForm bool
	// milli is set for a quantity that the server rounds up to a thousandth.
	milli bool
}

// A Field is a member of a struct. The zero value describes an undeclared field.
type Field struct {
	*MergeSchema
	// Default is the schema's default. Built-in kinds have one for list keys only.
	Default  any
	Nullable bool
	// ZeroIsUnset is set if the server cannot distinguish the zero value from an absent field.
	ZeroIsUnset bool
	// OmitsZero is set if the server also omits the zero value from its responses (omitempty).
	OmitsZero bool
}

// Below describes the named field of a struct, or any value of a map or item of a list. The receiver may be nil.
func (s *MergeSchema) Below(name string) Field {
	switch {
	case s == nil:
		return Field{}
	case s.Form == Struct:
		return s.Fields[name]
	}
	return Field{MergeSchema: s.Elem}
}

var schemaless = sync.OnceValue(func() *MergeSchema { return structMergeSchema(&spec.Schema{}, true) })

// MergeSchema returns how objects of the kind are merged. For a kind without a schema, it declares only metadata.
func (k *Kind) MergeSchema() *MergeSchema {
	switch {
	case k.mergeSchema != nil:
		return k.mergeSchema()
	case k.Schema == nil:
		return schemaless()
	default: // a Kind built as a struct literal has no cached merge schema
		return structMergeSchema(k.Schema, true)
	}
}

func mergeSchemaOf(s *spec.Schema) *MergeSchema {
	switch {
	case s.Type.Contains("array"):
		return listMergeSchema(s)
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return &MergeSchema{Form: Map, Atomic: isAtomicMap(s), Elem: mergeSchemaOf(s.AdditionalProperties.Schema)}
	case s.Type.Contains("object"):
		embedded, _ := s.Extensions.GetBool(extEmbedded)
		return structMergeSchema(s, embedded)
	case len(s.Type) > 0:
		return &MergeSchema{Form: Scalar}
	default:
		return &MergeSchema{}
	}
}

func listMergeSchema(s *spec.Schema) *MergeSchema {
	merge := &MergeSchema{Form: List, Elem: &MergeSchema{}}
	if s.Items != nil && s.Items.Schema != nil {
		merge.Elem = mergeSchemaOf(s.Items.Schema)
	}
	switch listType, _ := s.Extensions.GetString(extListType); listType {
	case "map":
		keys, _ := s.Extensions.GetStringSlice(extListMapKeys)
		merge.Keys = slices.Sorted(slices.Values(keys))
	case "set":
	default:
		merge.Atomic = true
	}
	return merge
}

func structMergeSchema(s *spec.Schema, isResource bool) *MergeSchema {
	merge := &MergeSchema{Form: Struct, Atomic: isAtomicMap(s), Fields: make(map[string]Field, len(s.Properties))}
	for name, property := range s.Properties {
		if isResource && name == "metadata" {
			continue
		}
		f := Field{MergeSchema: mergeSchemaOf(&property), Nullable: property.Nullable}
		if property.Default != nil {
			f.Default, _ = field.Convert[any](property.Default) // in a schema, every number is a float
		}
		merge.Fields[name] = f
	}
	if isResource {
		merge.Fields["metadata"] = Field{MergeSchema: objectMetaMergeSchema(), ZeroIsUnset: true}
	}
	return merge
}

func isAtomicMap(s *spec.Schema) bool {
	mapType, _ := s.Extensions.GetString(extMapType)
	return mapType == "atomic"
}
