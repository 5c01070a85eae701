package expr

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// Internal functions, which only macros and plan insert into an AST.
const (
	mapInsert  = "cel.@mapInsert"
	sortByKeys = "@sortByAssociatedKeys"
	loopRange  = "@range"
	loopTurn   = "@turn"
	mapKey     = "@key"
)

// nodesPerUnit is how many AST nodes of a loop's body cost one unit.
const nodesPerUnit = 12

// plan builds a program that charges for every loop and call, iterates maps in key order, and propagates nested unknowns.
func plan(env *cel.Env, tree *ast.AST) (cel.Program, error) {
	factory, lastID := ast.NewExprFactory(), ast.MaxID(tree)
	id := func() int64 { lastID++; return lastID }
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() == ast.MapKind {
			node.SetKindCase(withCheckedKeys(factory, node, id))
		}
		if node.Kind() != ast.ComprehensionKind {
			return
		}
		loop, nodes := node.AsComprehension(), 0
		ast.PostOrderVisit(loop.LoopStep(), ast.NewExprVisitor(func(ast.Expr) { nodes++ }))
		price := factory.NewLiteral(id(), types.Int(2+nodes/nodesPerUnit))
		node.SetKindCase(factory.NewComprehensionTwoVar(node.ID(),
			factory.NewCall(id(), loopRange, loop.IterRange()), loop.IterVar(), loop.IterVar2(), loop.AccuVar(), loop.AccuInit(),
			factory.NewCall(id(), loopTurn, loop.LoopCondition(), price), loop.LoopStep(), loop.Result()))
	}))
	return env.PlanProgram(tree, cel.CustomDecoratorV2(guardCall))
}

// withCheckedKeys rewrites a map literal so that every key, except for string literals, passes through checkedKey.
func withCheckedKeys(factory ast.ExprFactory, literal ast.Expr, id func() int64) ast.Expr {
	entries := slices.Clone(literal.AsMap().Entries())
	for i, e := range entries {
		entry := e.AsMapEntry()
		if _, plain := stringLiteral(entry.Key()); !plain {
			entries[i] = factory.NewMapEntry(e.ID(), factory.NewCall(id(), mapKey, entry.Key()), entry.Value(), entry.IsOptional())
		}
	}
	return factory.NewMap(literal.ID(), entries)
}

// A customStep is a step of a program that this package implements in place of cel-go.
type customStep struct {
	id   int64
	exec func(*interpreter.ExecutionFrame) ref.Val
}

func (s *customStep) ID() int64                                      { return s.id }
func (s *customStep) Exec(frame *interpreter.ExecutionFrame) ref.Val { return s.exec(frame) }
func (s *customStep) Eval(vars interpreter.Activation) ref.Val {
	return s.exec(interpreter.AsFrame(vars))
}

func guardCall(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	switch {
	case !ok || trivial[call.Function()]:
		return step, nil
	case call.Function() == mapKey:
		return checkedKey(call.Args()[0]), nil
	case call.Function() == loopTurn:
		price, _ := call.Args()[1].(interpreter.InterpretableConst).Value().(types.Int)
		return chargedCondition(call.Args()[0], int(price)), nil
	}
	bindings := sharedLanguage().bindings
	guarded := &guardedCall{call.Function(), call.OverloadID(), call.Args(), cmp.Or(bindings[call.OverloadID()], bindings[call.Function()])}
	return &customStep{call.ID(), guarded.exec}, nil
}

// trivial lists the functions that need no guard, because they take constant time and do not look inside containers.
var trivial = map[string]bool{
	operators.LogicalNot: true, operators.NotStrictlyFalse: true, operators.Negate: true,
	operators.Subtract: true, operators.Multiply: true, operators.Divide: true, operators.Modulo: true,
	"dyn": true, "type": true, "omit": true, "optional.of": true, "optional.none": true, "hasValue": true, "value": true,
}

func evaluationOf(frame *interpreter.ExecutionFrame) *evaluation {
	run, _ := frame.ResolveName(evaluationName)
	return run.(*evaluation)
}

// chargedCondition wraps the condition of a loop, and charges for each iteration of the body.
func chargedCondition(condition interpreter.InterpretableV2, price int) *customStep {
	return &customStep{condition.ID(), func(frame *interpreter.ExecutionFrame) ref.Val {
		evaluationOf(frame).charge(price)
		return condition.Exec(frame)
	}}
}

// checkedKey wraps a key in a map literal. It rejects bytes, because cel-go panics when it hashes them.
func checkedKey(key interpreter.InterpretableV2) *customStep {
	return &customStep{key.ID(), func(frame *interpreter.ExecutionFrame) ref.Val {
		value := key.Exec(frame)
		if value.Type() == types.BytesType {
			return types.NewErr("a map key cannot be bytes")
		}
		return value
	}}
}

// A guardedCall is a call that is charged for before it runs. Its result is unknown if it would read an unknown nested in an
// argument. CEL itself notices only arguments that are entirely unknown.
type guardedCall struct {
	function, overload string
	args               []interpreter.InterpretableV2
	binding            *functions.Overload
}

func (c *guardedCall) exec(frame *interpreter.ExecutionFrame) ref.Val {
	args, known := make([]ref.Val, len(c.args)), true
	for i, arg := range c.args {
		if args[i] = arg.Exec(frame); types.IsError(args[i]) {
			return args[i]
		}
		known = known && !types.IsUnknown(args[i])
	}
	run := evaluationOf(frame)
	if !known || !run.chargeCall(c.function, args) {
		return unknown
	}
	result := c.invoke(run, args)
	run.chargeResult(result)
	return result
}

func (c *guardedCall) invoke(run *evaluation, args []ref.Val) ref.Val {
	switch c.function {
	case operators.Equals:
		return types.Equal(args[0], args[1])
	case operators.NotEquals:
		return types.Bool(types.Equal(args[0], args[1]) != types.True)
	case operators.In:
		if _, ok := args[1].(traits.Mapper); ok && args[0].Type() == types.BytesType {
			return types.False // see checkedKey
		}
	case loopRange:
		if m, ok := args[0].(traits.Mapper); ok {
			run.loopedOverMap = run.loopedOverMap || m.Size() != types.IntZero && m.Size() != types.IntOne
			return sortedMap{m, run.reversesMaps}
		}
		return args[0]
	}
	if b := c.binding; b != nil && (b.OperandTrait == 0 || args[0].Type().HasTrait(b.OperandTrait)) {
		switch {
		case len(args) == 1 && b.Unary != nil:
			return b.Unary(args[0])
		case len(args) == 2 && b.Binary != nil:
			return b.Binary(args[0], args[1])
		case b.Function != nil:
			return b.Function(args...)
		}
	}
	if receiver, ok := args[0].(traits.Receiver); ok {
		return receiver.Receive(c.function, c.overload, args[1:])
	}
	return types.NewErr("no such overload: %s", c.function)
}
