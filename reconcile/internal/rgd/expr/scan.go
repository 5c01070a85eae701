package expr

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/cel-go/common/ast"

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
			return nil, &Issue{Offset: from + i, Message: `this "${" is never closed`, Hint: `for a literal "${", write ${"${"}`}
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

// offsetOf returns the offset of a node's name in the value. CEL itself locates a selection at its dot, and a call at its "(".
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

// runeAt returns the character at a byte offset in the value, or 0.
func (s source) runeAt(offset int) rune {
	for _, part := range s.segments {
		if at := offset - part.offset; at >= 0 && at < len(part.text) {
			r, _ := utf8.DecodeRuneInString(part.text[at:])
			return r
		}
	}
	return 0
}

// An interpolation is one ${...} of a value, and the ids of its AST nodes.
type interpolation struct {
	code  Mention
	nodes []int64
}

// HasSeveralParts reports whether the value holds more than one ${...}.
func (x *Expression) HasSeveralParts() bool { return len(x.interpolations) > 1 }

// interpolationsOf groups the nodes of an AST by the ${...} that they were parsed from.
func interpolationsOf(src source, tree *ast.AST) (interpolations []interpolation) {
	if len(src.segments) == 1 {
		return nil
	}
	var starts []int32 // in code points, as CEL counts
	from, at := 0, int32(0)
	for i, s := range src.segments {
		if s.code {
			at, from = at+int32(utf8.RuneCountInString(src.text[from:src.starts[i]])), src.starts[i]
			interpolations, starts = append(interpolations, interpolation{code: Mention{s.text, s.offset}}), append(starts, at)
		}
	}
	for id, span := range tree.SourceInfo().OffsetRanges() {
		after, _ := slices.BinarySearch(starts, span.Start+1)
		if i := after - 1; i >= 0 && int(span.Start-starts[i]) < utf8.RuneCountInString(interpolations[i].code.Name) {
			interpolations[i].nodes = append(interpolations[i].nodes, id)
		}
	}
	return interpolations
}
