package expr

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

// shellExpansion matches ${NAME:-x}, ${#name}, ${name%.*}, ${list[@]} and their like.
var shellExpansion = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([#!]\w+.*|\w+(:|#|%|/|\^|,|\[[@*]\]).*|[@*#?$])$`)
})

func shellHint(code string) string {
	if clip(code) != code {
		code = "NAME"
	}
	return fmt.Sprintf(`if this is a shell variable, escape it: ${%q}`, "${"+code+"}")
}

const clipLength = 60

// clip shortens code to one short line, for a message.
func clip(code string) string { return Truncate(strings.Join(strings.Fields(code), " "), clipLength) }

// Truncate cuts text after length bytes, at a character boundary, and marks the cut with "...".
func Truncate(text string, length int) string {
	if len(text) <= length {
		return text
	}
	return strings.ToValidUTF8(text[:length], "") + "..."
}

// Quotable returns code for use in a hint. It returns [Elided] if the code does not fit unchanged on one short line.
func Quotable(code string) string {
	if code = strings.TrimSpace(code); clip(code) != code {
		return Elided
	}
	return code
}

const notValid = "the expression is not valid"

func syntaxIssue(src source, failure *common.Error) Issue {
	at := 0
	if offset, ok := common.NewTextSource(src.text).LocationOffset(failure.Location); ok {
		at = src.byteAt(offset)
	}
	message, _, _ := strings.Cut(failure.Message, " expecting {")
	issue := Issue{Offset: src.inValue(at), Message: strings.Replace(message, "Syntax error", "syntax error", 1), redacted: hideDetails("syntax error")}
	switch {
	case strings.TrimSpace(src.text) == "":
		issue.Message, issue.redacted = "the expression is empty", redactedText{}
	case strings.Contains(message, "recursion"):
		issue.Message, issue.redacted = "the expression is past the nesting depth limit of 250", redactedText{}
	case shellExpansion().MatchString(src.text):
		issue.Hint, issue.redacted.hint = shellHint(src.text), shellHint(Elided)
	case strings.Count(src.text, "'")%2 == 1:
		issue.Hint = "a brace in single quotes ends the expression: use double quotes"
	}
	return issue
}

func notAString(s segment, t Type) Issue {
	const message = "%s is %s, but only strings can stand inside a string"
	issue := Issue{Offset: s.offset, NotText: true, Message: fmt.Sprintf(message, clip(s.text), t), Hint: t.textHint(s.text, Quotable(s.text))}
	if HasLiteral(s.text) {
		issue.redacted = redactedText{fmt.Sprintf(message, Masked, t), t.textHint(s.text, Elided)}
	}
	return issue
}

// absentLibraries lists the well-known CEL libraries that kro does not have.
var absentLibraries = []string{"math", "sets", "format"}

func (e *Env) unknownIdentifier(src source, name string, offset int) Issue {
	issue := Issue{Offset: offset, Message: fmt.Sprintf("unknown identifier %q", name), Undeclared: name}
	_, isType := e.objects.FindIdent(name)
	near, searched := "", e.hints.Allows(len(e.variables))
	if searched {
		near = suggest.Hint(name, slices.Collect(maps.Keys(e.variables)))
	}
	isShell := src.text == name || shellExpansion().MatchString(src.text)
	switch isUpper := name == strings.ToUpper(name); {
	case isUpper && (isShell || strings.HasPrefix(src.text, name+"-")): // the rest is shell syntax, not CEL
		issue.Hint, issue.end = shellHint(src.text), offset+len(src.text)
	case slices.Contains(absentLibraries, name):
		issue.Hint = "kro has no " + name + " library"
	case isType && !isShell:
		issue.Hint = "kro does not know type names: compare with the type of a value, as in type(x) == type(0)"
	case searched && near == "" && isShell:
		issue.Hint = shellHint(src.text)
	default:
		issue.Hint = near
	}
	if src.text != name && issue.Hint == shellHint(src.text) {
		issue.redacted.hint = shellHint(Elided)
	}
	return issue
}

// typeIssues converts the checker's errors to issues. It skips undeclared names if inspect has already reported a mistake.
func (e *Env) typeIssues(src source, tree *ast.AST, failures []*common.Error, inspected bool) []Issue {
	nodes := map[int64]ast.Expr{}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) { nodes[node.ID()] = node }))
	var issues []Issue
	for _, failure := range failures {
		if inspected && strings.HasPrefix(failure.Message, "undeclared reference") ||
			strings.Contains(failure.Message, "!error!") && len(failures) > 1 { // caused by another error
			continue
		}
		issue := Issue{Offset: src.inValue(0), Message: strings.ReplaceAll(failure.Message, ".@", ".")}
		if !slices.ContainsFunc(aboutTypes, func(start string) bool { return strings.HasPrefix(failure.Message, start) }) {
			issue.redacted = hideDetails(notValid)
		}
		if node := nodes[failure.ExprID]; node != nil {
			issue.Offset = src.offsetOf(tree, node)
			e.improveMessage(&issue, src, node)
		}
		if !slices.ContainsFunc(issues, func(other Issue) bool { return other.Offset == issue.Offset && other.Message == issue.Message }) {
			issues = append(issues, issue)
		}
	}
	return issues
}

func (e *Env) improveMessage(issue *Issue, src source, node ast.Expr) {
	if _, name, ok := selection(node); ok && strings.HasPrefix(issue.Message, "undefined field") {
		issue.NoSuchField = true
		if missed := e.objects.missed[name]; len(missed) > 0 {
			e.objects.missed[name] = missed[1:]
			e.undefinedField(issue, missed[0], name, src.runeAt(issue.Offset+len(name)))
		}
		return
	}
	if !strings.HasPrefix(issue.Message, "found no matching overload") || node.Kind() != ast.CallKind {
		return
	}
	function := node.AsCall().FunctionName()
	if symbol, ok := operators.FindReverseBinaryOperator(function); ok {
		issue.Message = strings.Replace(issue.Message, function, symbol, 1)
	}
	switch {
	case function == "base64.encode" && strings.HasSuffix(issue.Message, "'(string)'"):
		issue.NotBytes, issue.Hint = true, "it takes bytes: write base64.encode(bytes(...))"
	case strings.Contains(issue.Message, "optional_type("):
		issue.Hint = "unwrap an optional with .orValue(...)"
	case function == operators.Add && strings.Contains(issue.Message, "string"):
		issue.Hint = "CEL does not convert values to strings implicitly: use string(...)"
	case strings.Contains(issue.Message, "'(object(") || strings.Contains(issue.Message, "'object("):
		issue.Hint = "to treat an object as a map, wrap it in dyn(...)"
	}
}

func (e *Env) undefinedField(issue *Issue, s *Schema, name string, next rune) {
	if _, property := s.property(name); property != nil {
		issue.Message = fmt.Sprintf("%s.%s has no single type, so it cannot be selected", s.name, name)
		issue.Hint = fmt.Sprintf("wrap what it is selected from in dyn(...), as in dyn(x).%s", name)
		return
	}
	issue.Message = fmt.Sprintf("%s has no field %q", s.name, name)
	if !e.hints.Allows(len(s.selectable())) {
		return
	}
	fields := slices.Sorted(maps.Keys(s.selectable()))
	issue.Hint = suggest.Hint(name, fields)
	if section := s.sectionWith(name); section != "" {
		issue.Hint = fmt.Sprintf("did you mean %s.%s.%s?", s.name, section, name)
	}
	if i := slices.IndexFunc(fields, func(f string) bool { return strings.HasPrefix(f, name+"__dash__") }); i >= 0 && next == '-' {
		issue.Hint = fmt.Sprintf("a dash in a field's name is escaped: %s", fields[i])
		issue.end = issue.Offset + len(unescape(fields[i]))
	}
}
