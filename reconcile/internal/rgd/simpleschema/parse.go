package simpleschema

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const secondBarHint = "only the first | counts: separate markers with spaces, as in string | required=true minLength=3"

// A marker is one key=value, with the offset of each.
type marker struct {
	key, value     string
	keyAt, valueAt int
}

// plain returns a problem that quotes no value, and so needs no redacted form.
func plain(offset int, message, hint string) *Problem {
	return &Problem{Offset: offset, Message: message, Hint: hint}
}

// parseMarkers parses the markers in text from start, which is just after the "|".
func parseMarkers(text string, start int) (markers []marker, mistakes []Problem) {
	at := skipSpace(text, start)
	if at == len(text) {
		return nil, []Problem{*plain(start-1, "no marker follows the |", "remove it, or add a marker such as required=true")}
	}
	for at < len(text) {
		m, end, bad := parseMarker(text, at)
		if bad != nil {
			mistakes = append(mistakes, *bad)
		} else {
			markers = append(markers, m)
		}
		if at = skipSpace(text, end); at == len(text) && end < at {
			mistakes = append(mistakes, *plain(end, "white space follows the last marker", "remove it; a YAML block needs >- or |- to drop its last newline"))
		}
	}
	return markers, mistakes
}

// parseMarker parses the marker at start. The returned end is always greater than start.
func parseMarker(text string, start int) (m marker, end int, bad *Problem) {
	if text[start] == '|' {
		return m, start + 1, plain(start, "a second | stands between markers", secondBarHint)
	}
	keyEnd := len(text)
	if i := strings.IndexFunc(text[start:], func(r rune) bool { return r == '=' || unicode.IsSpace(r) }); i >= 0 {
		keyEnd = start + i
	}
	key, equals := text[start:keyEnd], skipSpace(text, keyEnd)
	if !strings.HasPrefix(text[equals:], "=") {
		end = endOfBareWords(text, keyEnd)
		const message = " is not of the form key=value"
		before, words := text[:start], text[start:end]
		redacted := redactedText{"a marker" + message, bareWordHint(before, words, "VALUE")}
		return m, end, &Problem{Offset: start, Message: strconv.Quote(key) + message, Hint: bareWordHint(before, words, words), redacted: redacted}
	}
	if end, bad = scanValue(text, equals+1); bad != nil {
		return m, end, bad
	}
	if next := skipSpace(text, end); end == equals+1 && next < len(text) && !beginsMarker(text[next:]) {
		end, _ = scanValue(text, next)
		bad = plain(equals, "white space follows the = of "+key, "remove the spaces around it, as in "+key+"=VALUE")
		if _, isMarker := markerRules[key]; !isMarker {
			bad.redacted = redactedText{"white space follows an =", "remove the spaces around it"}
		}
		return m, end, bad
	}
	return marker{key: key, value: unquote(text[equals+1 : end]), keyAt: start, valueAt: equals + 1}, end, nil
}

// beginsMarker reports whether text starts with a "|" or a key=, rather than with a value.
func beginsMarker(text string) bool {
	key, _, found := strings.Cut(text, "=")
	return text[0] == '|' || found && !strings.ContainsAny(strings.TrimSpace(key), "\"[{ \t\n")
}

// endOfBareWords skips the rest of an unquoted sentence, so that it is reported as a single mistake.
func endOfBareWords(text string, end int) int {
	for {
		start := skipSpace(text, end)
		length := strings.IndexFunc(text[start:], unicode.IsSpace)
		if length < 0 {
			length = len(text) - start
		}
		if length == 0 || strings.ContainsAny(text[start:start+length], "=|") {
			return end
		}
		end = start + length
	}
}

// bareWordHint suggests a fix for words that are not key=value, given the text before them. In the hint, shown replaces the words.
func bareWordHint(before, words, shown string) string {
	first, _, _ := strings.Cut(words, " ")
	_, isMarker := markerRules[strings.TrimSuffix(first, ":")]
	switch {
	case first == "required", first == "immutable", first == "uniqueItems":
		return "write " + first + "=true"
	case first == "optional":
		return markerHint(first)
	case isMarker:
		return "write " + strings.TrimSuffix(first, ":") + "=VALUE"
	case strings.Contains(before, "="):
		return "put a value that has spaces in double quotes"
	case strings.Contains(words, " ") && !strings.ContainsAny(words[:1], `"[{`):
		return fmt.Sprintf("write default=%[1]q, or description=%[1]q", shown)
	}
	return "write default=" + shown
}

// scanValue finds the first white space outside quotes and brackets.
func scanValue(text string, start int) (end int, bad *Problem) {
	var open []int
	quoteAt, escaped := -1, false
	for i, r := range text[start:] {
		at := start + i
		switch {
		case escaped:
			escaped = false
		case quoteAt >= 0:
			escaped = r == '\\'
			if r == '"' {
				quoteAt = -1
			}
		case r == '"':
			quoteAt = at
		case r == '[' || r == '{':
			open = append(open, at)
		case r == ']' || r == '}':
			if len(open) == 0 {
				return len(text), plain(at, fmt.Sprintf("this %c closes nothing", r), "put the value in double quotes")
			}
			open = open[:len(open)-1]
		case len(open) == 0 && unicode.IsSpace(r):
			return at, nil
		}
	}
	switch {
	case quoteAt >= 0:
		bad = plain(quoteAt, "this quote is never closed", "")
	case len(open) > 0:
		bad = plain(open[0], fmt.Sprintf("this %c is never closed", text[open[0]]), "")
	}
	return len(text), bad
}

var unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

func unquote(value string) string {
	if len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"' {
		return value
	}
	return unescaper.Replace(value[1 : len(value)-1])
}

func skipSpace(text string, at int) int {
	return len(text) - len(strings.TrimLeftFunc(text[at:], unicode.IsSpace))
}
