package field

import (
	"maps"
	"slices"
)

// With returns a copy of root with value at p, creating missing maps. It copies only the maps and lists along the path. If a list
// index is out of range, nothing is set. To edit many paths, use a [Draft].
func (p Path) With(root map[string]any, value any) map[string]any {
	result, _ := p.rewrite(root, value, false, nil).(map[string]any)
	return result
}

// Without returns root without the value at p. It copies only the maps and lists along the path.
func (p Path) Without(root map[string]any) map[string]any {
	if _, found := p.Get(root); !found {
		return root
	}
	result, _ := p.rewrite(root, nil, true, nil).(map[string]any)
	return result
}

// A Draft makes many edits to an object without modifying the original. It copies each map or list at most once.
type Draft struct {
	// Object is the result so far. The next edit may change it in place.
	Object map[string]any
	copied copies
}

// Set sets the value at a path, with the semantics of [Path.With].
func (d *Draft) Set(at Path, value any) {
	d.Object, _ = at.rewrite(d.Object, value, false, &d.copied).(map[string]any)
}

// Remove removes the value at a path, if there is one.
func (d *Draft) Remove(at Path) {
	if _, found := at.Get(d.Object); found {
		d.Object, _ = at.rewrite(d.Object, nil, true, &d.copied).(map[string]any)
	}
}

// copies is a tree of the maps and lists that a draft has already copied, and may modify in place. A nil tree records nothing.
type copies struct {
	// below is non-nil if the container at this position has been copied.
	below map[Step]*copies
}

func (c *copies) isOwn() bool { return c != nil && c.below != nil }

func (c *copies) setOwn() {
	if c != nil {
		c.below = map[Step]*copies{}
	}
}

func (c *copies) at(step Step) *copies {
	if c == nil {
		return nil
	}
	if c.below[step] == nil {
		c.below[step] = &copies{}
	}
	return c.below[step]
}

func (p Path) rewrite(node, value any, remove bool, copied *copies) any {
	if len(p) == 0 {
		if copied != nil {
			copied.below = nil
		}
		return value
	}
	step, removeHere := p[0], remove && len(p) == 1
	if step.IsIndex {
		list, _ := node.([]any)
		if step.Index >= len(list) {
			return node
		}
		if !copied.isOwn() {
			list = slices.Clone(list)
			copied.setOwn()
		}
		if removeHere {
			copied.setOwn() // the items shift, so forget which of them were copied
			return slices.Delete(list, step.Index, step.Index+1)
		}
		list[step.Index] = p[1:].rewrite(list[step.Index], value, remove, copied.at(step))
		return list
	}
	object, _ := node.(map[string]any)
	if object == nil || !copied.isOwn() {
		original := object
		object = make(map[string]any, len(original)+1)
		maps.Copy(object, original)
		copied.setOwn()
	}
	if removeHere {
		delete(object, step.Key)
	} else {
		object[step.Key] = p[1:].rewrite(object[step.Key], value, remove, copied.at(step))
	}
	return object
}
