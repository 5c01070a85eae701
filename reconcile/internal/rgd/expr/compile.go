package expr

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

// maxLength is the most characters that the expressions of one value may have,
// with the text between them.
const maxLength = 100_000

// An Issue is a mistake in a value, or a warning about it.
type Issue struct {
	Warning bool
	// Offset is a byte in the value.
	Offset        int
	Message, Hint string
	// Undeclared is set to the identifier, if the mistake is that it is unknown.
	Undeclared string
	// NoSuchField is set if the mistake is a field that a schema lacks.
	NoSuchField bool
	// NotText is set if the mistake is a value that cannot stand inside a string.
	NotText bool
	// NotBytes is set if the mistake is a string that is passed to base64.encode.
	NotBytes bool
	// Feature is set if Message only names a use of one, which a release may object to.
	Feature dialect.Feature
	// KroVersion is the one that a warning is about, and Ambiguous set if it would give the value another meaning.
	KroVersion *dialect.Dialect
	Ambiguous  bool
	// Panicked is set if the compiler panicked, which is a bug in it.
	Panicked bool

	// end, if set, is where the words end that are all one mistake.
	end int
	// selected is the field that is taken from an undeclared identifier, if one is.
	selected string
	// redacted must be set if the message or the hint can quote a literal.
	redacted redactedText
}

// A Mention is a name, and the byte in the value where it stands.
type Mention struct {
	Name   string
	Offset int
}

// An Expression is a compiled value that holds at least one ${...}. It is read-only.
type Expression struct {
	// Text is the value as written.
	Text string
	// Standalone is set if the value is one expression and nothing else.
	Standalone bool
	// Offset is where the first expression's code begins.
	Offset int
	Type   Type
	// Variables lists every occurrence of a declared variable.
	Variables []Mention
	// Omits lists the calls of omit, and Runtime those of the runtime functions.
	Omits, Runtime []Mention
	// Reads lists the distinct fields that the expression names.
	Reads []Read
	// Flows says which data reaches which part of the result.
	Flows []Flow
	// ConditionType is set if the expression builds a condition of a literal type.
	ConditionType string

	program cel.Program
	// interpolations holds the expressions of a value with text around them.
	interpolations []interpolation
}

// Valid reports whether the expression can be evaluated. Of one that cannot,
// the type is dyn and the lists hold as much as could be told.
func (x *Expression) Valid() bool { return x.program != nil }

// Uses reports whether the expression names a variable.
func (x *Expression) Uses(name string) bool {
	return slices.ContainsFunc(x.Variables, func(m Mention) bool { return m.Name == name })
}

// Code returns a standalone expression without its braces, or else the text.
func (x *Expression) Code() string {
	if x.Standalone {
		return strings.TrimSpace(x.Text[len("${") : len(x.Text)-len("}")])
	}
	return x.Text
}

type compiled struct {
	expression *Expression
	issues     []Issue
}

// A cacheKey is a value, and whether it has to be one expression and nothing else.
type cacheKey struct {
	value      string
	standalone bool
}

// Compile returns the expression in a value, or nil if it is plain text.
func (e *Env) Compile(value string) (*Expression, []Issue) { return e.compile(cacheKey{value: value}) }

// CompileStandalone is Compile for a value that must be one expression, and has passed [Env.HasText].
func (e *Env) CompileStandalone(value string) (*Expression, []Issue) {
	return e.compile(cacheKey{value: value, standalone: true})
}

// CompileBare compiles code that stands in no ${...}, and so may hold any brace.
func (e *Env) CompileBare(code string) (*Expression, []Issue) {
	return e.compileValue("${"+code+"}", scanResult{segments: []segment{{text: code, offset: len("${"), code: true}}})
}

func (e *Env) compile(s cacheKey) (*Expression, []Issue) {
	if !strings.Contains(s.value, "${") {
		return nil, nil
	}
	c, done := e.compiled[s]
	if !done {
		c = e.compilePerVersion(s)
		e.compiled[s] = c
	}
	return c.expression, c.issues
}

func (e *Env) compileValue(value string, r scanResult) (x *Expression, issues []Issue) {
	defer func() {
		if r := recover(); r != nil {
			x, issues = &Expression{Text: value}, []Issue{{Message: fmt.Sprintf("cannot compile the expression: %v", r), Panicked: true, redacted: hideDetails("cannot compile the expression")}}
		}
	}()
	segments := r.segments
	if r.issue != nil {
		return &Expression{Text: value}, []Issue{*r.issue}
	}
	first := slices.IndexFunc(segments, func(s segment) bool { return s.code })
	if first < 0 {
		return nil, nil
	}
	whole := join(segments)
	if n := utf8.RuneCountInString(whole.text); n > maxLength {
		issue := Issue{Offset: segments[first].offset, Message: fmt.Sprintf("the expression has %d characters, more than the expression length limit of %d", n, maxLength)}
		if len(segments) > 1 {
			issue.Hint = "the text around it counts, as kro makes one expression of the whole value: keep a long text in a value without ${...}"
		}
		return &Expression{Text: value}, []Issue{issue}
	}
	x, issues = e.compileSource(whole)
	if !x.Valid() && len(segments) > 1 {
		if parts, own := e.compileParts(segments); slices.ContainsFunc(own, isMistake) {
			x, issues = parts, own
		}
	}
	x.Text, x.Standalone, x.Offset = value, len(segments) == 1, segments[first].offset
	return x, issues
}

func isMistake(issue Issue) bool { return !issue.Warning }

// compileParts looks for the mistakes of an interpolated value in each of its
// expressions, where they can be told apart and explained.
func (e *Env) compileParts(segments []segment) (*Expression, []Issue) {
	all := &Expression{}
	var issues []Issue
	for _, s := range segments {
		if !s.code {
			continue
		}
		x, own := e.compileSource(join([]segment{s}))
		all.Variables = append(all.Variables, x.Variables...)
		issues = append(issues, own...)
		if !x.Type.IsDyn() && x.Type.kind() != types.StringKind {
			issues = append(issues, notAString(s, x.Type))
		}
	}
	return all, issues
}

func (e *Env) compileSource(src source) (*Expression, []Issue) {
	x := &Expression{}
	env, err := e.checker()
	if err != nil {
		return x, []Issue{{Offset: src.inValue(0), Message: err.Error()}}
	}
	parsed, failure := env.Parse(src.text)
	if failure.Err() != nil {
		return x, []Issue{syntaxIssue(src, failure.Errors()[0])}
	}
	if issue := oversizedType(src, parsed.NativeRep()); issue != nil {
		return x, []Issue{*issue}
	}
	clear(e.objects.missed)
	// The checker resolves qualified names in place, whether or not it succeeds.
	checked, failure := env.Check(parsed)
	tree := parsed.NativeRep()
	if checked != nil {
		tree = checked.NativeRep()
	}
	issues := inspect(e, src, tree, x)
	if failure.Err() != nil {
		issues = append(issues, e.typeIssues(src, tree, failure.Errors(), slices.ContainsFunc(issues, isMistake))...)
	}
	if slices.ContainsFunc(issues, isMistake) {
		return x, slices.DeleteFunc(slices.Clone(issues), func(issue Issue) bool {
			return slices.ContainsFunc(issues, func(wider Issue) bool { return wider.Offset < issue.Offset && issue.Offset < wider.end })
		})
	}
	x.Flows, x.interpolations = trace(tree), interpolationsOf(src, tree)
	t := Type{checked.OutputType(), e.objects}
	if x.program, err = plan(env, tree); err != nil {
		return x, append(issues, Issue{Offset: src.inValue(0), Message: err.Error(), redacted: hideDetails(notValid)})
	}
	x.Type = t
	return x, issues
}

// offsetOf returns where in the value a node of the tree stands. CEL places a
// selection at its dot and a call at its parenthesis; this is at the name.
func (s source) offsetOf(tree *ast.AST, node ast.Expr) int {
	span, _ := tree.SourceInfo().GetOffsetRange(node.ID())
	at := s.byteAt(span.Start)
	if _, name, ok := selection(node); ok {
		at += max(strings.Index(s.text[at:], name), 0)
	} else if node.Kind() == ast.CallKind && strings.HasPrefix(s.text[at:], "(") {
		name := strings.ReplaceAll(node.AsCall().FunctionName(), "@", "")
		if before := strings.TrimRight(s.text[:at], " \t\n"); strings.HasSuffix(before, name) {
			at = len(before) - len(name)
		}
	}
	return s.inValue(at)
}
