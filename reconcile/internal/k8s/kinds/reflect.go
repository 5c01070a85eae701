package kinds

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A mergeFact holds the merge markers of an API type or field, such as +listType, which are in comments and so invisible to
// reflection. Without a mergeFact a list is atomic, and a map or struct is not.
type mergeFact struct {
	atomic bool
	// granular is set on a field that is merged field by field, although its type is atomic elsewhere.
	granular   bool
	set        bool
	keys       []string
	keyDefault any
}

var mergeFacts = sync.OnceValue(generatedMergeFacts)

var objectMetaMergeSchema = sync.OnceValue(func() *MergeSchema {
	return typeMergeSchemas{}.of(reflect.TypeFor[metav1.ObjectMeta]())
})

// typeMergeSchemas derives merge schemas from API types, each struct once.
type typeMergeSchemas map[reflect.Type]*MergeSchema

func (seen typeMergeSchemas) of(t reflect.Type) *MergeSchema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	merge := &MergeSchema{Typed: true, goType: t}
	switch {
	case t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return seen.ofStruct(t)
	case t.Kind() == reflect.Struct && len(declaredTypes(t)) == 0:
		merge.Typed = false // raw JSON is stored as it comes
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		merge.Form, merge.hasCanonicalForm, merge.Zero = Scalar, true, zeroOf(t)
	case t.Kind() == reflect.Slice:
		merge.Form, merge.Atomic, merge.Elem = List, true, seen.of(t.Elem())
	case t.Kind() == reflect.Map:
		merge.Form, merge.Elem = Map, seen.of(t.Elem())
		merge.Elem.milli = t == reflect.TypeFor[corev1.ResourceList]()
	default:
		merge.Form, merge.Zero = Scalar, zeroOf(t)
	}
	return merge
}

func (seen typeMergeSchemas) ofStruct(t reflect.Type) *MergeSchema {
	if merge, ok := seen[t]; ok {
		return merge
	}
	merge := &MergeSchema{Form: Struct, Typed: true, Fields: map[string]Field{}, goType: t}
	if named, ok := reflect.New(t).Interface().(interface{ OpenAPIModelName() string }); ok {
		merge.Name = shortName(named.OpenAPIModelName())
	}
	merge.Atomic = mergeFacts()[merge.Name].atomic
	seen[t] = merge
	seen.addFields(merge, t)
	return merge
}

func (seen typeMergeSchemas) addFields(to *MergeSchema, t reflect.Type) {
	for member := range t.Fields() {
		name, options, _ := strings.Cut(member.Tag.Get("json"), ",")
		switch {
		case name == "" && member.Anonymous:
			seen.addFields(to, member.Type)
		case name != "" && name != "-":
			to.Fields[name] = seen.field(member.Type, options, mergeFacts()[to.Name+"."+name])
		}
	}
}

func (seen typeMergeSchemas) field(t reflect.Type, tagOptions string, fact mergeFact) Field {
	f := Field{MergeSchema: seen.of(t), Default: fact.keyDefault, ZeroIsUnset: t.Kind() != reflect.Pointer}
	f.OmitsZero = f.ZeroIsUnset && t.Kind() != reflect.Struct && strings.Contains(tagOptions, "omitempty")
	if fact.atomic || fact.granular || fact.set || fact.keys != nil {
		own := *f.MergeSchema
		own.Atomic, own.Keys = fact.atomic, fact.keys
		f.MergeSchema = &own
	}
	return f
}

// shortName turns io.k8s.api.core.v1.PodSpec into core.v1.PodSpec.
func shortName(model string) string {
	parts := strings.Split(model, ".")
	return strings.Join(parts[max(0, len(parts)-3):], ".")
}

// declaredTypes returns the JSON types that a type with a custom encoding declares for OpenAPI.
func declaredTypes(t reflect.Type) []string {
	switch declared := reflect.New(t).Interface().(type) {
	case interface{ OpenAPIV3OneOfTypes() []string }:
		return declared.OpenAPIV3OneOfTypes()
	case interface{ OpenAPISchemaType() []string }:
		return declared.OpenAPISchemaType()
	}
	return nil
}

func zeroOf(t reflect.Type) any {
	switch t.Kind() {
	case reflect.String, reflect.Slice:
		return ""
	case reflect.Bool:
		return false
	case reflect.Struct:
		zero, _ := field.Convert[any](reflect.New(t).Interface())
		return zero
	default:
		return int64(0)
	}
}
