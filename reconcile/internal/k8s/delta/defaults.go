package delta

import (
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// withDefaults fills in the server's defaults. It may modify object, but no nested value. Live is nil for a new object.
func withDefaults(s *kinds.MergeSchema, object, live Object) Object {
	d := &defaulter{mergeSchema: s, object: object, live: live}
	if s.Typed {
		d.builtin()
		return d.object
	}
	for name, f := range s.Fields {
		if f.Default != nil {
			d.setPath(field.Keys(name), f.Default)
		}
	}
	return d.object
}

// isDefault reports whether a field has the value that the server would default it to.
func isDefault(s *kinds.MergeSchema, object Object, name string) bool {
	without := clone(object)
	delete(without, name)
	return equal(get(withDefaults(s, without, nil), name), object[name])
}

// A defaulter fills in the defaults of one struct. Its methods take paths such as "spec.type".
type defaulter struct {
	mergeSchema  *kinds.MergeSchema
	object, live Object
}

func dotted(path string) field.Path {
	return field.Keys(strings.Split(path, ".")...)
}

func (d *defaulter) get(path string) any {
	value, _ := dotted(path).Get(d.object)
	return value
}

func (d *defaulter) set(path string, value any) {
	d.setPath(dotted(path), value)
}

// setPath sets a field that is unset, unless the live object lacks it too, which shows that this server does not default it.
func (d *defaulter) setPath(path field.Path, value any) {
	f := fieldAt(d.mergeSchema, path)
	if current, found := path.Get(d.object); value == nil || found && !isUnset(f, current) {
		return
	}
	if _, found := path.Get(d.live); d.live != nil && !found {
		return
	}
	if parent, found := path[:len(path)-1].Get(d.object); found && asObject(parent) == nil {
		return
	}
	if value = stored(f, value); value != absent {
		d.object = path.With(d.object, value)
	}
}

// keep copies from the live object the values that the server allocated and keeps across updates.
func (d *defaulter) keep(names ...string) {
	for _, name := range names {
		d.set(name, d.live[name])
	}
}

// each calls fill for each item of a list, together with the live item of the same name.
func (d *defaulter) each(name string, fill func(item *defaulter, liveItem Object)) {
	items := asList(d.object[name])
	if len(items) == 0 {
		return
	}
	filled := make([]any, len(items))
	for i, item := range items {
		filled[i] = item
		if asObject(item) != nil {
			inner := &defaulter{mergeSchema: d.mergeSchema.Fields[name].Elem, object: asObject(item)}
			fill(inner, itemNamed(asList(d.live[name]), text(inner.object, "name")))
			filled[i] = inner.object
		}
	}
	d.object[name] = filled
}

func itemNamed(items []any, name string) Object {
	for _, item := range items {
		if text(asObject(item), "name") == name {
			return asObject(item)
		}
	}
	return nil
}
