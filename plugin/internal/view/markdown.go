package view

import "strings"

func codeSpan(text string) string {
	fence := fenceFor(text, 1)
	space := when(len(fence) > 1, " ")
	return fence + space + Escape(text) + space + fence
}

// fenceFor returns a fence of at least the given length that is longer than any run of backticks in text.
func fenceFor(text string, least int) string {
	run := 0
	for _, r := range text {
		run++
		if r != '`' {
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
