package expr

import (
	"encoding/base64"
	"math"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A View says how expressions see a piece of JSON.
type View struct {
	Schema *Schema
	// Plain leaves values as JSON has them, whatever the schema says.
	Plain bool
	// Forecast makes field.Unknown an unknown.
	Forecast bool
	// Open makes a declared property that is absent an unknown.
	Open bool
	// StatusPending makes whatever is absent from the object's status an unknown.
	StatusPending bool

	// inPendingStatus is what Unsettled turns into below status.
	inPendingStatus bool
}

// A Value is what a variable is bound to.
type Value struct {
	cel ref.Val
	// JSON is what the value was made from.
	JSON any
	// forecast is set if an unknown can come out of the value.
	forecast bool
}

// unknown has no identity, since nothing asks which unknown a result came from.
var unknown ref.Val = types.NewUnknown(0, nil)

// Unknown returns a value of which nothing is known.
func Unknown() Value { return Value{cel: unknown, JSON: field.Unknown, forecast: true} }

// Of returns data as v sees it. The data is converted as it is read.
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

func newList(items []ref.Val) ref.Val { return types.NewRefValList(types.DefaultTypeAdapter, items) }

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

// parseString never quotes the text in its errors: it may be a secret.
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
