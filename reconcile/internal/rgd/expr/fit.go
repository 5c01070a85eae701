package expr

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/common/types"
)

// Fit returns an error if a value of type t cannot be assigned to a field with the target schema.
func (t Type) Fit(target *Schema) error {
	switch {
	case t.IsDyn(), target.is(formUntyped), target.is(formIntOrString):
		return nil
	case t.isOptional():
		return t.parameter(0).Fit(target)
	case target.is(formObject):
		return t.fitObject(target)
	case target.is(formMap):
		return t.fitMap(target)
	case target.is(formList) && (t.kind() == types.ListKind || t.kind() == types.MapKind): // kro checks a map's keys as if they were items
		return within("an item", t.parameter(0).Fit(target.Element()))
	case t.kind() == target.scalarType().Kind():
		return nil
	}
	return t.mismatch(target)
}

func (t Type) fitMap(target *Schema) error {
	if t.isStringMap() {
		return within("a value", t.parameter(1).Fit(target.Element()))
	}
	if t.schema() == nil {
		return t.mismatch(target)
	}
	return t.eachField(func(_ string, field Type) error { return field.Fit(target.Element()) })
}

func (t Type) fitObject(target *Schema) error {
	switch {
	case target.preserves && (len(target.Fields()) == 0 || t.schema() != nil):
		return nil
	case t.isStringMap():
		for _, name := range target.Fields() {
			if err := t.parameter(1).Fit(target.properties[name]); err != nil {
				return fmt.Errorf("got %s, whose values must fit every field of the object: %w", t, within(name, err))
			}
		}
		return nil
	case t.schema() != nil:
		return t.eachField(func(name string, field Type) error {
			if _, property := target.property(name); property != nil {
				return field.Fit(property)
			}
			return fmt.Errorf("%s has no such field", target.name)
		})
	case t.kind() == types.MapKind:
		return t.mismatch(target)
	}
	return nil // kro lets any scalar or list pass for an object
}

func (t Type) isStringMap() bool {
	return t.kind() == types.MapKind && (t.parameter(0).IsDyn() || t.parameter(0).kind() == types.StringKind)
}

func (t Type) eachField(check func(name string, field Type) error) error {
	fields := t.schema().selectable()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := check(name, t.objects.typeOf(fields[name])); err != nil {
			return within("field "+name, err)
		}
	}
	return nil
}

func (t Type) mismatch(target *Schema) error {
	want := "object"
	if !target.is(formObject) {
		want = t.objects.typeOf(target).String()
	}
	return fmt.Errorf("got %s, want %s", t, want)
}

func within(part string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", part, err)
}
