package expr

import (
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// This file holds what the analyses of an expression's AST share.

// A local is a loop variable and what an analysis knows of it, linked to the variables around it. Nil means outside every loop.
type local[T any] struct {
	name  string
	value T
	outer *local[T]
}

func (l *local[T]) with(name string, value T) *local[T] { return &local[T]{name, value, l} }

// inBody adds the variables that the condition and the step of a loop can read.
func (l *local[T]) inBody(loop ast.ComprehensionExpr, accumulator, first, second T) *local[T] {
	return l.with(loop.AccuVar(), accumulator).with(loop.IterVar(), first).with(loop.IterVar2(), second)
}

func (l *local[T]) lookup(name string) (value T, found bool) {
	for ; l != nil; l = l.outer {
		if l.name == name {
			return l.value, true
		}
	}
	return value, false
}

// operands returns the arguments of a call, after its receiver if it has one.
func operands(call ast.CallExpr) []ast.Expr {
	if call.IsMemberFunction() {
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return call.Args()
}

// containsNode reports whether root, or any node below it, passes a test.
func containsNode(root ast.Expr, test func(ast.Expr) bool) (found bool) {
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(node ast.Expr) { found = found || test(node) }))
	return found
}

// elements returns the expressions inside a list, map or struct literal.
func elements(node ast.Expr) []ast.Expr {
	var parts []ast.Expr
	switch node.Kind() {
	case ast.ListKind:
		parts = node.AsList().Elements()
	case ast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.StructKind:
		for _, entry := range node.AsStruct().Fields() {
			parts = append(parts, entry.AsStructField().Value())
		}
	}
	return parts
}

// selection splits x.name, x.?name or has(x.name) into its operand and field name.
func selection(node ast.Expr) (operand ast.Expr, name string, ok bool) {
	if node.Kind() == ast.SelectKind {
		return node.AsSelect().Operand(), node.AsSelect().FieldName(), true
	}
	if node.Kind() == ast.CallKind && node.AsCall().FunctionName() == operators.OptSelect {
		name, ok = stringLiteral(node.AsCall().Args()[1])
		return node.AsCall().Args()[0], name, ok
	}
	return nil, "", false
}

// constantStep splits a selection, or an index with a literal, into its operand and path step.
func constantStep(tree *ast.AST, node ast.Expr) (operand ast.Expr, step field.Step, ok bool) {
	if operand, name, ok := selection(node); ok {
		if tree.GetType(operand.ID()).Kind() != types.MapKind {
			name = unescape(name)
		}
		return operand, field.Step{Key: name}, true
	}
	if !isIndex(node) {
		return nil, step, false
	}
	args := node.AsCall().Args()
	switch index := args[1].AsLiteral().(type) {
	case types.String:
		return args[0], field.Step{Key: string(index)}, true
	case types.Int:
		return args[0], field.Step{Index: int(index), IsIndex: true}, index >= 0
	}
	return nil, step, false
}

func isIndex(node ast.Expr) bool {
	name := node.AsCall().FunctionName()
	return node.Kind() == ast.CallKind && (name == operators.Index || name == operators.OptIndex)
}

func stringLiteral(node ast.Expr) (string, bool) {
	s, ok := node.AsLiteral().(types.String)
	return string(s), ok
}
