package view

import (
	"bytes"
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

const (
	gap = "   "
	// narrowestText is the least room in which wrapped text stays readable.
	narrowestText = 32
	// hangingIndent puts text that gets lines of its own under the second column.
	hangingIndent = 11
)

// A column grows to fit its cells, up to widest and while the terminal has room
// to spare. A longer cell pushes the rest of its own row to the right.
type column struct {
	title         string
	width, widest int
}

type cell struct {
	text string
	tone color.Attribute
}

// A table lays out rows as they come: some columns, and then free text.
type table struct {
	style     Style
	columns   []column
	textTitle string
	started   bool

	// A stream's widths are fixed and it cuts what does not fit, so a row that
	// needs other widths gets a new stream.
	stream *tablewriter.Table
	widths []int
	output bytes.Buffer
}

func newTable(style Style, columns []column, textTitle string) *table {
	return &table{style: style, columns: columns, textTitle: textTitle}
}

// row returns one line or, in a terminal, as many as the text needs. The header
// precedes the first row.
func (t *table) row(cells []cell, text string) (string, error) {
	row, err := t.layOut(cells, cell{text: text})
	if err != nil || t.started {
		return row, err
	}
	t.started = true
	titles := make([]cell, len(t.columns))
	for i, c := range t.columns {
		titles[i] = cell{c.title, color.Bold}
	}
	header, err := t.layOut(titles, cell{t.textTitle, color.Bold})
	return header + row, err
}

func (t *table) layOut(cells []cell, text cell) (string, error) {
	painted, widths, indent := make([]string, len(cells)), make([]int, len(cells)), 0
	for i, c := range cells {
		painted[i] = t.style.paint(c.tone, c.text)
		width, column := twwidth.Width(painted[i]), &t.columns[i]
		if width > column.width && width <= column.widest && t.canGrow(width-column.width) {
			column.width = width
		}
		widths[i] = max(column.width, width) + len(gap)
		indent += widths[i]
	}
	if !slices.Equal(widths, t.widths) {
		if err := t.restart(widths); err != nil {
			return "", err
		}
	}
	t.output.Reset()
	if err := t.stream.Append(painted); err != nil {
		return "", err
	}
	return t.finish(strings.TrimSuffix(t.output.String(), "\n"), indent, text), nil
}

func (t *table) canGrow(by int) bool {
	room := t.style.columns()
	for _, c := range t.columns {
		room -= c.width + len(gap)
	}
	return t.style.columns() == 0 || room-by >= narrowestText
}

func (t *table) restart(widths []int) error {
	perColumn := tw.NewMapper[int, int]()
	for i, width := range widths {
		perColumn.Set(i, width)
	}
	t.widths = widths
	t.stream = tablewriter.NewTable(&t.output,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Symbols:  tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithStreaming(tw.StreamConfig{Enable: true}),
		tablewriter.WithPadding(tw.Padding{Right: gap, Overwrite: true}),
		tablewriter.WithRowAlignment(tw.AlignLeft),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithColumnWidths(perColumn),
	)
	return t.stream.Start()
}

// finish adds the free text to the columns, which are indent wide.
func (t *table) finish(columns string, indent int, text cell) string {
	width, escaped := t.style.columns(), Escape(text.text)
	var lines []string
	switch {
	case text.text == "":
		return strings.TrimRight(columns, " ") + "\n"
	case width < hangingIndent+narrowestText || indent+twwidth.Width(escaped) <= width:
		lines = []string{escaped}
	case width-indent >= narrowestText:
		lines = wrap(escaped, width-indent)
	default:
		columns, indent = strings.TrimRight(columns, " "), hangingIndent
		lines = append([]string{""}, wrap(escaped, width-indent)...)
	}
	for i, line := range lines {
		lines[i] = t.style.tint(text.tone, line)
	}
	return columns + strings.Join(lines, "\n"+strings.Repeat(" ", indent)) + "\n"
}

// wrap breaks text at spaces. A word that is too long stays whole, so that a
// path or a name can be copied.
func wrap(text string, width int) []string {
	var lines []string
	for i, word := range strings.Split(text, " ") {
		if last := len(lines) - 1; i > 0 && twwidth.Width(lines[last])+1+twwidth.Width(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
