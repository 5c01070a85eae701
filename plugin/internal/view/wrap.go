package view

import (
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
)

// minTextWidth is the least room in which wrapped text stays readable.
const minTextWidth = 28

// A span is text in one colour, before any escaping.
type span struct {
	text  string
	color color.Attribute
}

// wrap returns a lead and the spans that follow it, as one line or, in a terminal, as many as they
// need. Further lines begin with hang. Lead and hang are painted already.
//
// It breaks at spaces only, so that a path or a name can be copied. A word that is too long for
// the room after hang starts further left.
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

// paragraph is [Style.wrap] for text that stands alone.
func (s Style) paragraph(spans ...span) string { return s.wrap("", spaces(2), spans...) }

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func pad(text string, width int) string { return text + spaces(width-twwidth.Width(text)) }
