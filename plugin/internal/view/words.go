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

// join leaves out the empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

// maxListedNames is how many members of a group are named.
const maxListedNames = 3

// abbreviateList reads "a, b, c and 4 more".
func abbreviateList(names []string) string {
	rest := max(len(names)-maxListedNames, 0)
	return strings.Join(names[:len(names)-rest], ", ") + when(rest > 0, fmt.Sprintf(" and %d more", rest))
}

// when returns text if the condition holds, and else nothing.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// age is empty for the zero time.
func age(since, now time.Time) string {
	return when(!since.IsZero(), duration.HumanDuration(max(now.Sub(since), 0)))
}

// ReachedBy words the way to the object that has made a selection. It is empty for nil.
func ReachedBy(way *api.Way) string {
	if way == nil {
		return ""
	}
	return "Reached by " + way.String() + "."
}

// uncheckedLines go before a closing line.
func uncheckedLines(style Style, unchecked []string) (lines string) {
	for _, what := range unchecked {
		lines += style.paragraph(span{"Not checked: " + what, color.FgYellow})
	}
	return lines
}

func scopeText(scope api.Scope) string {
	return join(" ", count(scope.Instances, "instance"), scope.Where)
}

// assumedVersionText follows a closing line, and is empty if no release of kro was assumed.
func assumedVersionText(versions []string) string {
	return when(len(versions) > 0, " Assumed kro "+strings.Join(versions, " and ")+when(len(versions) > 1, ", by instance")+".")
}

// splitInstance cuts namespace/name. A cluster-scoped instance has only a name.
func splitInstance(instance string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(instance, "/"); ok {
		return namespace, name
	}
	return "", instance
}

// objectText is Kind/name, with the namespace where it is not the instance's.
func objectText(object api.ObjectRef, instance string) string {
	if home, _ := splitInstance(instance); object.Namespace != "" && object.Namespace != home {
		return object.String() + " in " + object.Namespace
	}
	return object.String()
}

// valueText spells a JSON value on one line. A string goes bare unless it could
// be taken for something else.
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

// briefValues spells both sides of a change. A long value is clipped, with an
// ellipsis, around the first difference.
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

// clip returns about length characters that include the one at focus, with an
// ellipsis for each end that is cut, and where the focus then is.
func clip(text []rune, focus, length int) (clipped string, moved int) {
	start := max(0, min(focus-length/3, len(text)-length))
	end := min(len(text), start+length)
	clipped = when(start > 0, "…") + string(text[start:end]) + when(end < len(text), "…")
	return clipped, focus - start + min(start, 1)
}

// driftText reads "spec.replicas: 5, want 2 (kubectl, scale)".
func driftText(c api.Change) string {
	live, desired := briefValues(c)
	return fmt.Sprintf("%s: %s, want %s", c.Path, live, desired) + attribution(c)
}

// updateText reads "spec.replicas: 2 -> 3".
func updateText(c api.Change) string {
	live, desired := briefValues(c)
	return fmt.Sprintf("%s: %s -> %s", c.Path, live, desired) + attribution(c)
}

func attribution(c api.Change) string {
	notes := join(", ", c.Manager, c.Subresource, when(c.Unverified, "unverified"), when(c.Breaking, "breaking"))
	return when(notes != "", " ("+notes+")")
}
