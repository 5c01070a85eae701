package expr

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// maxTypeWidth bounds the number of maps in one type. The type of {x: x} is twice as large as the type of x, and CEL's checker,
// which cannot be cancelled, visits every part of a type repeatedly.
const maxTypeWidth = 1000

// maxTypeDepth bounds the nesting of one type. The checker formats a type repeatedly at each of its levels.
const maxTypeDepth = 64

// A shape estimates the size of a type before the expression is type-checked.
type shape struct {
	// maps is an upper bound on the maps in the type. A declared type counts as 0, because its keys are never containers.
	maps int
	// depth is an upper bound on the nesting of containers and optionals.
	depth int
	// item is set if the type is known to be a list or a map. key is set only for a map.
	key, item *shape
}

func wider(a, b shape) shape {
	depth := max(a.depth, b.depth)
	if b.maps > a.maps || b.maps == a.maps && a.item == nil {
		a = b
	}
	a.depth = depth
	return a
}

func mapShape(key, item shape) shape {
	return shape{maps: key.maps + item.maps + 1, depth: max(key.depth, item.depth) + 1, key: &key, item: &item}
}

// part returns the shape of a key or item of s. It is no wider than s, and one level less deep.
func (s shape) part(known *shape) shape {
	part := shape{maps: s.maps}
	if known != nil {
		part = *known
	}
	part.depth = max(s.depth-1, 0)
	return part
}

// oversizedType returns an issue for the first node of a parsed expression whose type exceeds a limit, or nil.
func oversizedType(src source, tree *ast.AST) *Issue {
	var g typeSizer
	g.shapeOf(tree.Expr())
	if g.culprit == nil {
		return nil
	}
	issue := &Issue{Offset: src.offsetOf(tree, g.culprit), Message: fmt.Sprintf("the type of the expression is past the type depth limit of %d levels", maxTypeDepth)}
	if g.tooWide {
		issue.Message = fmt.Sprintf("the type of the expression is past the type size limit of %d maps", maxTypeWidth)
		issue.Hint = "each map whose key and value are both maps doubles the size of the type"
	}
	return issue
}

type typeSizer struct {
	locals  *local[shape]
	culprit ast.Expr
	tooWide bool
}

func (g *typeSizer) shapeOf(node ast.Expr) (s shape) {
	if g.culprit != nil {
		return s
	}
	switch node.Kind() {
	case ast.IdentKind:
		s, _ = g.locals.lookup(node.AsIdent())
		return s
	case ast.SelectKind:
		operand := g.shapeOf(node.AsSelect().Operand())
		s = operand.part(operand.item)
	case ast.ListKind:
		item := g.widest(node.AsList().Elements())
		s = shape{maps: item.maps, depth: item.depth + 1, item: &item}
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
	if (s.maps > maxTypeWidth || s.depth > maxTypeDepth) && g.culprit == nil {
		g.culprit, g.tooWide = node, s.maps > maxTypeWidth
	}
	return s
}

func (g *typeSizer) widest(nodes []ast.Expr) (s shape) {
	for _, node := range nodes {
		s = wider(s, g.shapeOf(node))
	}
	return s
}

func (g *typeSizer) call(call ast.CallExpr) shape {
	name, args := call.FunctionName(), operands(call)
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
	s := g.widest(args)
	switch {
	case sharedLanguage().fixedResult[name]:
		return shape{}
	case name == "of", name == "ofNonZeroValue": // optional.of, in which the parser takes "optional" for a receiver
		s.depth++
	}
	return shape{maps: s.maps, depth: s.depth}
}

func (g *typeSizer) loop(loop ast.ComprehensionExpr) shape {
	over, outer := g.shapeOf(loop.IterRange()), g.locals
	first, second := over.part(over.item), over.part(over.item)
	if over.key != nil {
		first = *over.key
	} else if over.item != nil && loop.HasIterVar2() {
		first = shape{}
	}
	start := g.shapeOf(loop.AccuInit())
	g.locals = outer.inBody(loop, start, first, second)
	g.shapeOf(loop.LoopCondition())
	end := wider(start, g.shapeOf(loop.LoopStep()))
	g.locals = outer.with(loop.AccuVar(), end)
	result := g.shapeOf(loop.Result())
	g.locals = outer
	return result
}

func hasTypeParameter(t *types.Type) bool {
	return t.Kind() == types.TypeParamKind || slices.ContainsFunc(t.Parameters(), hasTypeParameter)
}
