package load

import (
	"strings"
	"unicode/utf8"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A source is the text of one document. Lines and columns given to its methods
// count from the document's first character.
type source struct {
	file   string
	text   string
	start  cursor
	isJSON bool
	// brokenJSON is the JSON syntax error of a file that looks like JSON. It is reported only if the text is not valid YAML either.
	brokenJSON *api.Diagnostic
}

// at returns a position in the file, without the source line.
func (s *source) at(line, column int) api.Position {
	if line == 1 && column > 0 {
		column += s.start.column - 1
	}
	return api.Position{File: s.file, Line: s.start.line + line - 1, Column: column}
}

// A cursor is a position in a text.
type cursor struct {
	offset, line, column int
}

func startOfText() cursor { return cursor{line: 1, column: 1} }

// advance moves the cursor forward to a byte offset in text.
func (c *cursor) advance(text string, offset int) {
	passed := text[c.offset:offset]
	if i := strings.LastIndexByte(passed, '\n'); i >= 0 {
		c.line += strings.Count(passed, "\n")
		c.column, passed = 1, passed[i+1:]
	}
	c.column += utf8.RuneCountInString(passed)
	c.offset = offset
}

// skip returns the offset of the first byte at or after offset that is not in cutset.
func skip(text string, offset int, cutset string) int {
	return len(text) - len(strings.TrimLeft(text[offset:], cutset))
}

func positionIn(name, text string, offset int) api.Position {
	c := startOfText()
	c.advance(text, offset)
	return api.Position{File: name, Line: c.line, Column: c.column}
}
