package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fatih/color"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// briefLength is how many characters of a value fit beside others on a row.
const briefLength = 96

func count(n int, noun string) string {
	return fmt.Sprintf("%d %s", n, plural(n, noun, noun+"s"))
}

func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

// mapped returns the result of f for each item.
func mapped[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

const maxListedNames = 3

// abbreviateList formats names as "a, b, c and 4 more".
func abbreviateList(names []string) string {
	rest := max(len(names)-maxListedNames, 0)
	return strings.Join(names[:len(names)-rest], ", ") + when(rest > 0, fmt.Sprintf(" and %d more", rest))
}

// when returns text if the condition holds, and "" otherwise.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// age formats the time elapsed as kubectl does. It returns "" for the zero time.
func age(since, now time.Time) string {
	return when(!since.IsZero(), duration.HumanDuration(max(now.Sub(since), 0)))
}

// ReachedBy describes the path from an instance to the object given with --for. It returns "" for nil.
func ReachedBy(ownerPath *api.OwnerPath) string {
	if ownerPath == nil {
		return ""
	}
	return "Ownership: " + ownerPath.String() + "."
}

// uncheckedLines lists what could not be checked. The lines are printed before the summary line.
func uncheckedLines(style Style, unchecked []string) (lines string) {
	for _, what := range unchecked {
		lines += style.paragraph(span{"Not checked: " + what, color.FgYellow})
	}
	return lines
}

func scopeText(scope api.Scope) string {
	return join(" ", count(scope.Instances, "instance"), scope.Where)
}

// assumedVersionText returns the sentence that follows a summary line and names the assumed versions of kro, or "" if none.
func assumedVersionText(versions []string) string {
	return when(len(versions) > 0, " Assumed kro "+listed(versions)+when(len(versions) > 1, ", depending on the instance")+".")
}

// listed joins words as in "a, b and c".
func listed(words []string) string {
	last := max(len(words)-1, 0)
	return join(" and ", strings.Join(words[:last], ", "), strings.Join(words[last:], ""))
}

// splitInstance splits namespace/name. A cluster-scoped instance has only a name.
func splitInstance(instance string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(instance, "/"); ok {
		return namespace, name
	}
	return "", instance
}

// objectText formats an object as Kind/name, and adds the namespace if it differs from the instance's.
func objectText(object api.ObjectRef, instance string) string {
	if home, _ := splitInstance(instance); object.Namespace != "" && object.Namespace != home {
		return object.String() + " in " + object.Namespace
	}
	return object.String()
}

// valueText formats a JSON value on one line. A string is quoted only if it would otherwise be ambiguous.
func valueText(value any) string {
	if value == nil {
		return "(none)"
	}
	if s, ok := value.(string); ok && (s == api.KnownAfterApply || s == api.Masked || isPlain(s)) {
		return s
	}
	text, err := encodeJSON(value, "")
	if err != nil {
		return fmt.Sprint(value)
	}
	return text
}

func isPlain(s string) bool {
	if _, err := strconv.ParseFloat(s, 64); err == nil || slices.Contains([]string{"", "true", "false", "null", "(none)"}, s) {
		return false
	}
	return s == strings.TrimSpace(s) && s == Escape(s) && !strings.ContainsAny(s[:1], `"[{`) && !strings.Contains(s, " -> ")
}

// briefValues formats both sides of a change. A long value is clipped to the part around the first difference.
func briefValues(c api.Change) (live, desired string) {
	a, b := []rune(valueText(c.Live)), []rune(valueText(c.Desired))
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	live, _ = clip(a, same, briefLength)
	desired, _ = clip(b, same, briefLength)
	return live, desired
}

// clip returns at most length characters around index focus, plus an ellipsis at each cut end, and the new index of the focus.
func clip(text []rune, focus, length int) (clipped string, moved int) {
	start := max(0, min(focus-length/3, len(text)-length))
	end := min(len(text), start+length)
	clipped = when(start > 0, "…") + string(text[start:end]) + when(end < len(text), "…")
	return clipped, focus - start + min(start, 1)
}

// shorten returns the first length characters of text, with an ellipsis if there are more.
func shorten(text string, length int) string {
	clipped, _ := clip([]rune(text), 0, length)
	return clipped
}

// ClipExpression shortens an expression so that an error message can quote it.
func ClipExpression(expression string) string { return shorten(expression, briefLength) }

// driftText formats a change as "spec.replicas: 5, want 2 (kubectl, scale)".
func driftText(c api.Change) string {
	live, desired := briefValues(c)
	return fmt.Sprintf("%s: %s, want %s", c.Path, live, desired) + attribution(c)
}

// updateText formats a change as "spec.replicas: 2 -> 3".
func updateText(c api.Change) string {
	live, desired := briefValues(c)
	return fmt.Sprintf("%s: %s -> %s", c.Path, live, desired) + attribution(c)
}

func attribution(c api.Change) string {
	notes := join(", ", c.Manager, c.Subresource, when(c.Unverified, "unverified"), when(c.Breaking, "breaking"))
	return when(notes != "", " ("+notes+")")
}
