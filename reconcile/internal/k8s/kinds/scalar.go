package kinds

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var enums = sync.OnceValue(generatedEnums)

// Enum returns the allowed values of a built-in scalar, or nil if it is not an enum.
func (s *MergeSchema) Enum() []string {
	if s.goType == nil || s.goType.PkgPath() == "" {
		return nil
	}
	return enums()[shortName(strings.ReplaceAll(s.goType.PkgPath(), "/", ".")+"."+s.goType.Name())]
}

// Takes reports whether the server can decode value into this built-in scalar. If not, want describes the valid values.
func (s *MergeSchema) Takes(value any) (want string, ok bool) {
	if _, isText := value.(string); isText && s.goType.Kind() == reflect.String {
		return "", true
	}
	data, err := json.Marshal(value)
	isQuantity := s.goType == reflect.TypeFor[resource.Quantity]()
	if err == nil && (isQuantity && hugeExponent().Match(data) || json.Unmarshal(data, reflect.New(s.goType).Interface()) == nil) {
		return "", true
	}
	switch kind := s.goType.Kind(); {
	case isQuantity:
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
