package view

import (
	"io"
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// excerptLength is how many characters of a source line are quoted.
const excerptLength = 110

// Diagnostics writes each finding with its source line, a caret and its hint.
func Diagnostics(w io.Writer, style Style, diagnostics ...reconcile.Diagnostic) error {
	var b strings.Builder
	for _, d := range diagnostics {
		tone := color.FgRed
		if d.Severity == reconcile.SeverityWarning {
			tone = color.FgYellow
		}
		b.WriteString(style.paint(tone, d.String()) + "\n")
		if strings.TrimSpace(d.Source) != "" {
			line, caret := excerpt(d.Position)
			b.WriteString("    " + line + "\n")
			if d.Column > 0 {
				b.WriteString("    " + strings.Repeat(" ", caret) + style.paint(tone, "^") + "\n")
			}
		}
		for line := range strings.Lines(d.Hint) {
			b.WriteString("    " + style.paint(color.FgCyan, strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	return write(w, b.String())
}

// excerpt returns the escaped source around the column, and the column's place
// in it on the screen.
func excerpt(at reconcile.Position) (line string, caret int) {
	source := []rune(strings.TrimLeft(at.Source, " "))
	indent := len(at.Source) - len(strings.TrimLeft(at.Source, " "))
	clipped, focus := clip(source, min(max(at.Column-1-indent, 0), len(source)), excerptLength)
	return Escape(clipped), twwidth.Width(Escape(string([]rune(clipped)[:focus])))
}

// A Validation is the result of validate.
type Validation struct {
	Valid       bool                   `json:"valid"`
	Errors      int                    `json:"errors"`
	Warnings    int                    `json:"warnings"`
	Diagnostics []reconcile.Diagnostic `json:"diagnostics"`
	// KroVersions names the releases of kro that the input was checked for.
	KroVersions []string `json:"kroVersions,omitempty"`
}

// NewValidation counts the findings.
func NewValidation(diagnostics []reconcile.Diagnostic, kroVersions ...string) Validation {
	v := Validation{Diagnostics: orEmpty(diagnostics), KroVersions: kroVersions}
	for _, d := range diagnostics {
		if d.Severity == reconcile.SeverityWarning {
			v.Warnings++
		} else {
			v.Errors++
		}
	}
	v.Valid = v.Errors == 0
	return v
}

// ValidationText writes the findings and the verdict.
func ValidationText(w io.Writer, style Style, v Validation) error {
	if err := Diagnostics(w, style, v.Diagnostics...); err != nil {
		return err
	}
	verdict := "The input is valid" + when(v.Warnings > 0, ", with "+count(v.Warnings, "warning"))
	if !v.Valid {
		verdict = "Found " + count(v.Errors, "mistake") + when(v.Warnings > 0, " and "+count(v.Warnings, "warning"))
	}
	checked := when(len(v.KroVersions) > 0, " Checked for kro "+strings.Join(v.KroVersions, " and ")+".")
	return write(w, when(len(v.Diagnostics) > 0, "\n")+style.paint(color.Bold, verdict+".")+checked+"\n")
}

// orEmpty makes a list encode as [] and never as null.
func orEmpty[T any](list []T) []T {
	return append(make([]T, 0, len(list)), list...)
}

// Note writes a remark.
func Note(w io.Writer, style Style, text string) error {
	return write(w, style.paragraph(span{text, color.Faint}))
}

// Failure writes what has gone wrong.
func Failure(w io.Writer, style Style, text string) error {
	return write(w, style.paragraph(span{text, color.FgRed}))
}
