package expr

import (
	"fmt"
	"slices"
	"strings"
)

// FieldHint takes an undeclared identifier for a field of a variable that was left out before it, or returns "".
func (e *Env) FieldHint(variable string, issue Issue) string {
	s, name := e.variables[variable].schema(), issue.Undeclared
	switch {
	case s == nil || name == "":
	case slices.Contains(sections, name) && s.has(name):
		return fmt.Sprintf("did you mean %s?", strings.TrimSuffix(variable+"."+name+"."+issue.selected, "."))
	case s.sectionWith(name) != "":
		hint := fmt.Sprintf("did you mean %s.%s.%s?", variable, s.sectionWith(name), name)
		if issue.Hint == shellHint(name) {
			hint += "\n" + issue.Hint
		}
		return hint
	}
	return ""
}

var sections = []string{"spec", "metadata", "status"}

// sectionWith returns the first of an object's sections that has a field, or "".
func (s *Schema) sectionWith(name string) string {
	for _, section := range sections {
		if _, inner := s.property(section); inner.has(name) {
			return section
		}
	}
	return ""
}

// has reports whether an expression can select a field.
func (s *Schema) has(name string) bool {
	if !s.is(formObject) {
		return false
	}
	_, property := s.property(name)
	return !property.is(formUntyped)
}
