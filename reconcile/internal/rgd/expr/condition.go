package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// A Condition is an entry of status.conditions, without lastTransitionTime and observedGeneration.
type Condition struct {
	Type, Status, Reason, Message string
}

const (
	conditionName    = "runtime.condition"
	newConditionName = "runtime.newCondition"
	// newConditionFunction is what the macro expands to. The @ keeps users from calling it directly.
	newConditionFunction = "runtime.@newCondition"
)

var (
	conditionFields   = []string{"type", "status", "reason", "message"}
	builtinConditions = []string{"Ready", "InstanceManaged", "GraphResolved", "ResourcesReady"}
	conditionType     = types.NewObjectType(objectTypeName("condition entry"))

	errConditionType   = errors.New("a condition needs a type")
	errConditionStatus = errors.New(`the status of a condition must be "True", "False" or "Unknown"`)
)

var conditionSchema = sync.OnceValue(func() *Schema {
	openAPI := new(spec.Schema).Typed("object", "")
	for _, name := range conditionFields {
		openAPI.SetProperty(name, *spec.StringProperty())
	}
	return NewSchema("condition entry", openAPI)
})

func conditionFunctions() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Macros(cel.ReceiverMacro("newCondition", 1, expandNewCondition)),
		cel.Function(newConditionFunction, cel.Overload("kro_new_condition",
			slices.Repeat([]*cel.Type{cel.DynType}, len(conditionFields)), conditionType, cel.FunctionBinding(newCondition))),
		cel.Function(conditionName, cel.Overload("kro_condition",
			[]*cel.Type{cel.DynType, cel.StringType}, conditionType, cel.BinaryBinding(findCondition))),
	}
}

// expandNewCondition expands runtime.newCondition({type: ...}), whose keys are unquoted, to a call with one argument per field.
func expandNewCondition(helper cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
	if target.AsIdent() != "runtime" {
		return nil, nil
	}
	fail := func(at ast.Expr, message string) (ast.Expr, *common.Error) {
		return nil, helper.NewError(at.ID(), newConditionName+": "+message)
	}
	if args[0].Kind() != ast.MapKind {
		return fail(args[0], "the argument must be a map literal")
	}
	values := make([]ast.Expr, len(conditionFields))
	for _, e := range args[0].AsMap().Entries() {
		key := e.AsMapEntry().Key()
		i := slices.Index(conditionFields, key.AsIdent())
		switch {
		case i < 0 || e.AsMapEntry().IsOptional():
			return fail(key, "the keys are "+strings.Join(conditionFields, ", ")+", without quotes")
		case values[i] != nil:
			return fail(key, key.AsIdent()+" is given twice")
		}
		values[i] = e.AsMapEntry().Value()
	}
	if values[0] == nil || values[1] == nil {
		return fail(args[0], "type and status are required")
	}
	if t, literal := stringLiteral(values[0]); literal && t == "" {
		return fail(values[0], errConditionType.Error())
	}
	if status, literal := stringLiteral(values[1]); literal && !isConditionStatus(status) {
		return fail(values[1], errConditionStatus.Error())
	}
	for i := range values {
		if values[i] == nil {
			values[i] = helper.NewLiteral(types.String(""))
		}
	}
	return helper.NewCall(newConditionFunction, values...), nil
}

func isConditionStatus(status string) bool {
	return status == "True" || status == "False" || status == "Unknown"
}

func (c Condition) check() error {
	if c.Type == "" {
		return errConditionType
	}
	if !isConditionStatus(c.Status) {
		return errConditionStatus
	}
	return nil
}

func (c Condition) value() ref.Val {
	return &mapValue{view: View{Schema: conditionSchema()},
		data: map[string]any{"type": c.Type, "status": c.Status, "reason": c.Reason, "message": c.Message}}
}

func conditionOf(data map[string]any) Condition {
	text := func(key string) string {
		s, _ := data[key].(string)
		return s
	}
	return Condition{text("type"), text("status"), text("reason"), text("message")}
}

func newCondition(args ...ref.Val) ref.Val {
	if i := slices.IndexFunc(args, func(arg ref.Val) bool { return arg.Type() != types.StringType }); i >= 0 {
		return types.NewErr("%s: %s must be a string", newConditionName, conditionFields[i])
	}
	text := func(i int) string { return string(args[i].(types.String)) }
	c := Condition{text(0), text(1), text(2), text(3)}
	if err := c.check(); err != nil {
		return types.WrapErr(err)
	}
	return c.value()
}

// WithConditions returns the instance with the given built-in conditions attached, for runtime.condition to read.
func (v Value) WithConditions(builtin []Condition) Value {
	if m, ok := v.cel.(*mapValue); ok {
		v.cel = &mapValue{view: m.view, data: m.data, conditions: builtin}
	}
	return v
}

func findCondition(object, wanted ref.Val) ref.Val {
	if m, ok := object.(*mapValue); ok {
		if i := slices.IndexFunc(m.conditions, func(c Condition) bool { return types.String(c.Type) == wanted }); i >= 0 {
			return m.conditions[i].value()
		}
	}
	found := member(member(object, "status"), "conditions")
	list, ok := found.(traits.Lister)
	if types.IsUnknown(found) || ok && hasUnknown(list) {
		return unknown
	}
	if ok {
		for item := range each(list) {
			data, _ := toJSON(item) // an entry that is not an object matches nothing
			if entry, _ := data.(map[string]any); entry["type"] == wanted.Value() {
				return conditionOf(entry).value()
			}
		}
	}
	return Condition{}.value()
}

// member returns the value of a key. It returns unknown if the container is unknown, and null if the key is absent.
func member(container ref.Val, key string) ref.Val {
	if m, ok := container.(traits.Mapper); ok {
		if value, found := m.Find(types.String(key)); found {
			return value
		}
	}
	if types.IsUnknown(container) {
		return container
	}
	return types.NullValue
}

// Conditions returns the condition, or the list of them, that r consists of.
func (r Result) Conditions() ([]Condition, error) {
	items := []ref.Val{r.cel}
	if list, ok := r.cel.(traits.Lister); ok {
		items = slices.Collect(each(list))
	}
	conditions := make([]Condition, len(items))
	for i, item := range items {
		m, ok := item.(*mapValue)
		if !ok || m.view.Schema != conditionSchema() {
			return nil, fmt.Errorf("got %s, want a condition", item.Type().TypeName())
		}
		conditions[i] = conditionOf(m.data)
		if err := conditions[i].check(); err != nil {
			return nil, err
		}
	}
	return conditions, nil
}
