// Package sample generates an example instance that is valid under a schema.
package sample

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

type props = apiextensionsv1.JSONSchemaProps

// These bound the work for any schema.
const (
	maxTries  = 400
	maxLength = 1000
	maxValues = 25_000
	// These lower the tries for a large schema, since each try checks every value and runs every CEL rule.
	maxValueChecks = 200_000
	maxRuleRuns    = 40_000
)

// Of returns two example objects for a schema. Full has every field. Minimal has the fields that are required or have a default, and
// avoids empty objects. Among the candidate values, both use the values for which countErrors returns the lowest count.
func Of(s *apiextensionsv1.JSONSchemaProps, countErrors func(map[string]any) int) (minimal, full map[string]any) {
	m := &generator{left: maxValues}
	minimal, _ = m.value(nil, s, false, 0).(map[string]any)
	m = &generator{left: maxValues}
	full, _ = m.value(nil, s, true, 0).(map[string]any)

	limit := min(maxTries, maxValueChecks/(maxValues-m.left), maxRuleRuns/max(m.rules, 1))
	minimal = improve(minimal, full, m.slots, countErrors, limit)
	var open []slot
	merged := field.Draft{Object: full}
	for _, slot := range m.slots {
		if value, isSet := slot.path.Get(minimal); isSet {
			merged.Set(slot.path, value)
		} else {
			open = append(open, slot)
		}
	}
	full = improve(merged.Object, merged.Object, open, countErrors, limit)
	f := &filler{minimal: minimal, full: full, countErrors: countErrors, faults: countErrors(minimal), limit: limit}
	f.fill(nil, s)
	return f.minimal, full
}

// improve tries each slot's candidates in the instance, and keeps a candidate if it lowers the error count.
func improve(instance, full map[string]any, slots []slot, countErrors func(map[string]any) int, limit int) map[string]any {
	faults, tries := countErrors(instance), 0
	for improved := true; improved; {
		improved = false
		for _, slot := range slots {
			for _, value := range slot.candidates {
				if tries++; faults == 0 || tries > limit {
					return instance
				}
				other := slot.path.With(withParents(slot.path, instance, full), value)
				if n := countErrors(other); n < faults {
					instance, faults, improved = other, n, true
				}
			}
		}
	}
	return instance
}

// withParents copies from full the first element of the path that minimal lacks, so that the path can be set.
func withParents(path field.Path, minimal, full map[string]any) map[string]any {
	for i := range path {
		if _, found := path[:i+1].Get(minimal); !found {
			if path[i].IsIndex {
				i--
			}
			value, _ := path[:i+1].Get(full)
			return path[:i+1].With(minimal, value)
		}
	}
	return minimal
}

// A slot is a scalar without a default, and the values worth trying in it.
type slot struct {
	path       field.Path
	candidates []any
}

type generator struct {
	slots []slot
	left  int
	// rules counts the CEL rules of the values made.
	rules int
}

// value generates a value for a schema. N is its index in a list, so that the items of the list differ.
func (m *generator) value(at field.Path, s *props, full bool, n int) any {
	m.left--
	m.rules += len(s.XValidations)
	if fallback := decode(s.Default); fallback != nil && len(s.Properties) == 0 && n == 0 {
		return fallback
	}
	switch {
	case s.Type == "array" && s.Items != nil && s.Items.Schema != nil:
		list := []any{}
		for i := 0; i < int(min(max(ptr.Deref(s.MinItems, 1), 1), ptr.Deref(s.MaxItems, maxLength))) && m.left > 0; i++ {
			list = append(list, m.value(at.Index(i), s.Items.Schema, full, i))
		}
		return list
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return map[string]any{"key": m.value(at.Key("key"), s.AdditionalProperties.Schema, full, n)}
	case s.Type == "object" || s.Type == "" && !s.XIntOrString:
		fields, required := map[string]any{}, sets.New(s.Required...)
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if inner := s.Properties[name]; (full || inner.Default != nil || required.Has(name)) && m.left > 0 {
				fields[name] = m.value(at.Key(name), &inner, full, n)
			}
		}
		return fields
	}
	values := candidates(s, n)
	m.slots = append(m.slots, slot{at, values})
	return values[0]
}

func decode(raw *apiextensionsv1.JSON) (value any) {
	if raw != nil {
		_ = utiljson.Unmarshal(raw.Raw, &value) // a schema holds only JSON
	}
	return value
}

var (
	textLiteral   = regexp.MustCompile(`"([^"\\]*)"|'([^'\\]*)'`)
	numberLiteral = regexp.MustCompile(`\d{1,9}`)
)

// candidates lists the values to try. The first satisfies everything but the CEL rules. The rest are built from the rules' literals.
func candidates(s *props, n int) (values []any) {
	for i := range s.Enum {
		values = append(values, decode(&s.Enum[(i+n)%len(s.Enum)]))
	}
	var rules string
	for _, rule := range s.XValidations {
		rules += rule.Rule + " "
	}
	switch {
	case len(values) > 0:
	case s.Type == "boolean":
		values = []any{n%2 == 1, n%2 == 0}
	case s.Type == "string":
		for _, text := range texts(s, rules, n) {
			values = append(values, text)
		}
	default:
		least, most := ptr.Deref(s.Minimum, math.Inf(-1)), ptr.Deref(s.Maximum, math.Inf(1))
		first := min(max(1, math.Ceil(least))+float64(n), math.Floor(most))
		values = []any{int64(first), int64(first + 1)}
		if first < least {
			values = []any{least}
		}
		for _, digits := range numberLiteral.FindAllString(rules, -1) {
			number, _ := strconv.ParseInt(digits, 10, 64)
			values = append(values, number, number+1, number-1)
		}
	}
	return values
}

// texts lists the strings to try: a plain word first, and then strings that are valid as a quantity, a host name or base64.
func texts(s *props, rules string, n int) []string {
	plain := "example"
	if n > 0 {
		plain = fmt.Sprint(plain, n+1)
	}
	least, most := int(min(ptr.Deref(s.MinLength, 0), maxLength)), int(max(min(ptr.Deref(s.MaxLength, maxLength), maxLength), 0))
	plain += strings.Repeat("x", max(least-len(plain), 0))
	texts := []string{plain[:min(len(plain), most)], strconv.Itoa(n + 1), "example.com", "ZXhhbXBsZQ=="}
	literals := textLiteral.FindAllStringSubmatch(rules, -1)
	for _, match := range literals {
		literal := cmp.Or(match[1], match[2])
		texts = append(texts, literal, literal+plain, plain+literal, literal+plain+literals[len(literals)-1][1]+literals[len(literals)-1][2], matching(literal, 1, n))
	}
	for _, digits := range numberLiteral.FindAllString(rules, -1) {
		if length, _ := strconv.Atoi(digits); length < maxLength {
			texts = append(texts, strings.Repeat("x", length), strings.Repeat("x", length+1))
		}
	}
	if pattern, err := regexp.Compile(s.Pattern); s.Pattern != "" && err == nil {
		for repeats := 1; repeats <= max(least, 1); repeats++ {
			texts = append(texts, matching(s.Pattern, repeats, n))
		}
		if fitting := slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return len(text) < least || len(text) > most || !pattern.MatchString(text) }); len(fitting) > 0 {
			return fitting
		}
	}
	return texts
}
