package expr

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// A Disorder says how the value of an expression depends on the order in which a map is walked. kro walks a map in no fixed order.
type Disorder struct {
	// Offset is where the map is named in the value.
	Offset int
	// Content is set if more than the order of lists varies, as in a string that is joined from one.
	Content bool
	// shuffled has one bit for each level of nesting that has lists in no fixed order. The lowest bit is for the value itself.
	shuffled uint64
}

// Exists reports whether the value depends on the order of a map at all.
func (d Disorder) Exists() bool { return d.Content || d.shuffled != 0 }

func (d Disorder) or(other Disorder) Disorder {
	if !d.Exists() {
		return other
	}
	d.Content, d.shuffled = d.Content || other.Content, d.shuffled|other.shuffled
	return d
}

func (d Disorder) isShuffled() bool { return d.shuffled&1 != 0 }

// wrapped returns the disorder of a list or a map that holds the value, and item that of any one item of the value.
func (d Disorder) wrapped() Disorder { return Disorder{d.Offset, d.Content, d.shuffled << 1} }
func (d Disorder) item() Disorder    { return Disorder{d.Offset, d.Content, d.shuffled >> 1} }

// An orderTracer follows the order of maps through one checked expression.
type orderTracer struct {
	src  source
	tree *ast.AST
}

func disorderOf(src source, tree *ast.AST) Disorder {
	return orderTracer{src, tree}.trace(tree.Expr(), nil)
}

func (t orderTracer) trace(node ast.Expr, locals *local[Disorder]) (d Disorder) {
	if operand, _, isSelection := selection(node); isSelection {
		return t.trace(operand, locals).item()
	}
	switch node.Kind() {
	case ast.IdentKind:
		d, _ = locals.lookup(node.AsIdent())
		return d
	case ast.CallKind:
		return t.call(node.AsCall(), locals)
	case ast.ComprehensionKind:
		return t.loop(node.AsComprehension(), locals)
	default:
		for _, part := range elements(node) {
			d = d.or(t.trace(part, locals))
		}
		return d.wrapped()
	}
}

func (t orderTracer) call(call ast.CallExpr, locals *local[Disorder]) (d Disorder) {
	args := operands(call)
	if call.FunctionName() == sortByKeys { // its other argument holds the keys to sort by, in the same order as the list
		if looksUpItem(args[1].AsComprehension()) { // items with equal values keep the map's order
			return t.trace(args[0], locals)
		}
		args = args[:1]
	}
	for _, arg := range args {
		d = d.or(t.trace(arg, locals))
	}
	switch call.FunctionName() {
	case "size":
		return Disorder{}
	case "sort", sortByKeys, "sum", "min", "max", operators.In:
		d.shuffled &^= 1
	case operators.Equals, operators.NotEquals:
		if isEmptyList(args[0]) || isEmptyList(args[1]) {
			return Disorder{}
		}
		return Disorder{Offset: d.Offset, Content: d.Exists()}
	case "flatten":
		d.shuffled = d.shuffled&1 | d.shuffled>>1
	case operators.Index, operators.OptIndex, "first", "last":
		d.Content = d.Content || d.isShuffled()
		return d.item()
	case operators.Add, operators.Conditional, "distinct", "reverse", "dyn", "or", "orValue", "value", "optional.of", "of", "merge", "deepMerge":
	case "hasValue":
		d.shuffled = 0
	default:
		return Disorder{Offset: d.Offset, Content: d.Exists()}
	}
	return d
}

// looksUpItem reports whether a loop is map(k, m[k]).
func looksUpItem(loop ast.ComprehensionExpr) bool {
	step := loop.LoopStep().AsCall().Args()
	return len(step) == 2 && slices.ContainsFunc(step[1].AsList().Elements(), func(item ast.Expr) bool { return isIndexedBy(item, loop.IterVar()) })
}

func isIndexedBy(node ast.Expr, variable string) bool {
	return isIndex(node) && node.AsCall().Args()[1].AsIdent() == variable
}

func isEmptyList(node ast.Expr) bool { return node.Kind() == ast.ListKind && node.AsList().Size() == 0 }

// loop traces a macro such as map, filter, transformList or cel.bind.
func (t orderTracer) loop(loop ast.ComprehensionExpr, outer *local[Disorder]) Disorder {
	over := t.trace(loop.IterRange(), outer)
	first := over.item()
	if loop.HasIterVar2() { // the first variable is then a key or an index
		first = Disorder{Offset: over.Offset, Content: over.isShuffled()}
	}
	result := t.trace(loop.LoopStep(), outer.inBody(loop, t.trace(loop.AccuInit(), outer), first, over.item()))
	switch collects := isEmptyList(loop.AccuInit()) && !keepsOneKey(loop); {
	case collects && t.walksMap(loop):
		result = Disorder{Offset: t.src.offsetOf(t.tree, loop.IterRange()), shuffled: 1}.or(result)
	case collects && over.isShuffled():
		result = Disorder{Offset: over.Offset, shuffled: 1}.or(result)
	}
	return t.trace(loop.Result(), outer.with(loop.AccuVar(), result))
}

// walksMap reports whether a loop's range is a map that may have several keys. A dyn counts if the loop looks up a string in it.
func (t orderTracer) walksMap(loop ast.ComprehensionExpr) bool {
	over := loop.IterRange()
	switch t.tree.GetType(over.ID()).Kind() {
	case types.MapKind:
		return over.Kind() != ast.MapKind || over.AsMap().Size() > 1
	case types.DynKind:
		return !loop.HasIterVar2() && containsNode(loop.LoopStep(), func(node ast.Expr) bool {
			return isIndexedBy(node, loop.IterVar()) && t.tree.GetType(node.AsCall().Args()[0].ID()).Kind() == types.DynKind
		})
	default:
		return false
	}
}

// keepsOneKey reports whether a loop has a filter such as k == name, which leaves at most one key of a map.
func keepsOneKey(loop ast.ComprehensionExpr) bool {
	step := loop.LoopStep().AsCall()
	if step.FunctionName() != operators.Conditional || step.Args()[0].AsCall().FunctionName() != operators.Equals {
		return false
	}
	sides := step.Args()[0].AsCall().Args()
	return sides[0].AsIdent() == loop.IterVar() && !names(sides[1], loop) || sides[1].AsIdent() == loop.IterVar() && !names(sides[0], loop)
}

// names reports whether an expression uses a variable of a loop.
func names(node ast.Expr, loop ast.ComprehensionExpr) bool {
	return containsNode(node, func(inner ast.Expr) bool {
		return inner.Kind() == ast.IdentKind && (inner.AsIdent() == loop.IterVar() || inner.AsIdent() == loop.IterVar2())
	})
}
