package simpleschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

// A markerRule applies a marker to the OpenAPI types listed in on, or to all if on is nil. Its errors are printed after the key.
type markerRule struct {
	on    []string
	apply func(to *member, value string) error
}

var (
	onStrings = []string{"string"}
	onArrays  = []string{"array"}
)

var markerRules = map[string]markerRule{
	"required":    {apply: whenTrue(func(m *member) error { m.required = true; return nil })},
	"immutable":   {apply: whenTrue(func(m *member) error { m.addRule("self == oldSelf", "field is immutable"); return nil })},
	"description": {apply: func(m *member, v string) error { m.schema.Description = v; return nil }},
	"default":     {apply: (*member).setDefault},
	"validation":  {apply: (*member).addValidation},
	"selectable":  {apply: func(*member, string) error { return nil }},
	"minimum":     {apply: func(m *member, v string) error { return setNumber(&m.schema.Minimum, v) }},
	"maximum":     {apply: func(m *member, v string) error { return setNumber(&m.schema.Maximum, v) }},
	"enum":        {[]string{"string", "integer"}, (*member).setEnum},
	"pattern":     {onStrings, (*member).setPattern},
	"minLength":   {onStrings, func(m *member, v string) error { return setCount(&m.schema.MinLength, v) }},
	"maxLength":   {onStrings, func(m *member, v string) error { return setCount(&m.schema.MaxLength, v) }},
	"minItems":    {onArrays, func(m *member, v string) error { return setCount(&m.schema.MinItems, v) }},
	"maxItems":    {onArrays, func(m *member, v string) error { return setCount(&m.schema.MaxItems, v) }},
	"uniqueItems": {onArrays, whenTrue(func(m *member) error { return m.setListType("set") })},
	"listType":    {onArrays, (*member).setListType},
	"listMapKey":  {onArrays, (*member).addListMapKey},
}

func applyMarkers(to *member, markers []marker) (mistakes []Problem) {
	for _, m := range markers {
		if bad := applyMarker(to, m); bad != nil {
			mistakes = append(mistakes, *bad)
		}
	}
	keyed := slices.IndexFunc(markers, func(m marker) bool { return m.key == "listMapKey" })
	if keyed >= 0 && to.schema.XListMapKeys != nil && (to.schema.XListType == nil || *to.schema.XListType != "map") {
		to.schema.XListMapKeys = nil
		mistakes = append(mistakes, *plain(markers[keyed].keyAt, "listMapKey needs listType=map", ""))
	}
	return mistakes
}

func applyMarker(to *member, m marker) *Problem {
	rule, known := markerRules[m.key]
	switch {
	case !known:
		hint := markerHint(m.key)
		return &Problem{Offset: m.keyAt, Message: fmt.Sprintf("unknown marker %q", m.key), Hint: hint, redacted: redactedText{"unknown marker", hint}}
	case to.schema.Type == "":
		return nil // the invalid type has already been reported
	case rule.on != nil && !slices.Contains(rule.on, to.schema.Type):
		return plain(m.keyAt, fmt.Sprintf("%s applies to %s, not to %s", m.key, strings.Join(rule.on, " and "), to.schema.Type), "")
	}
	err := rule.apply(to, m.value)
	if err == nil {
		return nil
	}
	bad := &Problem{Offset: m.valueAt, Message: m.key + " " + err.Error()}
	if strings.Contains(m.value, "|") && m.key != "pattern" {
		bad.Hint = secondBarHint
	}
	if value, ok := errors.AsType[wrongValue](err); ok {
		bad.redacted = redactedText{m.key + " " + value.want, bad.Hint}
	}
	return bad
}

// A wrongValue is an error that quotes a possible value of the field, so it may have to be redacted.
type wrongValue struct{ want, got string }

func (e wrongValue) Error() string { return fmt.Sprintf("%s, not %q", e.want, e.got) }

func markerHint(key string) string {
	switch key {
	case "min", "max":
		return suggest.DidYouMean(key + "imum")
	case "optional":
		return "a field is optional unless it says required=true"
	}
	known := slices.Sorted(maps.Keys(markerRules))
	if closest, ok := suggest.Closest(key, known); ok {
		return suggest.DidYouMean(closest)
	}
	return "the markers are " + strings.Join(known, ", ")
}

func whenTrue(apply func(*member) error) func(*member, string) error {
	return func(m *member, value string) error {
		on, err := strconv.ParseBool(value)
		if err != nil {
			return fmt.Errorf("must be true or false, not %q", value)
		}
		if !on {
			return nil
		}
		return apply(m)
	}
}

func setNumber(to **float64, value string) error {
	n, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return fmt.Errorf("must be a number, not %q", value)
	}
	*to = &n
	return nil
}

func setCount(to **int64, value string) error {
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return fmt.Errorf("must be an integer, not %q", value)
	}
	*to = &n
	return nil
}

func (m *member) setDefault(value string) error {
	raw := []byte(value)
	if m.schema.Type == "string" {
		// Not escaped, so that \n means a newline.
		if raw = []byte(`"` + value + `"`); !json.Valid(raw) {
			return errors.New("is read as the inside of a JSON string, so it cannot hold a bare quote, backslash or newline")
		}
	}
	if !json.Valid(raw) || m.schema.Type == "integer" && !isInteger(value) {
		return wrongValue{"must be JSON of type " + m.schema.Type, value}
	}
	m.schema.Default = &apiextensionsv1.JSON{Raw: raw}
	return nil
}

func isInteger(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil && json.Valid([]byte(text))
}

func (m *member) setEnum(value string) error {
	var enum []apiextensionsv1.JSON
	for entry := range strings.SplitSeq(value, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			return errors.New("has an empty entry")
		}
		raw := []byte(entry)
		if m.schema.Type == "string" {
			raw, _ = json.Marshal(entry) // cannot fail for a string
		} else if !isInteger(entry) {
			return wrongValue{"must list integers", entry}
		}
		enum = append(enum, apiextensionsv1.JSON{Raw: raw})
	}
	m.schema.Enum = enum
	return nil
}

func (m *member) setPattern(value string) error {
	if value == "" {
		return errors.New("is empty")
	}
	if _, err := regexp.Compile(value); err != nil {
		return fmt.Errorf("is not valid: %w", err)
	}
	m.schema.Pattern = value
	return nil
}

func (m *member) setListType(value string) error {
	if value != "atomic" && value != "set" && value != "map" {
		return fmt.Errorf("must be atomic, set or map, not %q", value)
	}
	if earlier := m.schema.XListType; earlier != nil && *earlier != value {
		return fmt.Errorf("asks for list type %s, but the list is already of type %s", value, *earlier)
	}
	m.schema.XListType = &value
	return nil
}

func (m *member) addListMapKey(value string) error {
	if value == "" {
		return errors.New("is empty")
	}
	if slices.Contains(m.schema.XListMapKeys, value) {
		return fmt.Errorf("names %q twice", value)
	}
	m.schema.XListMapKeys = append(slices.Clip(m.schema.XListMapKeys), value)
	return nil
}

func (m *member) addValidation(rule string) error {
	if strings.TrimSpace(rule) == "" {
		return errors.New("is empty")
	}
	m.addRule(rule, "validation failed")
	return nil
}

func (m *member) addRule(rule, message string) {
	m.schema.XValidations = append(slices.Clip(m.schema.XValidations), apiextensionsv1.ValidationRule{Rule: rule, Message: message})
}
