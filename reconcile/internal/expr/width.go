package expr

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// maxTypeWidth bounds the parts of one type. A map that has x for its key and its value is twice as
// wide as x, and CEL's checker, which cannot be stopped, goes through every part again and again.
const maxTypeWidth = 1000

// A shape is as much of a type as can be told before the check.
type shape struct {
	// forks counts the maps in the type. It can be too high. A declared type has no container for a key, and counts as none.
	forks int
	// item is set for a list and key too for a map, if it is known to be one.
	key, item *shape
}

func wider(a, b shape) shape {
	if b.forks > a.forks || b.forks == a.forks && a.item == nil {
		return b
	}
	return a
}

func mapShape(key, item shape) shape {
	return shape{forks: key.forks + item.forks + 1, key: &key, item: &item}
}

// part returns the shape of what is taken from s, which is no wider than s.
func (s shape) part(known *shape) shape {
	if known != nil {
		return *known
	}
	return shape{forks: s.forks}
}

// tooWide returns the first node of a parsed expression whose type is past maxTypeWidth, or nil.
func tooWide(root ast.Expr) ast.Expr {
	var g gauge
	g.shapeOf(root)
	return g.culprit
}

type gauge struct {
	locals  []local
	culprit ast.Expr
}

type local struct {
	name  string
	shape shape
}

func (g *gauge) shapeOf(node ast.Expr) (s shape) {
	if g.culprit != nil {
		return s
	}
	switch node.Kind() {
	case ast.IdentKind:
		for _, l := range slices.Backward(g.locals) {
			if l.name == node.AsIdent() {
				return l.shape
			}
		}
	case ast.SelectKind:
		operand := g.shapeOf(node.AsSelect().Operand())
		s = operand.part(operand.item)
	case ast.ListKind:
		item := g.widest(node.AsList().Elements())
		s = shape{forks: item.forks, item: &item}
	case ast.MapKind:
		var key, item shape
		for pair := range slices.Chunk(elements(node), 2) {
			key, item = wider(key, g.shapeOf(pair[0])), wider(item, g.shapeOf(pair[1]))
		}
		s = mapShape(key, item)
	case ast.CallKind:
		s = g.call(node.AsCall())
	case ast.ComprehensionKind:
		s = g.loop(node.AsComprehension())
	default:
		g.widest(elements(node))
	}
	if s.forks > maxTypeWidth && g.culprit == nil {
		g.culprit = node
	}
	return s
}

func (g *gauge) widest(nodes []ast.Expr) (s shape) {
	for _, node := range nodes {
		s = wider(s, g.shapeOf(node))
	}
	return s
}

func (g *gauge) call(call ast.CallExpr) shape {
	name, args := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		args = append([]ast.Expr{call.Target()}, args...)
	}
	switch {
	case name == operators.Add, name == operators.Conditional:
		return g.widest(args)
	case name == operators.Index, name == operators.OptIndex, name == operators.OptSelect:
		operand := g.shapeOf(args[0])
		g.shapeOf(args[1])
		return operand.part(operand.item)
	case name == mapInsert && len(args) == 3:
		return mapShape(g.shapeOf(args[1]), g.shapeOf(args[2]))
	}
	if s := g.widest(args); s.forks > 0 && !sharedLanguage().closed[name] {
		return shape{forks: s.forks}
	}
	return shape{}
}

func (g *gauge) loop(loop ast.ComprehensionExpr) shape {
	over, outer := g.shapeOf(loop.IterRange()), len(g.locals)
	first, second := over.part(over.item), over.part(over.item)
	if over.key != nil {
		first = *over.key
	} else if over.item != nil && loop.HasIterVar2() {
		first = shape{}
	}
	start := g.shapeOf(loop.AccuInit())
	g.locals = append(g.locals, local{loop.AccuVar(), start}, local{loop.IterVar(), first}, local{loop.IterVar2(), second})
	g.shapeOf(loop.LoopCondition())
	end := wider(start, g.shapeOf(loop.LoopStep()))
	g.locals = append(g.locals[:outer], local{loop.AccuVar(), end})
	result := g.shapeOf(loop.Result())
	g.locals = g.locals[:outer]
	return result
}

func hasTypeParameter(t *types.Type) bool {
	return t.Kind() == types.TypeParamKind || slices.ContainsFunc(t.Parameters(), hasTypeParameter)
}
