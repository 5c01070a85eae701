package view

import (
	"io"
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// excerptLength is how many characters of a source line are quoted.
const excerptLength = 110

// Diagnostics writes each finding with its source line, a caret and its hint.
func Diagnostics(w io.Writer, style Style, diagnostics ...api.Diagnostic) error {
	var b strings.Builder
	var source sourceLine
	for _, d := range diagnostics {
		textColor := color.FgRed
		if d.Severity == api.SeverityWarning {
			textColor = color.FgYellow
		}
		b.WriteString(style.paint(textColor, d.String()) + "\n")
		if strings.TrimSpace(d.Source) != "" {
			if source.text != d.Source {
				source = newSourceLine(d.Source)
			}
			line, caret := source.excerpt(d.Column)
			b.WriteString("    " + line + "\n")
			if d.Column > 0 {
				b.WriteString("    " + spaces(caret) + style.paint(textColor, "^") + "\n")
			}
		}
		for line := range strings.Lines(d.Hint) {
			b.WriteString("    " + style.paint(color.FgCyan, strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	return write(w, b.String())
}

// A sourceLine is a line of input, decoded once for all the findings on it.
type sourceLine struct {
	text   string
	indent int
	rest   []rune
}

func newSourceLine(text string) sourceLine {
	rest := strings.TrimLeft(text, " ")
	return sourceLine{text, len(text) - len(rest), []rune(rest)}
}

// excerpt returns the escaped source around a column, and the screen offset at which to draw the caret.
func (s sourceLine) excerpt(column int) (line string, caret int) {
	clipped, focus := clip(s.rest, min(max(column-1-s.indent, 0), len(s.rest)), excerptLength)
	return Escape(clipped), twwidth.Width(Escape(string([]rune(clipped)[:focus])))
}

// orEmpty makes a list encode as [] and never as null.
func orEmpty[T any](list []T) []T {
	return append(make([]T, 0, len(list)), list...)
}

// Note writes a remark in a faint colour.
func Note(w io.Writer, style Style, text string) error {
	return write(w, style.paragraph(span{text, color.Faint}))
}

// Failure writes an error message in red.
func Failure(w io.Writer, style Style, text string) error {
	return write(w, style.paragraph(span{text, color.FgRed}))
}
