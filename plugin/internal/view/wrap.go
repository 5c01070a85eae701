package view

import (
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
)

// minTextWidth is the narrowest width at which wrapped text stays readable.
const minTextWidth = 28

// A span is text in one colour, before any escaping.
type span struct {
	text  string
	color color.Attribute
}

// wrap returns lead followed by the spans. In a terminal the text is wrapped, and continuation lines begin with indent. Both lead
// and indent must already be escaped and coloured.
//
// Lines break only at spaces, so that a path or a name can be copied. A word that does not fit after indent starts further left.
func (s Style) wrap(lead, indent string, spans ...span) string {
	var b strings.Builder
	width, used, margin := s.columns(), twwidth.Width(lead), twwidth.Width(indent)
	line, run := lead, ""
	for _, part := range spans {
		for rest := Escape(part.text); rest != ""; {
			word := strings.TrimLeft(rest, " ")
			space := rest[:len(rest)-len(word)]
			if end := strings.IndexByte(word, ' '); end >= 0 {
				word = word[:end]
			}
			rest = rest[len(space)+len(word):]
			size := twwidth.Width(word)
			if width > 0 && word != "" && used+len(space)+size > width && (used > margin || size <= width) {
				if ended := strings.TrimRight(line+s.colorize(part.color, run), " "); ended != "" {
					b.WriteString(ended + "\n")
				}
				line, run, space, used = indent, "", "", margin
				if margin+size > width && size <= width {
					line, used = spaces(width-size), width-size
				}
			}
			run, used = run+space+word, used+len(space)+size
		}
		line, run = line+s.colorize(part.color, run), ""
	}
	return b.String() + line + "\n"
}

// paragraph wraps text that starts at the left margin.
func (s Style) paragraph(spans ...span) string { return s.wrap("", spaces(2), spans...) }

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func pad(text string, width int) string { return text + spaces(width-twwidth.Width(text)) }
