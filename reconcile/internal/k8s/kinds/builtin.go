package kinds

import (
	"maps"
	"reflect"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

//go:generate go test -run TestGeneratedTables -update

// served is the discovery information for a built-in kind.
type served struct {
	plural             string
	namespaced, status bool
}

var builtins = sync.OnceValue(func() map[schema.GroupVersionKind]func() *Kind {
	lazy := map[schema.GroupVersionKind]func() *Kind{}
	for gvk, how := range generatedResources() {
		lazy[gvk] = sync.OnceValue(func() *Kind { return newBuiltin(gvk, how) })
	}
	return lazy
})

// Builtin returns a kind that Kubernetes itself defines, whether or not a given cluster serves it. The result is shared.
func Builtin(gvk schema.GroupVersionKind) (*Kind, bool) {
	kind, ok := builtins()[gvk]
	if !ok {
		return nil, false
	}
	return kind(), true
}

func newBuiltin(gvk schema.GroupVersionKind, how served) *Kind {
	goType := scheme.Scheme.AllKnownTypes()[gvk]
	if gvk.Group == apiextensionsv1.GroupName {
		goType = reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()
	}
	merge := typeMergeSchemas{}.of(goType)
	kind := &Kind{
		GVK: gvk, Plural: how.plural, Namespaced: how.namespaced, HasStatus: how.status,
		Builtin: true, Schema: openAPISchemas{}.of(merge), mergeSchema: func() *MergeSchema { return merge },
	}
	if gvk.GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		kind.Sensitive = []field.Path{field.Keys("data"), field.Keys("stringData")}
	}
	return kind
}

// initialPhases holds the status.phase that the API server itself gives a new object.
var initialPhases = map[string]string{"Namespace": "Active", "PersistentVolume": "Pending", "PersistentVolumeClaim": "Pending", "Pod": "Pending"}

// FirstStatus returns the status of a new built-in object before any controller has updated it, or nil for other kinds.
func (k *Kind) FirstStatus() map[string]any {
	if !k.Builtin || !k.HasStatus {
		return nil
	}
	status, _ := zeroOf(k.MergeSchema().Fields["status"].goType).(map[string]any)
	maps.DeleteFunc(status, func(_ string, value any) bool { return value == nil })
	if phase := initialPhases[k.GVK.Kind]; phase != "" {
		status["phase"] = phase
	}
	return status
}

// ObjectMeta returns the schema of every object's metadata. It is shared.
var ObjectMeta = sync.OnceValue(func() *spec.Schema { return openAPISchemas{}.of(objectMetaMergeSchema()) })

// openAPISchemas derives OpenAPI schemas from merge schemas. It caches each struct's properties, which are nil while in progress.
type openAPISchemas map[reflect.Type]map[string]spec.Schema

func (seen openAPISchemas) of(merge *MergeSchema) *spec.Schema {
	s := &spec.Schema{}
	switch merge.Form {
	case List:
		s = spec.ArrayProperty(seen.of(merge.Elem))
		addListType(s, merge)
		return s
	case Map:
		s = spec.MapProperty(seen.of(merge.Elem))
	case Struct:
		s.Typed("object", "").Properties = seen.properties(merge)
	case Scalar, FreeForm:
		setScalarType(s, merge.goType)
	}
	if merge.Atomic {
		s.AddExtension(extMapType, "atomic")
	}
	return s
}

// properties returns nil for a struct nested inside itself, which ends the recursion.
func (seen openAPISchemas) properties(merge *MergeSchema) map[string]spec.Schema {
	if properties, ok := seen[merge.goType]; ok {
		return properties
	}
	seen[merge.goType] = nil
	properties := make(map[string]spec.Schema, len(merge.Fields))
	for name, f := range merge.Fields {
		properties[name] = *seen.of(f.MergeSchema).WithDefault(f.Default)
	}
	seen[merge.goType] = properties
	return properties
}

func addListType(s *spec.Schema, merge *MergeSchema) {
	switch {
	case merge.Atomic:
		s.AddExtension(extListType, "atomic")
	case merge.Keys == nil:
		s.AddExtension(extListType, "set")
	default:
		keys, _ := field.Convert[[]any](merge.Keys) // Extensions.GetStringSlice reads only []any
		s.AddExtension(extListType, "map")
		s.AddExtension(extListMapKeys, keys)
	}
}

func setScalarType(s *spec.Schema, t reflect.Type) {
	switch t.Kind() {
	case reflect.String:
		s.Typed("string", "")
	case reflect.Bool:
		s.Typed("boolean", "")
	case reflect.Slice:
		s.Typed("string", "byte")
	case reflect.Float64:
		s.Typed("number", "double")
	case reflect.Int64, reflect.Uint64:
		s.Typed("integer", "int64")
	case reflect.Struct:
		setDeclaredType(s, t)
	default:
		s.Typed("integer", "int32")
	}
}

func setDeclaredType(s *spec.Schema, t reflect.Type) {
	formatted, ok := reflect.New(t).Interface().(interface{ OpenAPISchemaFormat() string })
	if !ok {
		s.Typed("object", "")
		return
	}
	s.Format = formatted.OpenAPISchemaFormat()
	types := declaredTypes(t)
	if len(types) <= 1 {
		s.Type = types
		return
	}
	for _, name := range types {
		s.OneOf = append(s.OneOf, *new(spec.Schema).Typed(name, ""))
	}
}
