package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

type fieldSchema = apiextensionsv1.JSONSchemaProps

// fieldNames returns the sorted field names of an object, with the required fields first.
func fieldNames(s *fieldSchema) (names []string, required sets.Set[string]) {
	all := sets.KeySet(s.Properties)
	required = all.Intersection(sets.New(s.Required...))
	return append(sets.List(required), sets.List(all.Difference(required))...), required
}

// elementOf returns the schema of a list's items or a map's values, or nil.
func elementOf(s *fieldSchema) *fieldSchema {
	switch {
	case s.Items != nil:
		return s.Items.Schema
	case s.AdditionalProperties != nil:
		return s.AdditionalProperties.Schema
	}
	return nil
}

func typeName(s *fieldSchema) string {
	switch element := elementOf(s); {
	case element != nil && s.Type == "array":
		return "list of " + typeName(element)
	case element != nil:
		return "map of " + typeName(element)
	case s.XIntOrString:
		return "integer or string"
	}
	return cmp.Or(s.Type, "any")
}

// defaultOf returns a field's default as JSON, or "" if it has none. It ignores a {} that only triggers the defaults of subfields.
func defaultOf(s *fieldSchema) string {
	if s.Default == nil || len(s.Properties) > 0 && string(s.Default.Raw) == "{}" {
		return ""
	}
	return string(s.Default.Raw)
}

// constraints describes what a schema requires of a value, apart from its type. The code function formats each literal.
func constraints(s *fieldSchema, code func(string) string) (words []string) {
	if len(s.Enum) > 0 {
		values := mapped(s.Enum, func(value apiextensionsv1.JSON) string { return code(string(value.Raw)) })
		words = append(words, "one of "+strings.Join(values, ", "))
	}
	words = append(words,
		bounds(s.Minimum, s.Maximum, ""), bounds(s.MinLength, s.MaxLength, "character"), bounds(s.MinItems, s.MaxItems, "item"),
		when(s.Pattern != "", "matches "+code(s.Pattern)), when(s.XListType != nil && *s.XListType == "set", "unique items"),
		when(len(s.XListMapKeys) > 0, "items unique by "+code(strings.Join(s.XListMapKeys, ", "))))
	for _, rule := range s.XValidations {
		if rule.Rule == "self == oldSelf" {
			words = append(words, "cannot be changed")
		} else {
			words = append(words, "must satisfy "+code(rule.Rule))
		}
	}
	if element := elementOf(s); element != nil {
		if inner := constraints(element, code); len(inner) > 0 {
			words = append(words, "each: "+strings.Join(inner, ", "))
		}
	}
	return slices.DeleteFunc(words, func(text string) bool { return text == "" })
}

func bounds[N int64 | float64](least, most *N, unit string) string {
	amount := func(n N) string {
		return join(" ", strconv.FormatFloat(float64(n), 'f', -1, 64), unit+when(unit != "" && n != 1, "s"))
	}
	switch {
	case least != nil && most != nil:
		return fmt.Sprintf("%s to %s", strconv.FormatFloat(float64(*least), 'f', -1, 64), amount(*most))
	case least != nil:
		return "at least " + amount(*least)
	case most != nil:
		return "at most " + amount(*most)
	}
	return ""
}
