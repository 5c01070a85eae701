package view

import (
	"hash/fnv"

	"github.com/fatih/color"
)

// A Style describes the output's colour support and width. The zero value is right for a pipe.
type Style struct {
	Color bool
	// Width returns the current width of the terminal. It is nil if the output is not a terminal.
	Width func() int
}

// columns returns the width of the terminal, or 0 if lines have no limit.
func (s Style) columns() int {
	if s.Width == nil {
		return 0
	}
	return s.Width()
}

const plain = color.Reset

// paint escapes text and colours it.
func (s Style) paint(textColor color.Attribute, text string) string {
	return s.colorize(textColor, Escape(text))
}

// colorize colours text that is already escaped.
func (s Style) colorize(textColor color.Attribute, text string) string {
	if !s.Color || textColor == plain || text == "" {
		return text
	}
	c := color.New(textColor)
	c.EnableColor()
	return c.Sprint(text)
}

// nameColor picks a colour for a name, the same on every run. Red is reserved for errors.
func nameColor(name string) color.Attribute {
	colors := [...]color.Attribute{
		color.FgCyan, color.FgGreen, color.FgMagenta, color.FgYellow, color.FgBlue,
		color.FgHiCyan, color.FgHiGreen, color.FgHiMagenta, color.FgHiBlue,
	}
	h := fnv.New32a()
	_, _ = h.Write([]byte(name))
	return colors[h.Sum32()%uint32(len(colors))]
}
