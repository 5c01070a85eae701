package sample

import (
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A filler removes empty objects from an instance. YAML prints them as {}, under which the user cannot simply add a field.
type filler struct {
	minimal, full        map[string]any
	countErrors          func(map[string]any) int
	faults, tries, limit int
}

// fill omits each empty object that has a default. It gives every other empty object the first field that adds no error.
func (f *filler) fill(at field.Path, s *props) {
	value, _ := at.Get(f.minimal)
	if items, isList := value.([]any); isList && s.Default == nil && s.Items != nil && s.Items.Schema != nil {
		for i := range items {
			f.fill(at.Index(i), s.Items.Schema)
		}
	}
	if _, isObject := value.(map[string]any); !isObject || len(s.Properties) == 0 {
		return
	}
	names := slices.Sorted(maps.Keys(s.Properties))
	for _, name := range names {
		inner := s.Properties[name]
		f.fill(at.Key(name), &inner)
	}
	value, _ = at.Get(f.minimal)
	if fields, _ := value.(map[string]any); len(fields) > 0 || s.Default != nil && f.try(at.Without(f.minimal)) {
		return
	}
	for _, name := range names {
		if inner, found := at.Key(name).Get(f.full); found && f.try(at.Key(name).With(f.minimal, inner)) {
			return
		}
	}
}

func (f *filler) try(other map[string]any) bool {
	f.tries++
	if f.tries > f.limit || f.countErrors(other) > f.faults {
		return false
	}
	f.minimal = other
	return true
}
