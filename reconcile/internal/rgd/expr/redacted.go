package expr

import (
	"cmp"
	"regexp"
	"sync"
)

const (
	// Masked stands in a message for what may be a secret.
	Masked = "(sensitive)"
	// Elided stands in a hint for code that is not repeated.
	Elided = "..."
	// HiddenDetails follows what is left of a message that could quote a secret.
	HiddenDetails = " (details could quote a secret; see them with --show-secrets)"
)

var literalInCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`["']|\b\d{3,}\b`) })

// HasLiteral reports whether code holds text, or a number that is long enough to be a secret.
func HasLiteral(code string) bool { return literalInCode().MatchString(code) }

// A redactedText replaces the message or the hint of an issue, where it is not empty.
type redactedText struct{ message, hint string }

// Redacted returns the issue as it may be told of a value that is a secret: with names and types, and no literal.
func (i Issue) Redacted() Issue {
	i.Message, i.Hint = cmp.Or(i.redacted.message, i.Message), cmp.Or(i.redacted.hint, i.Hint)
	return i
}

// hideDetails is the wording for a message of CEL's own, which can quote any part of the code.
func hideDetails(summary string) redactedText { return redactedText{message: summary + HiddenDetails} }

// aboutTypes lists the beginnings of the checker's messages that hold only names and types.
var aboutTypes = []string{"found no matching overload", "undefined field", "undeclared reference", "expected type", "expression of type", "type '"}
