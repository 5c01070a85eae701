package expr

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

// A mapValue is a JSON object in CEL. Its schema may describe either an object or a map.
type mapValue struct {
	view View
	data map[string]any
	// conditions holds the built-in conditions for runtime.condition, because the instance variable has no status.
	conditions []Condition
}

var _ traits.Mapper = (*mapValue)(nil)

func (m *mapValue) isObject() bool { return m.view.Schema.is(formObject) }

// open reports whether the value may gain more keys later.
func (m *mapValue) open() bool {
	return m.view.StatusPending || m.view.inPendingStatus || m.view.Open && m.isObject()
}

func (m *mapValue) Find(key ref.Val) (ref.Val, bool) {
	spelt, ok := key.(types.String)
	if !ok {
		return nil, false
	}
	name, schema := string(spelt), m.view.Schema.Element()
	if m.isObject() {
		var unescaped string
		unescaped, schema = m.view.Schema.property(name)
		if !m.view.Plain {
			name = unescaped
		}
	}
	inner := m.view.into(schema)
	inner.inPendingStatus = inner.inPendingStatus || m.view.StatusPending && name == "status"
	if data, found := m.data[name]; found && !m.countsAsAbsent(data) {
		return inner.NativeToValue(data), true
	}
	if inner.inPendingStatus || m.view.Open && m.isObject() && schema != nil {
		return unknown, true
	}
	return nil, false
}

func (m *mapValue) countsAsAbsent(data any) bool {
	return data == nil && !m.view.Plain && m.isObject() && len(m.view.Schema.openAPI.Properties) > 0
}

func (m *mapValue) Get(key ref.Val) ref.Val {
	if value, found := m.Find(key); found {
		return value
	}
	return types.ValOrErr(key, "no such key: %v", key)
}

func (m *mapValue) Contains(key ref.Val) ref.Val {
	value, found := m.Find(key)
	if found && types.IsUnknownOrError(value) {
		return value
	}
	return types.Bool(found)
}

func (m *mapValue) Iterator() traits.Iterator {
	keys := make([]string, 0, len(m.data))
	for key, data := range m.data {
		if m.countsAsAbsent(data) {
			continue
		}
		if m.isObject() && !m.view.Plain && m.view.Schema.expand().properties[key] != nil {
			if escaped, ok := apiservercel.Escape(key); ok {
				key = escaped
			}
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return types.NewStringList(types.DefaultTypeAdapter, keys).Iterator()
}

func (m *mapValue) Size() ref.Val {
	if len(m.data) == 0 && m.open() {
		return unknown // otherwise cel.bind would replace it with an empty map
	}
	size := len(m.data)
	if m.isObject() {
		for _, data := range m.data {
			if m.countsAsAbsent(data) {
				size--
			}
		}
	}
	return types.Int(size)
}

func (m *mapValue) asCEL() traits.Mapper {
	return types.NewRefValMap(types.DefaultTypeAdapter, entries(m))
}

func (m *mapValue) Equal(other ref.Val) ref.Val { return m.asCEL().Equal(other) }

func (m *mapValue) ConvertToNative(t reflect.Type) (any, error) { return m.asCEL().ConvertToNative(t) }

func (m *mapValue) ConvertToType(t ref.Type) ref.Val { return m.asCEL().ConvertToType(t) }

func (m *mapValue) IsZeroValue() bool { return len(m.data) == 0 }

func (m *mapValue) Type() ref.Type { return types.MapType }

func (m *mapValue) Value() any { return m.data }

func entries(m traits.Mapper) map[ref.Val]ref.Val {
	result := map[ref.Val]ref.Val{}
	for key := range each(m) {
		result[key] = m.Get(key)
	}
	return result
}

// A sortedMap wraps a map so that it is iterated in key order.
type sortedMap struct {
	traits.Mapper
	descending bool
}

func (m sortedMap) Iterator() traits.Iterator {
	keys := slices.SortedFunc(each(m.Mapper), compareKeys)
	if m.descending {
		slices.Reverse(keys)
	}
	return newList(keys).Iterator()
}

func compareKeys(a, b ref.Val) int {
	if comparer, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
		if order, ok := comparer.Compare(b).(types.Int); ok {
			return int(order)
		}
	}
	return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
}
