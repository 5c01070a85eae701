package view

import (
	"bytes"
	"errors"
	"maps"
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

const gap = "   "

type column struct {
	title string
	width int
}

// A table has columns of fixed widths, followed by a column of free text that wraps in a terminal.
type table struct {
	style     Style
	columns   []column
	textTitle string
	gap       string
}

// fitTable makes each column as wide as its longest cell. In a terminal, it ignores cells wider than widest, and narrows the gaps if
// the text would have too little room. The last title belongs to the text column.
func fitTable(style Style, titles []string, rows [][]span, widest int) table {
	t := table{style: style, textTitle: titles[len(titles)-1], gap: gap}
	for i, title := range titles[:len(titles)-1] {
		c := column{title, len(title)}
		for _, row := range rows {
			if width := twwidth.Width(Escape(row[i].text)); width <= widest || style.columns() == 0 {
				c.width = max(c.width, width)
			}
		}
		t.columns = append(t.columns, c)
	}
	text := len(t.textTitle)
	for _, row := range rows {
		text = max(text, min(len(row[len(t.columns)].text), minTextWidth))
	}
	if style.columns() > 0 && t.textColumn()+text > style.columns() {
		t.gap = spaces(2)
	}
	if style.columns() > 0 && t.textColumn()+len(t.textTitle) > style.columns() {
		t.gap = spaces(1)
	}
	return t
}

// textColumn returns the screen column at which the free text begins.
func (t table) textColumn() (at int) {
	for _, c := range t.columns {
		at += c.width + len(t.gap)
	}
	return at
}

func (t table) header() (titles []span) {
	for _, c := range t.columns {
		titles = append(titles, span{c.title, color.Bold})
	}
	return append(titles, span{t.textTitle, color.Bold})
}

// A tableLine is one line of a row on the screen.
type tableLine struct {
	// cells are escaped and coloured. Each width includes the gap after its cell.
	cells  []string
	widths tw.Mapper[int, int]
	// text follows the cells on the last line of a row.
	text span
}

func (l *tableLine) add(cell string, width int) {
	l.widths[len(l.cells)] = width
	l.cells = append(l.cells, cell)
}

// split divides a row, which has a cell for each column and then the text, into lines. tablewriter silently cuts a cell that is
// wider than its column, so such a cell gets a wider column on its line. In a pipe, the row stays on one line. In a terminal, the
// row continues on the next line, under the next header, and a cell that would cross the right edge starts further left.
func (t table) split(row []span) (lines []tableLine) {
	used := 0
	startLine := func(indent int) {
		lines, used = append(lines, tableLine{widths: tw.Mapper[int, int]{}}), max(indent, 0)
		if indent > 0 {
			lines[len(lines)-1].add("", indent)
		}
	}
	startLine(0)
	screen, nextColumn := t.style.columns(), 0
	for i, c := range t.columns {
		text := Escape(row[i].text)
		size := twwidth.Width(text)
		if screen > 0 && i > 0 && used+size > screen {
			startLine(screen - size)
		}
		nextColumn += c.width + len(t.gap)
		width := nextColumn - used
		overflows := size >= width-len(t.gap)/2
		if overflows {
			width = size + 2
		}
		lines[len(lines)-1].add(t.style.colorize(row[i].color, text), width)
		used += width
		if overflows && screen > 0 {
			startLine(nextColumn)
		}
	}
	lines[len(lines)-1].text = row[len(t.columns)]
	return lines
}

// finish adds the free text to a line that tablewriter has drawn. If there is no text, it trims the padding and drops a blank line.
func (t table) finish(drawn string, text span) string {
	if text.text != "" {
		return t.style.wrap(strings.TrimSuffix(drawn, "\n"), spaces(t.textColumn()), text)
	}
	drawn = strings.TrimRight(drawn, " \n")
	return when(drawn != "", drawn+"\n")
}

// render draws rows that are all known in advance.
func (t table) render(rows [][]span) (string, error) { return newTableStream(t).next(rows...) }

// A tableStream draws the rows of a table one at a time, as they arrive.
type tableStream struct {
	table
	writer *tablewriter.Table
	// widths are the column widths that writer was last started with.
	widths tw.Mapper[int, int]
	// drawn receives what writer draws, because tablewriter would ignore a failed write to the real output.
	drawn bytes.Buffer
}

// newTableStream sets up a tablewriter that draws no borders and leaves the content of cells as it is.
func newTableStream(t table) *tableStream {
	s := &tableStream{table: t}
	borderless := tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone}}
	s.writer = tablewriter.NewTable(&s.drawn,
		tablewriter.WithStreaming(tw.StreamConfig{Enable: true}),
		tablewriter.WithRenderer(renderer.NewBlueprint(borderless)),
		tablewriter.WithPadding(tw.PaddingNone),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithBehavior(tw.Behavior{TrimSpace: tw.Off, TrimTab: tw.Off, TrimLine: tw.Off}),
	)
	return s
}

// next returns the text of the given rows.
func (s *tableStream) next(rows ...[]span) (_ string, err error) {
	var text strings.Builder
	for _, row := range rows {
		for _, line := range s.split(row) {
			// The widths of a stream are fixed when it starts, so it is restarted for a line that needs others.
			if !maps.Equal(line.widths, s.widths) {
				s.widths = line.widths
				tablewriter.WithColumnWidths(s.widths)(s.writer)
				err = errors.Join(err, s.writer.Close(), s.writer.Start())
			}
			s.drawn.Reset()
			err = errors.Join(err, s.writer.Append(line.cells))
			text.WriteString(s.finish(s.drawn.String(), line.text))
		}
	}
	return text.String(), err
}
