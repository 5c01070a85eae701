package field

import (
	"maps"
	"slices"
)

// Unknown stands, in a forecast of an object, for a value that exists only
// after an apply. It has that meaning nowhere else.
const Unknown = "\x00(known after apply)"

// HasUnknown reports whether value is [Unknown] or holds it at any depth. It
// does not allocate.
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

// With returns root with value at p. It copies only the containers on the way
// and makes missing maps. A list position that does not exist changes nothing.
func (p Path) With(root map[string]any, value any) map[string]any {
	result, _ := p.rewrite(root, value, false).(map[string]any)
	return result
}

// Without returns root without the value at p, copying as With does.
func (p Path) Without(root map[string]any) map[string]any {
	if _, found := p.Get(root); !found {
		return root
	}
	result, _ := p.rewrite(root, nil, true).(map[string]any)
	return result
}

func (p Path) rewrite(node, value any, remove bool) any {
	if len(p) == 0 {
		return value
	}
	step, removeHere := p[0], remove && len(p) == 1
	if step.IsIndex {
		list, _ := node.([]any)
		if step.Index >= len(list) {
			return node
		}
		list = slices.Clone(list)
		if removeHere {
			return slices.Delete(list, step.Index, step.Index+1)
		}
		list[step.Index] = p[1:].rewrite(list[step.Index], value, remove)
		return list
	}
	original, _ := node.(map[string]any)
	object := make(map[string]any, len(original)+1)
	maps.Copy(object, original)
	if removeHere {
		delete(object, step.Key)
	} else {
		object[step.Key] = p[1:].rewrite(object[step.Key], value, remove)
	}
	return object
}

// Leaves calls visit for every scalar below root, in sorted order.
func Leaves(root any, visit func(Path, any)) {
	leaves(nil, root, visit)
}

func leaves(at Path, node any, visit func(Path, any)) {
	switch container := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(container)) {
			leaves(at.Key(key), container[key], visit)
		}
	case []any:
		for i, item := range container {
			leaves(at.Index(i), item, visit)
		}
	default:
		visit(at, node)
	}
}
