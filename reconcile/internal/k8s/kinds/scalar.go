package kinds

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

var enums = sync.OnceValue(generatedEnums)

// Enum returns the allowed values of a built-in scalar, or nil if it is not an enum.
func (s *MergeSchema) Enum() []string {
	if s.goType == nil || s.goType.PkgPath() == "" {
		return nil
	}
	return enums()[shortName(strings.ReplaceAll(s.goType.PkgPath(), "/", ".")+"."+s.goType.Name())]
}

// Rounding a quantity takes time in proportion to its exponent.
var hugeExponent = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[eE][-+]?\d{4}`) })

// decode returns a pointer to value in the scalar's Go type. It returns nil, and no error, for a quantity with a huge exponent.
func (s *MergeSchema) decode(value any) (any, error) {
	data, err := json.Marshal(value)
	if err != nil || s.goType == reflect.TypeFor[resource.Quantity]() && hugeExponent().Match(data) {
		return nil, err
	}
	typed := reflect.New(s.goType).Interface()
	return typed, json.Unmarshal(data, typed)
}

// Canonical returns a scalar as the server stores it: 0.5 CPU as "500m", a time in UTC. An invalid value is returned unchanged.
func (s *MergeSchema) Canonical(value any) any {
	if !s.hasCanonicalForm {
		return value
	}
	typed, err := s.decode(value)
	if typed == nil || err != nil {
		return value
	}
	if quantity, ok := typed.(*resource.Quantity); ok && s.milli {
		quantity.RoundUp(resource.Milli)
	}
	if canonical, err := field.Convert[any](typed); err == nil {
		return canonical
	}
	return value
}

// Takes reports whether the server can decode value into this built-in scalar. If not, want describes the valid values.
func (s *MergeSchema) Takes(value any) (want string, ok bool) {
	if _, isText := value.(string); isText && s.goType.Kind() == reflect.String {
		return "", true
	}
	if _, err := s.decode(value); err == nil {
		return "", true
	}
	switch kind := s.goType.Kind(); {
	case s.goType == reflect.TypeFor[resource.Quantity]():
		return "a quantity, such as 250m, 2 or 512Mi", false
	case s.goType == reflect.TypeFor[intstr.IntOrString]():
		return "an integer or a string", false
	case kind == reflect.Struct:
		return "a time, such as 2006-01-02T15:04:05Z", false
	case kind == reflect.Slice:
		return "base64", false
	case kind == reflect.String:
		return "a string", false
	case kind == reflect.Bool:
		return "true or false", false
	case kind == reflect.Int32:
		return "an integer of 32 bits", false
	}
	return "a number", false
}
