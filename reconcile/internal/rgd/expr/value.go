package expr

import (
	"encoding/base64"
	"math"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A View says how expressions see a piece of JSON.
type View struct {
	Schema *Schema
	// Plain keeps the JSON types of values, whatever the schema says.
	Plain bool
	// Forecast converts field.Unknown to a CEL unknown.
	Forecast bool
	// Open treats an absent property that the schema declares as unknown.
	Open bool
	// StatusPending treats every absent field of the object's status as unknown.
	StatusPending bool

	// inPendingStatus replaces StatusPending in the views of status and its fields.
	inPendingStatus bool
}

// A Value is what a variable is bound to.
type Value struct {
	cel ref.Val
	// JSON is what the value was made from.
	JSON any
	// forecast is set if reading the value can yield an unknown.
	forecast bool
}

// unknown is the only CEL unknown. One is enough, because nothing asks which unknown a result came from.
var unknown ref.Val = types.NewUnknown(0, nil)

// Unknown returns a value that is entirely unknown.
func Unknown() Value { return Value{cel: unknown, JSON: field.Unknown, forecast: true} }

// Of wraps JSON data as a value. The data is converted lazily, as expressions read it.
func (v View) Of(data any) Value {
	return Value{cel: v.NativeToValue(data), JSON: data, forecast: v.Forecast || v.Open || v.StatusPending}
}

// ListOf returns the list of some values.
func ListOf(values []Value) Value {
	items, data, forecast := make([]ref.Val, len(values)), make([]any, len(values)), false
	for i, value := range values {
		items[i], data[i], forecast = value.cel, value.JSON, forecast || value.forecast
	}
	return Value{cel: newList(items), JSON: data, forecast: forecast}
}

func newList(items []ref.Val) traits.Lister {
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

func (v View) into(s *Schema) View {
	v.Schema, v.StatusPending = s, false
	return v
}

func (v View) typed() bool {
	return !v.Plain && !v.Schema.is(formUntyped) && !v.Schema.is(formIntOrString)
}

// NativeToValue converts JSON data to a CEL value. It makes a View a CEL type adapter.
func (v View) NativeToValue(data any) ref.Val {
	switch d := data.(type) {
	case ref.Val:
		return d
	case nil:
		return types.NullValue
	case map[string]any:
		return &mapValue{view: v, data: d}
	case []any:
		return &listValue{Lister: types.NewDynamicList(v.into(v.Schema.Element()), d), view: v}
	case string:
		if v.Forecast && d == field.Unknown {
			return unknown
		}
		if v.typed() {
			return parseString(d, v.Schema.form)
		}
	case int64:
		if v.typed() && v.Schema.form == formDouble {
			return types.Double(d)
		}
	case float64:
		if n, whole := wholeNumber(d); whole && !v.Plain && (v.Schema.is(formInt) || v.Schema.is(formIntOrString)) {
			return types.Int(n)
		}
	}
	return types.DefaultTypeAdapter.NativeToValue(data)
}

func wholeNumber(number any) (int64, bool) {
	switch n := number.(type) {
	case int:
		return int64(n), true
	case int64:
		return n, true
	case float64:
		return int64(n), n == math.Trunc(n) && math.Abs(n) < math.MaxInt64
	}
	return 0, false
}

// parseString converts a string according to its format. Its errors never quote the text, which may be a secret.
func parseString(text string, f form) ref.Val {
	switch f {
	case formBytes:
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			if decoded, err := encoding.DecodeString(text); err == nil {
				return types.Bytes(decoded)
			}
		}
	case formDate:
		if t, err := time.Parse(time.DateOnly, text); err == nil {
			return types.Timestamp{Time: t}
		}
	case formDateTime:
		if t, err := strfmt.ParseDateTime(text); err == nil {
			return types.Timestamp{Time: time.Time(t)}
		}
	case formDuration:
		if d, err := strfmt.ParseDuration(text); err == nil {
			return types.Duration{Duration: d}
		}
	default:
		return types.String(text)
	}
	return types.NewErr("invalid data: a string does not have the format that its schema declares")
}
