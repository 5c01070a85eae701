package view

import (
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// TestReport writes a line for each case, what failed in it, and the totals.
func TestReport(w io.Writer, style Style, report *api.TestReport) error {
	var b strings.Builder
	for i, c := range report.Cases {
		verdict := span{"ok    ", color.FgGreen}
		if !c.Passed {
			verdict = span{"FAIL  ", color.FgRed}
		}
		name := c.Test + ": " + c.Name + when(c.Step > 0, fmt.Sprint(", step ", c.Step))
		b.WriteString(style.wrap(style.paint(verdict.color, verdict.text), spaces(len(verdict.text)+2), span{name, plain}))
		b.WriteString(failureLines(style, c, spaces(len(verdict.text))) + when(!c.Passed || i == len(report.Cases)-1, "\n"))
	}
	if err := write(w, b.String()); err != nil {
		return err
	}
	return TestTotals(w, style, report)
}

func failureLines(style Style, c api.CaseResult, margin string) string {
	var b strings.Builder
	for _, f := range c.Failures {
		b.WriteString(style.wrap(margin, margin+spaces(4), span{join(": ", f.String(), f.Path), color.Bold}, span{when(f.Message != "", ": "+f.Message), plain}))
		for _, l := range differenceLines(f) {
			b.WriteString(margin + spaces(2) + style.colorize(l.color, l.text) + "\n")
		}
	}
	for _, why := range c.Why {
		b.WriteString(style.wrap(margin, margin+spaces(4), span{why, color.FgYellow}))
	}
	return b.String()
}

// differenceLines returns escaped lines that compare expected with got. Two scalars get a line each, and larger values a YAML diff.
func differenceLines(f api.TestFailure) []span {
	expected, got := valueYAML(f.Expected), valueYAML(f.Got)
	switch {
	case expected == got:
		return nil
	case strings.Count(expected, "\n") <= 1 && strings.Count(got, "\n") <= 1:
		return []span{{"- expected: " + valueText(f.Expected), color.FgRed}, {"+ got:      " + valueText(f.Got), color.FgGreen}}
	}
	var lines []span
	for text := range strings.Lines(udiff.Unified("expected", "got", expected, got)) {
		lines = append(lines, span{strings.TrimSuffix(text, "\n"), diffLineColor(text)})
	}
	return lines
}

// TestTotals writes the snapshots that were updated or are obsolete, the coverage and the closing line.
func TestTotals(w io.Writer, style Style, report *api.TestReport) error {
	var b strings.Builder
	for _, g := range report.Coverage {
		b.WriteString(style.paragraph(span{fmt.Sprintf("%s: %d of %s rendered, %d of %s seen",
			g.Graph, g.Rendered, count(g.Nodes, "node"), g.Seen, count(g.Outcomes, "outcome")), color.Bold}))
		for _, gap := range g.Gaps {
			b.WriteString(style.wrap(spaces(2), spaces(6), span{join(": ", gap.String(), gap.Node, join(" ", gap.Test, "never", gap.Never)), color.FgYellow}))
		}
	}
	b.WriteString(when(len(report.Coverage) > 0, "\n"))
	for _, path := range report.Updated {
		b.WriteString(style.paragraph(span{"Wrote " + path, plain}))
	}
	for _, path := range report.Obsolete {
		b.WriteString(style.paragraph(span{"No test case uses the snapshot " + path + " any more: delete the file.", color.FgYellow}))
	}
	if len(report.Cases) == 0 {
		return write(w, b.String())
	}
	totals := fmt.Sprintf("%s: %d passed", count(len(report.Cases), "case"), report.Passed) + when(report.Failed > 0, fmt.Sprintf(", %d failed", report.Failed)) + "."
	notRun := when(len(report.Mistakes) > 0, " Tests with mistakes were not run.")
	return write(w, b.String()+style.paragraph(span{totals + notRun, color.Bold}, span{assumedVersionText([]string{report.KroVersion}), plain}))
}
