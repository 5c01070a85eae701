package expr

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// Any is the wildcard step of a Pattern. It matches every index and key.
const Any = "\x00*"

// A Pattern is a path that may contain wildcards. It covers the paths that match it, and everything below them.
type Pattern []string

// PatternOf converts a path to a pattern. Every index becomes a wildcard, because lists can be reordered.
func PatternOf(path field.Path) Pattern {
	p := make(Pattern, len(path))
	for i, step := range path {
		p[i] = patternStep(step)
	}
	return p
}

func patternStep(step field.Step) string {
	if step.IsIndex {
		return Any
	}
	return step.Key
}

// Overlap reports whether the patterns match up to the length of the shorter. Rest is the part of inner beyond the end of p.
func (p Pattern) Overlap(inner Pattern) (rest Pattern, ok bool) {
	n := min(len(p), len(inner))
	for i := range n {
		if p[i] != inner[i] && p[i] != Any && inner[i] != Any {
			return nil, false
		}
	}
	return inner[n:], true
}

// A Flow says that data of a variable reaches a part of a result.
type Flow struct {
	// From begins with the name of the variable.
	From Pattern
	// To is relative to the result.
	To Pattern
	// Copied is set if the data reaches the result unchanged, with its structure.
	Copied bool
	// Chooses is set if the data only selects between other values, as the condition of ?: does.
	Chooses bool
}

// maxFlows bounds the flows of one subexpression. Beyond it, all of the inputs are taken to reach all of the result.
const maxFlows = 256

// A tracer follows data through a checked expression. By default, all of a function's arguments reach all of its result.
type tracer struct {
	tree   *ast.AST
	locals *local[[]Flow]
}

func trace(tree *ast.AST) []Flow {
	return tracer{tree: tree}.flows(tree.Expr())
}

func (t tracer) flows(node ast.Expr) []Flow {
	flows := distinct(t.flowsOf(node))
	if len(flows) > maxFlows {
		return distinct(asComputed(flows))
	}
	return flows
}

func (t tracer) flowsOf(node ast.Expr) []Flow {
	if operand, step, ok := constantStep(t.tree, node); ok {
		flows := narrow(t.flows(operand), patternStep(step))
		if node.Kind() == ast.SelectKind && node.AsSelect().IsTestOnly() {
			return structureOnly(flows)
		}
		return flows
	}
	switch node.Kind() {
	case ast.IdentKind:
		if flows, isLocal := t.locals.lookup(node.AsIdent()); isLocal {
			return flows
		}
		return []Flow{{From: Pattern{strings.TrimPrefix(node.AsIdent(), ".")}, Copied: true}}
	case ast.CallKind:
		return t.call(node)
	case ast.ComprehensionKind:
		return t.loop(node.AsComprehension())
	case ast.ListKind:
		return under(Any, t.all(elements(node)))
	case ast.MapKind:
		var flows []Flow
		for entry := range slices.Chunk(elements(node), 2) {
			flows = append(flows, t.entry(entry[0], entry[1])...)
		}
		return flows
	}
	return asComputed(t.all(elements(node)))
}

func (t tracer) all(nodes []ast.Expr) []Flow {
	var flows []Flow
	for _, node := range nodes {
		flows = append(flows, t.flows(node)...)
	}
	return flows
}

func (t tracer) entry(key, value ast.Expr) []Flow {
	step, literal := stringLiteral(key)
	if !literal {
		step = Any
	}
	return slices.Concat(asComputed(t.flows(key)), under(step, t.flows(value)))
}

func (t tracer) call(node ast.Expr) []Flow {
	args := operands(node.AsCall())
	switch name := node.AsCall().FunctionName(); {
	case isIndex(node):
		return slices.Concat(narrow(t.flows(args[0]), Any), asChoosing(t.flows(args[1])))
	case name == operators.Conditional:
		return slices.Concat(asChoosing(t.flows(args[0])), t.all(args[1:]))
	case name == mapInsert && len(args) == 3:
		return slices.Concat(t.flows(args[0]), t.entry(args[1], args[2]))
	case name == sortByKeys:
		return slices.Concat(t.flows(args[0]), asChoosing(t.flows(args[1])))
	case name == "hasValue", name == "size" && t.isContainer(args[0]):
		return structureOnly(t.flows(args[0]))
	case name == "first", name == "last":
		return narrow(t.flows(args[0]), Any)
	case slices.Contains(rearranging, name), slices.Contains(rearrangingLists, name) && t.isContainer(node):
		return t.all(args)
	}
	return asComputed(t.all(args))
}

// These functions return the data of their arguments at the same depth of nesting.
var (
	rearranging      = []string{"dyn", "value", "or", "orValue", "optional.of", "optional.ofNonZeroValue", "merge", "deepMerge", mapInsert}
	rearrangingLists = []string{operators.Add, "reverse", "distinct", "sort"}
)

func (t tracer) isContainer(node ast.Expr) bool {
	kind := t.tree.GetType(node.ID()).Kind()
	return kind == types.ListKind || kind == types.MapKind
}

// loop traces a comprehension. One iteration is enough, because macros read their accumulator only to add to it.
func (t tracer) loop(loop ast.ComprehensionExpr) []Flow {
	source, initial := t.flows(loop.IterRange()), t.flows(loop.AccuInit())
	values, keys := narrow(source, Any), structureOnly(source)
	first := values
	if loop.HasIterVar2() || t.tree.GetType(loop.IterRange().ID()).Kind() == types.MapKind {
		first = keys
	}
	body := tracer{t.tree, t.locals.inBody(loop, initial, first, values)}
	accumulated := slices.Concat(initial, body.flows(loop.LoopStep()), asChoosing(keys))
	return tracer{t.tree, t.locals.with(loop.AccuVar(), accumulated)}.flows(loop.Result())
}

// narrow returns the flows into one field or item of a value.
func narrow(flows []Flow, step string) []Flow {
	var result []Flow
	for _, f := range flows {
		if len(f.To) > 0 {
			if _, ok := (Pattern{step}).Overlap(f.To); !ok {
				continue
			}
			f.To = f.To[1:]
		} else if f.Copied {
			f.From = append(slices.Clip(f.From), step)
		}
		result = append(result, f)
	}
	return result
}

func under(step string, flows []Flow) []Flow {
	return changed(flows, func(f *Flow) { f.To = slices.Concat(Pattern{step}, f.To) })
}

func asComputed(flows []Flow) []Flow {
	return changed(flows, func(f *Flow) { f.To, f.Copied = nil, false })
}

func asChoosing(flows []Flow) []Flow {
	return changed(flows, func(f *Flow) { f.To, f.Copied, f.Chooses = nil, false, true })
}

// structureOnly keeps the flows that the presence, size or keys of a value reveal: its computed inputs, but no copied data.
func structureOnly(flows []Flow) []Flow {
	return slices.DeleteFunc(slices.Clone(flows), func(f Flow) bool { return f.Copied || len(f.To) > 0 })
}

func changed(flows []Flow, change func(*Flow)) []Flow {
	flows = slices.Clone(flows)
	for i := range flows {
		change(&flows[i])
	}
	return flows
}

func distinct(flows []Flow) []Flow {
	if len(flows) < 2 {
		return flows
	}
	type key struct {
		from, to        string
		copied, chooses bool
	}
	seen := map[key]bool{}
	return slices.DeleteFunc(slices.Clone(flows), func(f Flow) bool {
		k := key{strings.Join(f.From, "\x01"), strings.Join(f.To, "\x01"), f.Copied, f.Chooses}
		repeated := seen[k]
		seen[k] = true
		return repeated
	})
}
