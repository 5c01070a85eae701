package field

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
)

// Unknown is the placeholder for a value that is only known after an apply. It has this meaning only in a predicted object.
const Unknown = "\x00(known after apply)"

// HasUnknown reports whether value is [Unknown] or contains it at any depth. It does not allocate.
func HasUnknown(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			if HasUnknown(member) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, HasUnknown)
	case string:
		return value == Unknown
	}
	return false
}

// Get returns the value at p.
func (p Path) Get(root any) (value any, found bool) {
	value = root
	for _, step := range p {
		switch container := value.(type) {
		case map[string]any:
			if value, found = container[step.Key]; !found || step.IsIndex {
				return nil, false
			}
		case []any:
			if !step.IsIndex || step.Index >= len(container) {
				return nil, false
			}
			value = container[step.Index]
		default:
			return nil, false
		}
	}
	return value, true
}

// At returns the value that some map keys lead to, or the zero T if there is no value of that type. It does not allocate.
func At[T any](root any, keys ...string) T {
	for _, key := range keys {
		object, _ := root.(map[string]any)
		root = object[key]
	}
	value, _ := root.(T)
	return value
}

// Convert encodes value as JSON, and decodes that into a T. A whole number without a Go type becomes an int64.
func Convert[T any](value any) (converted T, err error) {
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, &converted)
	}
	return converted, err
}

// Leaves calls visit for every scalar below root, in sorted order.
func Leaves(root any, visit func(Path, any)) {
	const usualDepth = 12
	leaves(make(Path, 0, usualDepth), root, visit)
}

// leaves appends to at in place, so that it allocates a path only for each leaf.
func leaves(at Path, node any, visit func(Path, any)) {
	switch container := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(container)) {
			leaves(append(at, Step{Key: key}), container[key], visit)
		}
	case []any:
		for i, item := range container {
			leaves(append(at, Step{Index: i, IsIndex: true}), item, visit)
		}
	default:
		visit(append(Path(nil), at...), node)
	}
}
