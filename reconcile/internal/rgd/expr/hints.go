package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/common/types"
)

// ConversionHint suggests how to convert code of type t for a field, or returns "". Quoted is the code as the hint may show it.
func (t Type) ConversionHint(code, quoted string, target *Schema) string {
	isNumber := t.kind() == types.IntKind || t.kind() == types.UintKind || t.kind() == types.DoubleKind
	isString := t.kind() == types.StringKind
	call := func(function string) string { return fmt.Sprintf("convert it: ${%s(%s)}", function, quoted) }
	switch {
	case target.is(formString) && t.printable():
		return t.textHint(code, quoted)
	case target.is(formInt) && (isNumber || isString):
		return call("int")
	case target.is(formDouble) && (isNumber || isString):
		return call("double")
	// Not every kro version accepts bytes in a result, but all accept a base64 string that dyn() gets past the type check.
	case target.is(formBytes) && isString && strings.Contains(code, "base64.encode"):
		return fmt.Sprintf("it is base64 already, so it only needs dyn() to pass the type check: ${dyn(%s)}", quoted)
	case target.is(formBytes) && isString:
		return fmt.Sprintf("encode it: ${dyn(base64.encode(bytes(%[1]s)))}; or, if it is base64 already, ${dyn(%[1]s)}", quoted)
	case target.is(formDateTime) && isString:
		return call("timestamp")
	case target.is(formDuration) && isString:
		return call("duration")
	}
	return ""
}

// printable reports whether t is a non-string type that string() can convert.
func (t Type) printable() bool {
	return slices.Contains([]types.Kind{types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind,
		types.BytesKind, types.TimestampKind, types.DurationKind}, t.kind())
}

// textHint suggests how to interpolate code of type t into a string.
func (t Type) textHint(code, quoted string) string {
	switch {
	case t.isOptional():
		return `give a value for when it is empty, with .orValue(...)`
	case t.kind() == types.BytesKind && strings.Contains(code, "hash."): // string() fails on invalid UTF-8
		return fmt.Sprintf(`write it in hex: ${"%%x".format([%s])}`, quoted)
	case t.printable():
		return fmt.Sprintf("convert it: ${string(%s)}", quoted)
	}
	return fmt.Sprintf("convert it with json.marshal(%s), or leave nothing around the ${...}, not even a final newline", quoted)
}

var selections = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w+(\.\??\w+)*$`) })

// Operand formats code for use next to an operator in a hint, adding parentheses if they are needed.
func Operand(code string) string {
	if code = Quotable(code); !selections().MatchString(code) {
		return "(" + code + ")"
	}
	return code
}

// TestHint suggests how to turn code of type t into a bool.
func (t Type) TestHint(code string) string {
	test := Operand(code)
	switch kind := t.kind(); {
	case t.isOptional() && t.Unwrapped().IsDyn():
		test += ".orValue(false) == true"
	case t.isOptional():
		test += ".hasValue()"
	case t.IsDyn():
		test += " == true"
	case kind == types.StringKind:
		test += ` != ""`
	case kind == types.IntKind:
		test += " > 0"
	case kind == types.DoubleKind:
		test += " > 0.0"
	case kind == types.ListKind, kind == types.MapKind, kind == types.BytesKind:
		test = "size(" + Quotable(code) + ") > 0"
	case selections().MatchString(test) && strings.Contains(test, "."):
		test = "has(" + test + ")"
	default:
		return "compare it, or one of its fields, with something"
	}
	return "turn it into a condition, as in ${" + test + "}"
}

// FieldHint suggests a full path, such as schema.spec.name, if the issue's undeclared identifier is a field of the variable.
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

// sectionWith returns the first of spec, metadata and status that has the field, or "".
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
