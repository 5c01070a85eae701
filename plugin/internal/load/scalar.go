package load

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A scalarLocator maps an offset in a scalar's value to a position in the source. It resumes from the previous lookup if it can.
type scalarLocator struct {
	lines []string
	runes map[int][]rune
	// These fields record the previous lookup: the scanner at has consumed the value of last up to offset.
	last   *yaml.Node
	offset int
	at     scanner
}

func (p *scalarLocator) line(number int) []rune {
	if p.runes[number] == nil {
		p.runes[number] = []rune(p.lines[number-1])
	}
	return p.runes[number]
}

// locate returns the line and column of a byte of a scalar's value. Folding and indentation only add and remove white space, so the
// nth visible character of the value is the nth visible character, or escape sequence, of the source.
func (p *scalarLocator) locate(n *yaml.Node, offset int) (line, column int) {
	if n.Value == "" || n.Line > len(p.lines) {
		return n.Line, n.Column
	}
	offset = min(offset, len(n.Value))
	if p.last != n || offset < p.offset || p.offset < len(n.Value) && !utf8.RuneStart(n.Value[p.offset]) {
		p.last, p.offset, p.at = n, 0, scanner{source: p, line: n.Line, rest: p.line(n.Line), column: 1, style: n.Style}
		p.at.take(n.Column - 1)
		p.at.enter()
	}
	for _, r := range n.Value[p.offset:offset] {
		if !unicode.IsSpace(r) {
			p.at.skipSpace()
			_, width := p.at.peek()
			p.at.take(width)
		}
	}
	p.offset = offset
	s := p.at
	if next, size := utf8.DecodeRuneInString(n.Value[offset:]); size > 0 && !unicode.IsSpace(next) {
		s.skipSpace()
	}
	return s.line, s.column
}

// A scanner moves through the source of one scalar.
type scanner struct {
	source       *scalarLocator
	line, column int
	rest         []rune // of the current line
	style        yaml.Style
}

func (s *scanner) take(n int) {
	n = min(n, len(s.rest))
	s.rest, s.column = s.rest[n:], s.column+n
}

func (s *scanner) nextLine() bool {
	if s.line >= len(s.source.lines) {
		return false
	}
	s.line, s.column, s.rest = s.line+1, 1, s.source.line(s.line+1)
	return true
}

// enter skips the anchor, the tag and the opening quote or block header.
func (s *scanner) enter() {
	for len(s.rest) > 0 && strings.ContainsRune("&!#", s.rest[0]) {
		comment := s.rest[0] == '#'
		for len(s.rest) > 0 && (comment || !unicode.IsSpace(s.rest[0])) {
			s.take(1)
		}
		s.skipSpace()
	}
	switch {
	case s.style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		s.nextLine()
	case s.style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		s.take(1)
	}
}

func (s *scanner) skipSpace() {
	for len(s.rest) > 0 || s.nextLine() {
		space, width := s.peek()
		if !space {
			return
		}
		s.take(width)
	}
}

// peek reports whether the next character of the value is white space, and how many source characters encode it.
func (s *scanner) peek() (space bool, width int) {
	switch {
	case len(s.rest) == 0:
		return true, 0
	case s.rest[0] == '\'' && s.style&yaml.SingleQuotedStyle != 0:
		return false, 2
	case s.rest[0] == '\\' && s.style&yaml.DoubleQuotedStyle != 0:
		return peekEscape(s.rest)
	}
	return unicode.IsSpace(s.rest[0]), 1
}

func peekEscape(text []rune) (space bool, width int) {
	if len(text) == 1 {
		return true, 1 // an escaped line break
	}
	switch text[1] {
	case 'x':
		width = 4
	case 'u':
		width = 6
	case 'U':
		width = 10
	default:
		return strings.ContainsRune("tnvfr \tN_LP", text[1]), 2
	}
	code, _ := strconv.ParseInt(string(text[2:min(width, len(text))]), 16, 32)
	if utf16.IsSurrogate(rune(code)) {
		return false, 2 * width
	}
	return unicode.IsSpace(rune(code)), width
}
