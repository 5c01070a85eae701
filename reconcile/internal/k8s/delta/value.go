package delta

import (
	"maps"
	"reflect"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

type noValue struct{}

// absent stands for a missing key, which is not the same as null.
var absent any = noValue{}

func get(object Object, name string) any {
	if value, ok := object[name]; ok {
		return value
	}
	return absent
}

func put(object Object, name string, value any) {
	if value == absent {
		delete(object, name)
	} else {
		object[name] = value
	}
}

func orNil(value any) any {
	if value == absent {
		return nil
	}
	return value
}

func asObject(value any) Object {
	object, _ := value.(Object)
	return object
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

func text(object Object, name string) string {
	s, _ := object[name].(string)
	return s
}

// clone returns a shallow copy that is never nil.
func clone(object Object) Object {
	if object == nil {
		return Object{}
	}
	return maps.Clone(object)
}

func isZero(value any) bool {
	switch value := value.(type) {
	case Object:
		return len(value) == 0
	case []any:
		return len(value) == 0
	default:
		return value == nil || value == absent || value == "" || value == false || equal(value, int64(0))
	}
}

// equal compares JSON values, and numbers by value.
func equal(a, b any) bool {
	switch a := a.(type) {
	case Object:
		b, ok := b.(Object)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case int64:
		f, isFloat := b.(float64)
		return b == a || isFloat && f == float64(a) && int64(f) == a
	case float64:
		n, isInt := b.(int64)
		return b == a || isInt && equal(n, a)
	case string, bool, nil, noValue:
		return a == b
	default:
		return reflect.DeepEqual(a, b)
	}
}

func isTyped(f kinds.Field) bool {
	return f.MergeSchema != nil && f.Typed
}

// isUnset reports whether the server treats value as absent.
func isUnset(f kinds.Field, value any) bool {
	if value == absent || value == nil && isTyped(f) {
		return true
	}
	return f.ZeroIsUnset && isZeroOf(f.MergeSchema, value)
}

// isZeroOf reports whether value is the zero value of s. A zero of the wrong type is not, because the server rejects it.
func isZeroOf(s *kinds.MergeSchema, value any) bool {
	switch value := value.(type) {
	case Object:
		return len(value) == 0 && (s.Form == kinds.Struct || s.Form == kinds.Map)
	case []any:
		return len(value) == 0 && s.Form == kinds.List
	default:
		return equal(value, s.Zero)
	}
}

// fieldOf describes the value under name in a struct or map.
func fieldOf(s *kinds.MergeSchema, name string) kinds.Field {
	if s != nil && s.Form == kinds.Struct {
		return s.Fields[name]
	}
	return elementOf(s)
}

// fieldAt describes the value at a path below s.
func fieldAt(s *kinds.MergeSchema, path field.Path) kinds.Field {
	f := kinds.Field{MergeSchema: s}
	for _, step := range path {
		f = fieldOf(f.MergeSchema, step.Key)
	}
	return f
}

// elementOf describes an item of a list or a value of a map. In a Go type, a null element becomes the zero value.
func elementOf(s *kinds.MergeSchema) kinds.Field {
	switch {
	case s == nil || s.Elem == nil:
		return kinds.Field{}
	case s.Elem.Typed && s.Elem.Form == kinds.Struct:
		return kinds.Field{MergeSchema: s.Elem, Default: emptyObject}
	default:
		return kinds.Field{MergeSchema: s.Elem, Default: s.Elem.Zero}
	}
}

var emptyObject = Object{}

// stored returns value as the server would store it in place of the old value: canonical, defaulted, and absent if omitted.
func stored(f kinds.Field, value any) any {
	if value == nil && !f.Nullable && f.Default != nil {
		value = f.Default
	}
	if f.MergeSchema == nil || value == field.Unknown {
		return value
	}
	switch v := value.(type) {
	case nil:
		if f.Typed {
			return unset(f)
		}
	case Object:
		value = storedObject(f.MergeSchema, v)
	case []any:
		value = storedList(f.MergeSchema, v)
	default:
		value = f.Canonical(value)
	}
	if f.OmitsZero && isZeroOf(f.MergeSchema, value) {
		return absent
	}
	return value
}

func storedObject(s *kinds.MergeSchema, object Object) Object {
	result := make(Object, len(object))
	for name, value := range object {
		put(result, name, stored(fieldOf(s, name), value))
	}
	return withDefaults(s, result, nil)
}

func storedList(s *kinds.MergeSchema, list []any) []any {
	result := make([]any, len(list))
	for i, item := range list {
		result[i] = orNil(stored(elementOf(s), item))
	}
	return result
}

// unset returns what remains of a field that no manager sets. A Go struct that is not a pointer is always present.
func unset(f kinds.Field) any {
	if f.ZeroIsUnset && f.Form == kinds.Struct {
		return storedObject(f.MergeSchema, nil)
	}
	return absent
}
