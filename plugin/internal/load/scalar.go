package load

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
)

// placeInScalar returns the line and column of a byte of a scalar's value.
// Folding and indentation add and remove only white space, so the nth visible
// character of the value is the nth that the source spells.
func placeInScalar(lines []string, n *yaml.Node, offset int) (line, column int) {
	if n.Value == "" || n.Line > len(lines) {
		return n.Line, n.Column
	}
	offset = min(offset, len(n.Value))
	s := scanner{lines: lines, line: n.Line, rest: []rune(lines[n.Line-1]), column: 1, style: n.Style}
	s.take(n.Column - 1)
	s.enter()
	for _, r := range n.Value[:offset] {
		if !unicode.IsSpace(r) {
			s.skipSpace()
			_, width := s.peek()
			s.take(width)
		}
	}
	if rest := n.Value[offset:]; rest != "" && strings.IndexFunc(rest, unicode.IsSpace) != 0 {
		s.skipSpace()
	}
	return s.line, s.column
}

// A scanner moves through the source of one scalar.
type scanner struct {
	lines        []string
	line, column int
	rest         []rune // of the current line
	style        yaml.Style
}

func (s *scanner) take(n int) {
	n = min(n, len(s.rest))
	s.rest, s.column = s.rest[n:], s.column+n
}

func (s *scanner) nextLine() bool {
	if s.line >= len(s.lines) {
		return false
	}
	s.line, s.column, s.rest = s.line+1, 1, []rune(s.lines[s.line])
	return true
}

// enter passes the anchor, the tag and the opening quote or block header.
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

// peek tells whether the next character of the value is white space, and how
// many characters of the source spell it.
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
