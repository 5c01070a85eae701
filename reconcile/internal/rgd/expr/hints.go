package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/common/types"
)

// ConversionHint says how to make code of type t fit a field, or returns "". It writes quoted for the code.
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
	// Not every release takes bytes in a result, and each takes base64 that dyn gets past the type check.
	case target.is(formBytes) && isString && strings.Contains(code, "base64.encode"):
		return fmt.Sprintf("it is base64 already, so only its type must go: ${dyn(%s)}", quoted)
	case target.is(formBytes) && isString:
		return fmt.Sprintf("encode it: ${dyn(base64.encode(bytes(%[1]s)))}; or, if it is base64 already, ${dyn(%[1]s)}", quoted)
	case target.is(formDateTime) && isString:
		return call("timestamp")
	case target.is(formDuration) && isString:
		return call("duration")
	}
	return ""
}

// printable reports whether string() takes a t that is no string.
func (t Type) printable() bool {
	return slices.Contains([]types.Kind{types.BoolKind, types.IntKind, types.UintKind, types.DoubleKind,
		types.BytesKind, types.TimestampKind, types.DurationKind}, t.kind())
}

// textHint says how code of type t can stand inside a string.
func (t Type) textHint(code, quoted string) string {
	switch {
	case t.isOptional():
		return `say what stands there when it is empty, with .orValue(...)`
	case t.kind() == types.BytesKind && strings.Contains(code, "hash."): // string() fails on what is no UTF-8
		return fmt.Sprintf(`write it in hex: ${"%%x".format([%s])}`, quoted)
	case t.printable():
		return fmt.Sprintf("convert it: ${string(%s)}", quoted)
	}
	return fmt.Sprintf("convert it with json.marshal(%s), or leave nothing around the ${...}, not even a final newline", quoted)
}

var selections = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w+(\.\??\w+)*$`) })

// Operand returns code as a hint can repeat it next to an operator.
func Operand(code string) string {
	if code = Quotable(code); !selections().MatchString(code) {
		return "(" + code + ")"
	}
	return code
}

// TestHint says how to make a bool of code of type t.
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
	return "make a test of it, as in ${" + test + "}"
}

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
