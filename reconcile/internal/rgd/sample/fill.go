package sample

import (
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A filler rids an instance of empty objects: YAML writes one as {}, below which no field can be added.
type filler struct {
	minimal, full        map[string]any
	countErrors          func(map[string]any) int
	faults, tries, limit int
}

// fill leaves out an empty object that has a default, and gives any other its first field that does no harm.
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
