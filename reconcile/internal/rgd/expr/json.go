package expr

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// omitted is the JSON form of omit(). Maps and lists drop entries with this value.
type omitted struct{}

// Omitted returns the result of omit().
func Omitted() any { return omitted{} }

// IsOmitted reports whether a result is that of omit().
func IsOmitted(result any) bool {
	_, ok := result.(omitted)
	return ok
}

// toJSON converts a result to unstructured form, and an unknown to field.Unknown.
func toJSON(value ref.Val) (any, error) { return converter{}.convert(value) }

type converter struct {
	// keepOmitted keeps omit() values, which encode as {}. kro's json.marshal does the same.
	keepOmitted bool
}

func (c converter) convert(value ref.Val) (any, error) {
	switch v := value.(type) {
	case types.String:
		return string(v), nil
	case types.Bool:
		return bool(v), nil
	case types.Int:
		return int64(v), nil
	case types.Uint:
		if v > math.MaxInt64 {
			return nil, errors.New("integer overflow: the uint is too large for a Kubernetes object")
		}
		return int64(v), nil
	case types.Double:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return nil, errors.New("the result is not a finite number")
		}
		return float64(v), nil
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(v), nil
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339), nil
	case types.Duration:
		return v.String(), nil
	case types.Null:
		return nil, nil
	case *types.Optional:
		return c.convert(unwrap(v))
	case *types.Unknown:
		return field.Unknown, nil
	case *types.Err:
		return nil, v
	case omitValue:
		return omitted{}, nil
	case *mapValue:
		return v.data, nil
	case traits.Mapper:
		return c.convertMap(v)
	case traits.Lister:
		return c.convertList(v)
	}
	return nil, fmt.Errorf("the result cannot be written as JSON: it is a %s", value.Type().TypeName())
}

// unwrap returns the value in an optional, or null.
func unwrap(optional *types.Optional) ref.Val {
	if optional.HasValue() {
		return optional.GetValue()
	}
	return types.NullValue
}

func (c converter) convertMap(m traits.Mapper) (any, error) {
	result := map[string]any{}
	for key := range each(sortedMap{Mapper: m}) {
		name, ok := key.(types.String)
		if !ok {
			return nil, fmt.Errorf("the result cannot be written as JSON: a map has a key of type %s", key.Type().TypeName())
		}
		value, err := c.convert(m.Get(key))
		if err != nil {
			return nil, err
		}
		if c.keepOmitted || !IsOmitted(value) {
			result[string(name)] = value
		}
	}
	return result, nil
}

func (c converter) convertList(l traits.Lister) (any, error) {
	result := make([]any, 0, sizeOf(l))
	for item := range each(l) {
		value, err := c.convert(item)
		if err != nil {
			return nil, err
		}
		if c.keepOmitted || !IsOmitted(value) {
			result = append(result, value)
		}
	}
	return result, nil
}
