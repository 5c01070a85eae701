package view

import (
	"io"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// PlanMarkdown writes a plan for a pull request. Text from the cluster stands
// only in code spans and blocks, where it cannot link, mention or format.
func PlanMarkdown(w io.Writer, plan *reconcile.Plan, expand bool) error {
	var b strings.Builder
	b.WriteString("**" + markdownText(totalsText(plan)) + "**" + assumption(plan.KroVersions) + "\n")
	for _, s := range sections(plan, expand) {
		b.WriteString("\n#### " + codeSpan(s.title) + strings.TrimPrefix(s.heading(), s.title) + "\n")
		if len(s.lines) > 0 {
			b.WriteString("\n" + diffBlock(s.lines))
		}
	}
	for i, what := range plan.Unchecked {
		b.WriteString(when(i == 0, "\nNot checked:\n\n") + "- " + codeSpan(what) + "\n")
	}
	return write(w, b.String())
}

// diffBlock moves the markers to the first column, where they are coloured.
func diffBlock(lines []line) string {
	var b strings.Builder
	for i, note := range notes(lines) {
		l := lines[i]
		margin := strings.Repeat(" ", l.indent-objectIndent+len(l.marker))
		b.WriteString(Escape(l.marker+margin+l.text+note.padding+l.note) + "\n")
	}
	fence := fenceFor(b.String(), 3)
	return fence + "diff\n" + b.String() + fence + "\n"
}

func codeSpan(text string) string {
	fence := fenceFor(text, 1)
	space := when(len(fence) > 1, " ")
	return fence + space + Escape(text) + space + fence
}

// fenceFor returns more backticks than the text has in a row.
func fenceFor(text string, least int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

func markdownText(text string) string {
	var b strings.Builder
	for _, r := range Escape(text) {
		b.WriteString(when(strings.ContainsRune("\\`*_[]<>&~|#!@$", r), `\`) + string(r))
	}
	return b.String()
}
