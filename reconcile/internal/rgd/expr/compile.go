package expr

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

// maxLength bounds the characters in a value that contains expressions, including the text around them.
const maxLength = 100_000

// An Issue is a mistake in a value, or a warning about it.
type Issue struct {
	Warning bool
	// Offset is a byte in the value.
	Offset        int
	Message, Hint string
	// Undeclared is the identifier, if the mistake is an unknown identifier.
	Undeclared string
	// NoSuchField is set if the mistake is a field that a schema lacks.
	NoSuchField bool
	// NotText is set if the mistake is a non-string value that is interpolated into a string.
	NotText bool
	// NotBytes is set if the mistake is a string that is passed to base64.encode.
	NotBytes bool
	// Feature is set if the issue only notes the use of a feature that some kro versions object to. Message then names the use.
	Feature dialect.Feature
	// KroVersions are the versions that a warning is about. Ambiguous is set if they read the value differently.
	KroVersions []*dialect.Dialect
	Ambiguous   bool
	// Panicked is set if the compiler panicked, which is a bug. The fuzz tests check it.
	Panicked bool

	// end, if set, is the offset at which this mistake ends. Other issues inside that range are dropped.
	end int
	// selected is the field selected from the undeclared identifier, if any.
	selected string
	// redacted must be set if the message or the hint can quote a literal.
	redacted redactedText
}

// A Mention is a name and its byte offset in the value.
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
	// Disorder says how the result depends on the order of a map's keys.
	Disorder Disorder
	// ConditionType is the type of the condition that the expression builds, if that type is a literal.
	ConditionType string

	program cel.Program
	// interpolations holds each ${...} of a value that is not standalone.
	interpolations []interpolation
}

// Valid reports whether the expression can be evaluated. If it cannot, Type is dyn and the lists may be incomplete.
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

// A cacheKey identifies a compilation: the value, and whether it must be a standalone expression.
type cacheKey struct {
	value      string
	standalone bool
}

// Compile returns the expression in a value, or nil if it is plain text.
func (e *Env) Compile(value string) (*Expression, []Issue) { return e.compile(cacheKey{value: value}) }

// CompileStandalone is like Compile for a value that must be exactly one ${...}. [Env.HasText] must be false for the value.
func (e *Env) CompileStandalone(value string) (*Expression, []Issue) {
	return e.compile(cacheKey{value: value, standalone: true})
}

// CompileBare compiles code that is not wrapped in ${...}, and so may contain any brace.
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

// compileParts compiles each ${...} of an interpolated value separately, which gives more precise messages.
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
	x.Flows, x.interpolations, x.Disorder = trace(tree), interpolationsOf(src, tree), disorderOf(src, tree)
	t := Type{checked.OutputType(), e.objects}
	if x.program, err = plan(env, tree); err != nil {
		return x, append(issues, Issue{Offset: src.inValue(0), Message: err.Error(), redacted: hideDetails(notValid)})
	}
	x.Type = t
	return x, issues
}
