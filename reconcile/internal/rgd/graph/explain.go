package graph

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

const (
	maxCodeLength  = 200
	maxValueLength = 80
	maxInputs      = 8

	notSet = "not set"
)

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// brief shortens an expression to one line, for a message.
func brief(code string) string { return expr.Truncate(oneLine(code), maxCodeLength) }

func describe(n *Node, namespace, name string) string {
	if namespace != "" {
		name = namespace + "/" + name
	}
	return n.Kind.GVK.Kind + " " + name
}

func describeObject(n *Node, object Object) string {
	return describe(n, field.At[string](object, "metadata", "namespace"), field.At[string](object, "metadata", "name"))
}

// follow returns the value that a read refers to. If it is absent, steps is how much of the path exists, or -1 if it is unbound.
func follow(read expr.Read, scope *expr.Scope) (value any, steps int, found bool) {
	root, bound := scope.Lookup(read.Variable)
	if !bound {
		return nil, -1, false
	}
	value = root.JSON
	for i := range read.Path {
		if value == field.Unknown {
			break
		}
		if value, found = read.Path[i : i+1].Get(value); !found || value == nil {
			return nil, i, false
		}
	}
	return value, len(read.Path), true
}

// absentRead returns the read that caused a missing-data error.
func absentRead(s slot, scope *expr.Scope, failure *expr.Error) (expr.Read, bool) {
	for _, read := range s.expression.Reads {
		_, steps, found := follow(read, scope)
		if found {
			continue
		}
		if steps < 0 && failure.Absent == read.Variable || steps >= 0 && failure.Absent == read.Path.Segments()[steps] {
			return read, true
		}
	}
	return expr.Read{}, false
}

func (e *evaluator) explainMissing(s slot, scope *expr.Scope, failure *expr.Error) string {
	if read, ok := absentRead(s, scope, failure); ok {
		return fmt.Sprintf("needs %s, which is not set", read)
	}
	needed := e.failedCode(s, failure)
	if e.node != nil && s.path.HasPrefix(e.node.body.base) {
		needed += " for " + label(s.path).String()
	}
	return fmt.Sprintf("needs %s: %s", needed, e.explainError(s, scope, failure))
}

// failedCode returns the code of the ${...} that failed or, if that is unknown, of the whole value.
func (e *evaluator) failedCode(s slot, failure *expr.Error) string {
	if e.spellsOutSecret(e.node, s) {
		return masked
	}
	return brief(cmp.Or(failure.Part.Name, s.expression.Code()))
}

func (e *evaluator) explainError(s slot, scope *expr.Scope, failure *expr.Error) string {
	message := expr.Truncate(oneLine(failure.Message), maxCodeLength)
	if e.readsSecret(s) && failure.Redacted != failure.Message {
		return failure.Redacted + expr.HiddenDetails
	}
	return message + FormatInputs(e.inputs(e.node, s, scope))
}

func (e *evaluator) readsSecret(s slot) bool {
	return e.spellsOutSecret(e.node, s) || slices.ContainsFunc(s.expression.Reads, func(read expr.Read) bool { return e.hides(e.node, s, read) })
}

// hides reports whether a value that an expression reads must be masked, because it is a secret or is written into a secret.
func (w *walk) hides(n *Node, s slot, read expr.Read) bool {
	return !w.options.ShowSecrets && (w.graph.touchesSecret(n, read) || n.fillsSecret(s) && !read.Path.HasPrefix(metadataPath))
}

// explainTest formats a readyWhen entry or an assertion that is false, with the values of its operands.
func (e *evaluator) explainTest(test slot, scope *expr.Scope, missing *halt) string {
	code, inputs := brief(test.expression.Code()), e.inputs(e.node, test, scope)
	if missing != nil && !slices.ContainsFunc(inputs, func(in Input) bool { return in.Value == notSet }) {
		return missing.why
	}
	if len(inputs) == 1 && isFirstOperand(inputs[0].Name, strings.ReplaceAll(code, ".?", ".")) {
		return code + ", is " + inputs[0].Value
	}
	return code + FormatInputs(inputs)
}

// isFirstOperand reports whether code is just name, or starts with name followed by an operator.
func isFirstOperand(name, code string) bool {
	rest, ok := strings.CutPrefix(code, name)
	return ok && (rest == "" || strings.ContainsAny(rest[:1], " =!<>"))
}

func (e *evaluator) explainExclusion(test slot) string {
	code, inputs := brief(test.expression.Code()), e.inputs(e.node, test, e.scope)
	if len(inputs) == 1 && inputs[0].Name == code {
		inputs = nil
	}
	return "includeWhen " + code + " is false" + FormatInputs(inputs)
}

// FormatInputs formats inputs in parentheses, to be appended to a message. It returns "" if there are none.
func FormatInputs(inputs []Input) string {
	if len(inputs) == 0 {
		return ""
	}
	return " (" + strings.Join(mapped(inputs, func(in Input) string { return in.Name + " is " + in.Value }), ", ") + ")"
}

// inputs lists what an expression reads. It omits a field if a field below it is also read: has(a.b) && a.b.c lists only a.b.c.
func (w *walk) inputs(n *Node, s slot, scope *expr.Scope) []Input {
	var inputs []Input
	for _, read := range s.expression.Reads {
		if len(inputs) == maxInputs {
			break
		}
		if slices.ContainsFunc(s.expression.Reads, func(other expr.Read) bool {
			return other.Variable == read.Variable && len(other.Path) > len(read.Path) && other.Path.HasPrefix(read.Path)
		}) {
			continue
		}
		in := Input{Name: read.String(), Value: notSet, Variable: read.Variable}
		if value, _, found := follow(read, scope); found {
			in.Value = masked
			if value == field.Unknown || !w.hides(n, s, read) {
				in.Value = summary(value)
			}
		}
		inputs = append(inputs, in)
	}
	return inputs
}

// summary formats a value briefly.
func summary(value any) string {
	if text, ok := value.(string); ok {
		if text == field.Unknown {
			return knownAfterApply
		}
		return strconv.Quote(expr.Truncate(text, maxValueLength))
	}
	list, isList := value.([]any)
	if text, ok := conditionSummary(list); ok {
		return text
	}
	const smallSize = 8
	object, isObject := value.(Object)
	if len(list) <= smallSize && len(object) <= smallSize && object["metadata"] == nil && (len(list) == 0 || field.At[any](list[0], "metadata") == nil) {
		if text, err := json.Marshal(value); err == nil && len(text) <= maxValueLength {
			return strings.ReplaceAll(string(text), `"\u0000(known after apply)"`, knownAfterApply)
		}
	}
	if isList {
		return fmt.Sprintf("a list of %d", len(list))
	}
	if isObject {
		return "an object"
	}
	return fmt.Sprint(value)
}

// conditionSummary shows a list of conditions as [Available=False, Progressing=True].
func conditionSummary(list []any) (string, bool) {
	var parts []string
	for _, item := range list {
		name, status := field.At[string](item, "type"), field.At[string](item, "status")
		if name == "" || status == "" || name == field.Unknown || status == field.Unknown {
			return "", false
		}
		parts = append(parts, name+"="+status)
	}
	return "[" + expr.Truncate(oneLine(strings.Join(parts, ", ")), maxCodeLength) + "]", len(parts) > 0
}
