package view

import (
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func streamed(t *testing.T, layout table, rows ...[]span) string {
	t.Helper()
	text, err := newTableStream(layout).next(rows...)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// checkTable draws rows under two columns of width 4, both as a stream and as a plain table.
func checkTable(t *testing.T, style Style, want string, rows ...[]span) {
	t.Helper()
	layout := table{style, []column{{"A", 4}, {"B", 4}}, "TEXT", gap}
	if got := streamed(t, layout, rows...); got != want {
		t.Errorf("stream: got %q, want %q", got, want)
	}
	if got, err := layout.render(rows); err != nil || got != want {
		t.Errorf("plain table: got %q, %v, want %q", got, err, want)
	}
}

func cells(a, b, text string) []span { return []span{{text: a}, {text: b}, {text: text}} }

// Each case is something that tablewriter would otherwise cut, pad, trim or reformat.
func TestTableKeepsItsCells(t *testing.T) {
	narrow, usual := Style{Width: terminal(20)}, cells("a", "b", "c")
	for name, c := range map[string]struct {
		style Style
		row   []span
		want  string
	}{
		"a cell that uses part of the gap": {narrow, cells("12345", "b", "c"), "12345  b      c\n"},
		"a long cell in a pipe":            {Style{}, cells("12345678", "b", "c"), "12345678  b   c\n"},
		"a long cell in a terminal":        {narrow, cells("12345678", "b", "c"), "12345678\n       b      c\n"},
		"a cell at the right edge":         {narrow, cells("a", "123456789012345", ""), "a\n     123456789012345\n"},
		"a cell wider than the terminal":   {narrow, cells("a", strings.Repeat("界", 15), ""), "a\n" + strings.Repeat("界", 15) + "\n"},
		"no padding after the last cell":   {Style{}, cells("a", "b", ""), "a      b\n"},
		"text without cells":               {Style{}, cells("", "", "c"), "              c\n"},
		"spaces and letter case":           {Style{}, cells(" aB", "a  b", "c"), " aB    a  b   c\n"},
		"a newline":                        {Style{}, cells("a\nb", "b", "c"), `a\nb   b      c` + "\n"},
		"colour":                           {Style{Color: true}, []span{{"a", color.FgRed}, {text: "b"}, {}}, "\x1b[31ma\x1b[0m      b\n"},
	} {
		t.Run(name, func(t *testing.T) {
			const around = "a      b      c\n"
			checkTable(t, c.style, around+c.want+around, usual, c.row, usual)
		})
	}
}

// tablewriter takes the width of a tab from the environment and from files in the working directory.
func TestTableIgnoresTabWidth(t *testing.T) {
	defer twwidth.SetTabWidth(twwidth.TabWidth())
	for _, width := range []int{2, 8} {
		twwidth.SetTabWidth(width)
		checkTable(t, Style{}, `a\tb   \t     c`+"\n", cells("a\tb", "\t", "c"))
	}
}

// In an East Asian locale, tablewriter counts characters of ambiguous width as two columns.
func TestTableCutsNothingInAnEastAsianLocale(t *testing.T) {
	defer twwidth.SetEastAsian(twwidth.IsEastAsian())
	twwidth.SetEastAsian(false)
	checkTable(t, Style{}, "…………   b      c\n", cells("…………", "b", "c"))
	twwidth.SetEastAsian(true)
	checkTable(t, Style{}, "…………  b   c\n", cells("…………", "b", "c"))
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

// tablewriter ignores the errors of its writer.
func TestTablesReportAFailedWrite(t *testing.T) {
	events := NewEventTable(closedPipe{}, Style{})
	for name, err := range map[string]error{
		"an event":      events.Print(sampleEvents()[0]),
		"the last rows": events.Close(),
		"status":        StatusText(closedPipe{}, Style{}, sampleOverview(), noon),
		"history":       History(closedPipe{}, Style{}, &api.RevisionList{Revisions: []api.Revision{{Number: 1}}}, noon),
	} {
		if !errors.Is(err, syscall.EPIPE) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func BenchmarkEventRow(b *testing.B) {
	for name, style := range map[string]Style{"pipe": {}, "terminal": {true, terminal(80)}} {
		b.Run(name, func(b *testing.B) {
			table, events := NewEventTable(io.Discard, style), sampleEvents()
			for i := 0; b.Loop(); i++ {
				table.write(events[i%len(events)])
			}
		})
	}
}
