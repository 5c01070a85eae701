package load

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// A source is the text of one document. Lines and columns given to its methods
// count from the document's first character.
type source struct {
	file   string
	text   string
	start  cursor
	isJSON bool
}

// at returns a position in the file, without the source line.
func (s *source) at(line, column int) reconcile.Position {
	if line == 1 && column > 0 {
		column += s.start.column - 1
	}
	return reconcile.Position{File: s.file, Line: s.start.line + line - 1, Column: column}
}

// A cursor is a place in a text.
type cursor struct {
	offset, line, column int
}

func startOfText() cursor { return cursor{line: 1, column: 1} }

// advance moves forward to a byte of text.
func (c *cursor) advance(text string, offset int) {
	passed := text[c.offset:offset]
	if i := strings.LastIndexByte(passed, '\n'); i >= 0 {
		c.line += strings.Count(passed, "\n")
		c.column, passed = 1, passed[i+1:]
	}
	c.column += utf8.RuneCountInString(passed)
	c.offset = offset
}

// skip returns the first offset, from the given one, of a byte not in cutset.
func skip(text string, offset int, cutset string) int {
	return len(text) - len(strings.TrimLeft(text[offset:], cutset))
}

// split cuts a file into documents where kubectl does.
func split(f file) ([]*source, *reconcile.Diagnostic) {
	text, problem := decodeText(f)
	if problem != nil {
		return nil, problem
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return splitYAML(f.name, text)
	}
	sources, problem := splitJSON(f.name, text)
	if problem == nil || len(sources) > 1 {
		return sources, problem
	}
	// YAML can begin with a brace too. If it is neither, JSON's complaint is the more exact.
	asYAML, yamlProblem := splitYAML(f.name, text)
	if yamlProblem == nil && (strings.Contains(text, "\n---") || len(sources) == 0 && isYAMLOrTemplate(asYAML[0])) {
		return asYAML, nil
	}
	return nil, problem
}

// decodeText returns UTF-8 in which every line ends with a line feed.
func decodeText(f file) (string, *reconcile.Diagnostic) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), f.data)
	if err != nil {
		return "", mistake(reconcile.Position{File: f.name}, "cannot be decoded: "+err.Error(), "")
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n")
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	for i, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			return "", mistake(positionIn(f.name, text, i), "this is not UTF-8 text",
				"Save the file as UTF-8, or as UTF-16 with a byte order mark.")
		}
	}
	return text, nil
}

func positionIn(name, text string, offset int) reconcile.Position {
	c := startOfText()
	c.advance(text, offset)
	return reconcile.Position{File: name, Line: c.line, Column: c.column}
}

func splitYAML(name, text string) ([]*source, *reconcile.Diagnostic) {
	var sources []*source
	start, offset := startOfText(), 0
	cut := func() {
		if body := text[start.offset:offset]; strings.TrimSpace(body) != "" {
			sources = append(sources, &source{file: name, text: body, start: start})
		}
	}
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, "---"); ok {
			if rest = strings.TrimSpace(rest); rest != "" && rest[0] != '#' {
				return nil, mistake(positionIn(name, text, offset), "only a comment may follow the document separator ---", "")
			}
			cut()
			start.advance(text, offset+len(line))
		}
		offset += len(line)
	}
	cut()
	return sources, nil
}

// splitJSON also returns the documents that precede a mistake.
func splitJSON(name, text string) ([]*source, *reconcile.Diagnostic) {
	var sources []*source
	decoder := json.NewDecoder(strings.NewReader(text))
	start := startOfText()
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return sources, nil
		}
		if err != nil {
			start.advance(text, skip(text, int(decoder.InputOffset()), " \t\n"))
			return sources, jsonMistake(name, text, start.offset)
		}
		end := int(decoder.InputOffset())
		start.advance(text, end-len(raw))
		sources = append(sources, &source{file: name, text: text[start.offset:end], start: start, isJSON: true})
	}
}

// jsonMistake explains the broken value that begins at offset. It parses it
// again, since a Decoder's error offsets leave out the space between values.
func jsonMistake(name, text string, offset int) *reconcile.Diagnostic {
	reason := "malformed value"
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text[offset:]), new(json.RawMessage))); ok {
		offset += max(int(syntax.Offset)-1, 0)
		reason = regexp.MustCompile(`^invalid character '.+?' `).ReplaceAllString(syntax.Error(), "unexpected character ")
	}
	at := positionIn(name, text, offset)
	if strings.Contains(reason, "exceeded max depth") {
		return tooDeep(at)
	}
	return mistake(at, "invalid JSON: "+reason, "")
}
