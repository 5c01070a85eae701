package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

// A Read is a variable and the constant path that an expression selects from it, such as schema.spec.name.
type Read struct {
	Variable string
	Path     field.Path
	// ConditionsOnly is set if the value is only passed to runtime.condition.
	ConditionsOnly bool
}

func (r Read) String() string { return append(field.Keys(r.Variable), r.Path...).String() }

// An inspector lists the names that an expression uses, and finds the mistakes that CEL's checker misses or explains poorly.
type inspector struct {
	env    *Env
	src    source
	tree   *ast.AST
	out    *Expression
	locals []string
	// read holds the index of each read in out.Reads.
	read map[string]int
	// conditionsOf is the first argument of the latest call of runtime.condition.
	conditionsOf ast.Expr
	issues       []Issue
}

func inspect(env *Env, src source, tree *ast.AST, out *Expression) []Issue {
	in := &inspector{env: env, src: src, tree: tree, out: out, read: map[string]int{}}
	in.visit(tree.Expr())
	if root := tree.Expr(); root.Kind() == ast.CallKind && root.AsCall().FunctionName() == newConditionFunction {
		out.ConditionType, _ = stringLiteral(root.AsCall().Args()[0])
	}
	return in.issues
}

func (in *inspector) visit(node ast.Expr) {
	if root, path := in.chain(node); root.Kind() == ast.IdentKind {
		in.identifier(root, path, node == in.conditionsOf)
		return
	} else if root != node {
		in.visit(root)
		return
	}
	switch node.Kind() {
	case ast.CallKind:
		in.call(node)
	case ast.ComprehensionKind:
		loop, outer := node.AsComprehension(), len(in.locals)
		in.visit(loop.IterRange())
		in.visit(loop.AccuInit())
		in.locals = append(in.locals, loop.AccuVar(), loop.IterVar(), loop.IterVar2())
		in.visit(loop.LoopCondition())
		in.visit(loop.LoopStep())
		in.locals = in.locals[:outer+1]
		in.visit(loop.Result())
		in.locals = in.locals[:outer]
	default:
		for _, part := range elements(node) {
			in.visit(part)
		}
	}
}

// chain splits a node such as a.b[0].c into its root and the path of selections and literal indexes.
func (in *inspector) chain(node ast.Expr) (root ast.Expr, path field.Path) {
	for {
		operand, step, ok := constantStep(in.tree, node)
		if !ok {
			slices.Reverse(path)
			return node, path
		}
		in.noteBackticks(node)
		node, path = operand, append(path, step)
	}
}

func (in *inspector) noteBackticks(node ast.Expr) {
	if _, _, ok := selection(node); !ok || !strings.Contains(in.src.text, "`") {
		return
	}
	if offset := in.src.offsetOf(in.tree, node); in.src.runeAt(offset-1) == '`' {
		in.issues = append(in.issues, Issue{Warning: true, Offset: offset - 1, Feature: dialect.Backticks, Message: "field names in backticks"})
	}
}

// resolve returns the name of an identifier, and whether it is a loop variable or a declared variable.
func (in *inspector) resolve(node ast.Expr) (name string, isLocal, declared bool) {
	name = strings.TrimPrefix(node.AsIdent(), ".")
	_, declared = in.env.variables[name]
	return name, slices.Contains(in.locals, node.AsIdent()), declared
}

func (in *inspector) identifier(node ast.Expr, path field.Path, conditionsOnly bool) {
	name, isLocal, declared := in.resolve(node)
	if isLocal {
		return
	}
	offset := in.src.offsetOf(in.tree, node)
	if !declared {
		if !slices.ContainsFunc(in.issues, func(i Issue) bool { return i.Undeclared == name }) {
			issue := in.env.unknownIdentifier(in.src, name, offset)
			if len(path) > 0 {
				issue.selected = path[0].Key
			}
			in.issues = append(in.issues, issue)
		}
		return
	}
	in.out.Variables = append(in.out.Variables, Mention{name, offset})
	read := Read{name, path, conditionsOnly}
	if i, repeated := in.read[read.String()]; !repeated {
		in.read[read.String()] = len(in.out.Reads)
		in.out.Reads = append(in.out.Reads, read)
	} else if !conditionsOnly {
		in.out.Reads[i].ConditionsOnly = false
	}
}

func (in *inspector) call(node ast.Expr) {
	call := node.AsCall()
	name, target := call.FunctionName(), call.IsMemberFunction()
	if !sharedLanguage().env.HasFunction(name) {
		if target && call.Target().Kind() == ast.IdentKind {
			if library, isLocal, declared := in.resolve(call.Target()); !isLocal && !declared {
				name, target = library+"."+name, false
			}
		}
		in.unknownFunction(node, name)
	}
	if target {
		in.visit(call.Target())
	}
	if name == conditionName && len(call.Args()) > 0 {
		in.conditionsOf = call.Args()[0]
	}
	for _, arg := range call.Args() {
		in.visit(arg)
	}
	in.checkSpecialCall(node, name, call.Args())
}

func (in *inspector) unknownFunction(node ast.Expr, name string) {
	names := sharedLanguage().names
	issue := Issue{Offset: in.src.offsetOf(in.tree, node), Message: fmt.Sprintf("unknown function %q", name), Hint: suggest.Hint(name, names)}
	if slices.Contains(names, name) {
		issue.Message, issue.Hint = fmt.Sprintf("%s cannot be called with these arguments", name), ""
	} else if library, _, _ := strings.Cut(name, "."); slices.Contains(absentLibraries, library) {
		issue.Hint = "kro has no " + library + " library"
	}
	in.issues = append(in.issues, issue)
}

// holdsObjectOfVariable reports whether an expression is a map, a list or an object that a variable holds, or a literal that has one.
func (in *inspector) holdsObjectOfVariable(node ast.Expr) bool {
	root := node
	for operand, _, ok := constantStep(in.tree, root); ok; operand, _, ok = constantStep(in.tree, root) {
		root = operand
	}
	if _, _, declared := in.resolve(root); declared {
		return slices.Contains([]types.Kind{types.MapKind, types.ListKind, types.StructKind}, in.tree.GetType(node.ID()).Kind())
	}
	return slices.ContainsFunc(elements(node), in.holdsObjectOfVariable)
}

// checkSpecialCall records and checks the calls that have rules beyond their argument types.
func (in *inspector) checkSpecialCall(node ast.Expr, name string, args []ast.Expr) {
	report := func(warning bool, at ast.Expr, format string, a ...any) {
		issue := Issue{Warning: warning, Offset: in.src.offsetOf(in.tree, at), Message: fmt.Sprintf(format, a...)}
		if _, isText := stringLiteral(at); isText {
			issue.redacted = hideDetails(name + " cannot take this text")
		}
		in.issues = append(in.issues, issue)
	}
	switch {
	case name == "omit":
		in.out.Omits = append(in.out.Omits, Mention{name, in.src.offsetOf(in.tree, node)})
	case name == newConditionFunction:
		in.out.Runtime = append(in.out.Runtime, Mention{newConditionName, in.src.offsetOf(in.tree, node)})
	case name == conditionName && len(args) == 2:
		in.out.Runtime = append(in.out.Runtime, Mention{name, in.src.offsetOf(in.tree, node)})
		if t, literal := stringLiteral(args[1]); literal && args[0].AsIdent() == "schema" && !slices.Contains(builtinConditions, t) {
			report(false, args[1], "%q is none of the built-in conditions: %s", t, strings.Join(builtinConditions, ", "))
		}
	case name == "deepMerge", name == "json.encode":
		in.issues = append(in.issues, Issue{Warning: true, Offset: in.src.offsetOf(in.tree, node), Feature: dialect.NewFunctions, Message: name})
		if name == "json.encode" && slices.ContainsFunc(args, in.holdsObjectOfVariable) {
			in.issues = append(in.issues, Issue{Warning: true, Offset: in.src.offsetOf(in.tree, node), Feature: dialect.EncodedObject,
				Message: "fails on json.encode of a map, a list or an object that it has read; use json.marshal"})
		}
	case name == "random.seededString" && len(args) == 2:
		if n, literal := args[0].AsLiteral().(types.Int); literal && n > seededPeriod {
			report(true, args[0], "random.seededString repeats after %d characters: these %d are no harder to guess", seededPeriod, n)
		}
	case (name == "find" || name == "findAll") && len(args) > 0:
		pattern, _ := stringLiteral(args[0])
		if _, err := regexp.Compile(pattern); err != nil {
			report(false, args[0], "%v", err)
		}
	}
}
