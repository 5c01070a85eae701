package expr

import (
	"cmp"
	"regexp"
	"sync"
)

const (
	// Masked replaces a possible secret in a message.
	Masked = "(sensitive)"
	// Elided replaces code that a hint does not quote.
	Elided = "..."
	// HiddenDetails is appended to a message whose details were removed because they could quote a secret.
	HiddenDetails = " (details could quote a secret; see them with --show-secrets)"
)

var literalInCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`["']|\b\d{3,}\b`) })

// HasLiteral reports whether code contains a string literal, or a number that is long enough to be a secret.
func HasLiteral(code string) bool { return literalInCode().MatchString(code) }

// A redactedText replaces the message and the hint of a redacted issue. An empty field replaces nothing.
type redactedText struct{ message, hint string }

// Redacted returns the issue for a value that is a secret. It may mention names and types, but quotes no literal.
func (i Issue) Redacted() Issue {
	i.Message, i.Hint = cmp.Or(i.redacted.message, i.Message), cmp.Or(i.redacted.hint, i.Hint)
	return i
}

// hideDetails returns the redacted form of one of CEL's own messages, which can quote any part of the code.
func hideDetails(summary string) redactedText { return redactedText{message: summary + HiddenDetails} }

// aboutTypes lists the prefixes of the checker's messages that contain only names and types.
var aboutTypes = []string{"found no matching overload", "undefined field", "undeclared reference", "expected type", "expression of type", "type '"}
