package expr

import (
	"strconv"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

// A segment is a run of literal text, or the code between "${" and "}".
type segment struct {
	text   string
	offset int // of text in the scanned value
	code   bool
}

// scan splits a value into segments, as the given version of kro does.
func scan(value string, kro *dialect.Dialect) ([]segment, *Issue) {
	var segments []segment
	literal, budget := 0, scanBudget*len(value)
	for from := 0; ; {
		i := strings.Index(value[from:], "${")
		if i < 0 {
			break
		}
		start := from + i + len("${")
		end, nested := closingBrace(value, start, kro.SingleQuotes)
		if nested {
			return nil, &Issue{Offset: end, Message: "expressions cannot be nested",
				Hint: `for a literal ${NAME}, write ${"${NAME}"} with double quotes`}
		}
		if end < 0 && kro.RefusesUnclosed {
			return nil, &Issue{Offset: from + i, Message: `this "${" is never closed`, Hint: `for a literal one, write ${"${"}`}
		}
		if end < 0 {
			if budget -= len(value) - start; budget < 0 {
				return nil, &Issue{Offset: from + i, Message: `too many unclosed "${"`}
			}
			from = start
			continue
		}
		if literal < from+i {
			segments = append(segments, segment{text: value[literal : from+i], offset: literal})
		}
		segments = append(segments, segment{text: value[start:end], offset: start, code: true})
		from, literal = end+1, end+1
	}
	if literal < len(value) {
		segments = append(segments, segment{text: value[literal:], offset: literal})
	}
	return segments, nil
}

// scanBudget bounds the failed searches for a closing brace, as a multiple of the value's length. It keeps scan linear.
const scanBudget = 200

// closingBrace returns the end of the code that begins at start, or -1. If another ${ opens first, it returns that offset and true.
func closingBrace(value string, start int, singleQuotes bool) (end int, nested bool) {
	depth, quote := 1, byte(0)
	for i := start; i < len(value); i++ {
		switch c := value[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '"', c == '\'' && singleQuotes:
			quote = c
		case c == '{':
			depth++
		case c == '}':
			if depth--; depth == 0 {
				return i, false
			}
		case strings.HasPrefix(value[i:], "${") && value[i-1] != '"':
			return i, true
		}
	}
	return -1, false
}

// A source is the CEL code that was built from the segments of a value.
type source struct {
	text     string
	segments []segment
	starts   []int // of each segment in text
}

// join concatenates the segments into one CEL expression, with the + operator.
func join(segments []segment) source {
	if len(segments) == 1 {
		return source{text: segments[0].text, segments: segments, starts: []int{0}}
	}
	var b strings.Builder
	starts := make([]int, len(segments))
	for i, s := range segments {
		if i > 0 {
			b.WriteString(" + ")
		}
		starts[i] = b.Len()
		if s.code {
			starts[i]++
			b.WriteString("(" + s.text + ")")
		} else {
			b.WriteString(strconv.Quote(s.text))
		}
	}
	return source{text: b.String(), segments: segments, starts: starts}
}

// byteAt converts an offset in code points, as CEL reports it, to a byte offset in s.text.
func (s source) byteAt(codePoints int32) int {
	for i := range s.text {
		if codePoints--; codePoints < 0 {
			return i
		}
	}
	return len(s.text)
}

// inValue converts a byte offset in s.text to a byte offset in the scanned value.
func (s source) inValue(position int) int {
	i := len(s.starts) - 1
	for i > 0 && s.starts[i] > position {
		i--
	}
	return s.segments[i].offset + min(max(position-s.starts[i], 0), len(s.segments[i].text))
}
