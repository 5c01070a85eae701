package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// A Scope binds variables. Reading a variable that neither the scope nor a parent binds is a missing-data error.
type Scope struct {
	parent *Scope
	values map[string]Value
}

// Child returns an empty scope whose parent is s, which may be nil.
func (s *Scope) Child() *Scope { return &Scope{parent: s, values: map[string]Value{}} }

// Bind sets a variable and returns s. It must not be called while an evaluation is reading s.
func (s *Scope) Bind(name string, value Value) *Scope {
	s.values[name] = value
	return s
}

// Lookup returns the value of a variable.
func (s *Scope) Lookup(name string) (Value, bool) {
	for ; s != nil; s = s.parent {
		if value, ok := s.values[name]; ok {
			return value, true
		}
	}
	return Value{}, false
}

// A Result is the value of an expression.
type Result struct {
	// LoopedOverMap is set if a loop has walked a map with several keys, so that their order may show in the value.
	LoopedOverMap bool
	// JSON holds field.Unknown where the value is unknown. See also IsOmitted.
	JSON any
	// Unknown is set if all of the value is unknown, and Partial if any of it is.
	Unknown, Partial bool
	// Empty is set if the value is null because it is an empty optional.
	Empty bool

	cel ref.Val
}

// UnknownResult returns a result that is entirely unknown.
func UnknownResult() Result {
	return Result{JSON: Unknown().JSON, Unknown: true, Partial: true, cel: unknown}
}

// Items returns the items of a list as plain JSON, which is how forEach iterators see them. It returns false for a non-list.
func (r Result) Items() ([]Value, bool) {
	list, ok := r.cel.(traits.Lister)
	if !ok {
		return nil, false
	}
	values := make([]Value, 0, sizeOf(list))
	for item := range each(list) {
		v := View{Forecast: r.Partial}
		if m, ok := item.(*mapValue); ok {
			v = m.view
		}
		v.Plain = true
		if data, err := toJSON(item); err == nil && !IsOmitted(data) {
			values = append(values, v.Of(data))
		}
	}
	return values, true
}

// An Error is a failed evaluation. Its message can quote data.
type Error struct {
	Message string
	// Missing is set if data is absent that may appear later. Any other error is a hard error, which waiting will not fix.
	Missing bool
	// Absent is the key, index or variable that was missing, if known.
	Absent string
	// Redacted is the part of the message that is certain to quote no data.
	Redacted string
	// Part is the ${...} that failed, if the value is interpolated and the part is known.
	Part Mention
	// Panicked is set if the evaluation panicked, which is a bug. The fuzz tests check it.
	Panicked bool
}

// missingData lists the phrases that mark an error as missing data. cel-go has no error type for it.
var missingData = []string{"no such key", "no such field", "no such attribute", "index out of bounds"}

// isMissing also searches the expression's text, because kro searches a message that includes that text.
func isMissing(message, expression string) bool {
	return slices.ContainsFunc(missingData, func(phrase string) bool {
		return strings.Contains(message, phrase) || strings.Contains(expression, phrase)
	})
}

// safePrefixes lists the prefixes of error messages that are known to contain no data.
var safePrefixes = slices.Concat(missingData, []string{
	"no such overload", "division by zero", "modulus by zero", "integer overflow", "type conversion error",
	"optional.none() dereference", "invalid UTF-8", "illegal base64 data", "invalid data", "index out of range",
	"the result is not a finite number", "the result cannot be written as JSON",
	errOmit.Error(), errConditionType.Error(), errConditionStatus.Error(),
})

func (x *Expression) failure(err error) *Error {
	e := &Error{Message: err.Error(), Redacted: "the expression failed"}
	if stop := (interpreter.EvalCancelledError{}); errors.As(err, &stop) {
		e.Redacted = e.Message
		return e
	}
	if labelled, ok := errors.AsType[*types.Err](err); ok {
		if i := slices.IndexFunc(x.interpolations, func(in interpolation) bool { return slices.Contains(in.nodes, labelled.NodeID()) }); i >= 0 {
			e.Part = x.interpolations[i].code
		}
	}
	if e.Missing = isMissing(e.Message, x.Text); e.Missing {
		_, absent, _ := strings.Cut(e.Message, ": ")
		e.Absent = unescape(absent)
	}
	if i := slices.IndexFunc(safePrefixes, func(start string) bool { return strings.HasPrefix(e.Message, start) }); i >= 0 {
		e.Redacted = safePrefixes[i]
	} else if function, _, _ := strings.Cut(e.Message, ":"); slices.Contains(sharedLanguage().names, function) {
		e.Redacted = function + " failed"
	}
	return e
}

// Eval evaluates a valid expression. It fails if ctx is cancelled or the budget runs out.
func (x *Expression) Eval(ctx context.Context, scope *Scope, budget *Budget) (Result, *Error) {
	return x.EvalInto(ctx, scope, budget, nil)
}

// EvalInto is like Eval for a field of an object. It adds the result to the object's size, and fails if the object gets too large.
func (x *Expression) EvalInto(ctx context.Context, scope *Scope, budget *Budget, object *Size) (Result, *Error) {
	return x.eval(&evaluation{meter: meter{ctx: ctx, budget: budget}, scope: scope}, object)
}

// EvalReversingMaps is like Eval, but each loop over a map takes the keys in descending order.
func (x *Expression) EvalReversingMaps(ctx context.Context, scope *Scope, budget *Budget) (Result, *Error) {
	return x.eval(&evaluation{meter: meter{ctx: ctx, budget: budget}, scope: scope, reversesMaps: true}, nil)
}

func (x *Expression) eval(run *evaluation, object *Size) (result Result, failure *Error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interpreter.EvalCancelledError:
			failure = x.failure(r)
		default:
			failure = x.failure(fmt.Errorf("internal error: %v", r))
			failure.Panicked = true
		}
	}()
	value, _, err := x.program.Eval(run)
	if err != nil {
		failure = x.failure(err)
		// cel-go recovers from panics too. It then returns no value, not even an error value.
		_, stopped := errors.AsType[interpreter.EvalCancelledError](err)
		failure.Panicked = value == nil && !stopped
		return Result{}, failure
	}
	optional, isOptional := value.(*types.Optional)
	if isOptional {
		value = unwrap(optional)
	}
	run.size = object
	result = Result{cel: value, Empty: isOptional && !optional.HasValue(), Unknown: types.IsUnknown(value), Partial: run.chargeRead(value)&holdsUnknown != 0}
	result.LoopedOverMap = run.loopedOverMap
	if result.JSON, err = toJSON(value); err != nil {
		return Result{}, x.failure(err)
	}
	return result, nil
}

// An evaluation is the CEL activation of one run. Calls look it up to find the cost meter.
type evaluation struct {
	meter
	scope *Scope
	// forecast is set once a variable has been read that can yield unknowns.
	forecast bool
	// loopedOverMap is set once a loop has walked a map with several keys. reversesMaps makes it take them in descending order.
	loopedOverMap, reversesMaps bool
}

// evaluationName is not a valid identifier, so it cannot clash with a variable.
const evaluationName = "@evaluation"

func (e *evaluation) ResolveName(name string) (any, bool) {
	if name == evaluationName {
		return e, true
	}
	value, ok := e.scope.Lookup(name)
	e.forecast = e.forecast || value.forecast
	return value.cel, ok
}

func (e *evaluation) Parent() interpreter.Activation { return nil }
