package view

import (
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
)

const gap = "   "

type column struct {
	title string
	width int
}

// A table has columns of fixed widths, and then free text.
type table struct {
	style     Style
	columns   []column
	textTitle string
	gap       string
}

// fitTable gives each column the width of its longest cell, up to a limit. The last title is that of the text.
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
		text = max(text, min(len(row[len(t.columns)].text), narrowestText))
	}
	if style.columns() > 0 && t.textColumn()+text > style.columns() {
		t.gap = spaces(2)
	}
	if style.columns() > 0 && t.textColumn()+len(t.textTitle) > style.columns() {
		t.gap = spaces(1)
	}
	return t
}

// textColumn is where the text begins.
func (t table) textColumn() (at int) {
	for _, c := range t.columns {
		at += c.width + len(t.gap)
	}
	return at
}

func (t table) header() string {
	var titles []span
	for _, c := range t.columns {
		titles = append(titles, span{c.title, color.Bold})
	}
	return t.row(append(titles, span{t.textTitle, color.Bold})...)
}

// row takes a cell for each column, and then the text. In a terminal, a cell that is too long ends
// its line, and the row goes on under the next header. Elsewhere a row is always one line.
func (t table) row(cells ...span) string {
	var done, line string
	at, text := 0, cells[len(t.columns)]
	for i, c := range t.columns {
		painted := t.style.paint(cells[i].tone, cells[i].text)
		if over := at + twwidth.Width(painted) - t.style.columns(); t.style.columns() > 0 && over > 0 && i > 0 {
			done, line = done+trimmedLine(line), spaces(at-over)
		}
		line, at = line+painted, at+c.width+len(t.gap)
		switch used := twwidth.Width(line); {
		case used < at-len(t.gap)/2:
			line += spaces(at - used)
		case t.style.columns() > 0:
			done, line = done+trimmedLine(line), spaces(at)
		default:
			line += spaces(2)
		}
	}
	if text.text == "" {
		return done + trimmedLine(line)
	}
	return done + t.style.flow(line, spaces(at), text)
}

// trimmedLine is empty for a blank line.
func trimmedLine(line string) string {
	line = strings.TrimRight(line, " ")
	return when(line != "", line+"\n")
}
