package main

import (
	"bytes"
	"context"
	"fmt"
	"html"
	"io"
	"os"
	"strings"
	"sync"
)

const (
	picturePath = "docs/demo.svg"
	// The size of the pictured terminal, and of one of its characters in pixels.
	pictureColumns         = 110
	cellWidth, cellHeight  = 7.8, 17
	pictureMargin          = 14
	foreground, background = "#d4d4d4", "#1b1d22"
)

// palette maps the SGR codes that the plugin uses to SVG attributes.
var palette = map[string]string{
	"1": `font-weight="bold"`, "2": `fill="#868b94"`,
	"31": `fill="#f47067"`, "32": `fill="#6bc46d"`, "33": `fill="#daaa3f"`,
	"34": `fill="#6cb6ff"`, "35": `fill="#dcbdfb"`, "36": `fill="#56d4dd"`,
	"90": `fill="#868b94"`, "91": `fill="#ff938a"`, "92": `fill="#8ddb8c"`, "93": `fill="#eac55f"`,
	"94": `fill="#96d0ff"`, "95": `fill="#eedcff"`, "96": `fill="#b3f0ff"`,
}

// picture records the demo's reconcile as it looks in a terminal.
func picture(ctx context.Context, s *sandbox) error {
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	recorder, screen := *s, &screen{}
	recorder.out, recorder.recording = screen, true
	if err := recorder.showReconcile(ctx); err != nil {
		return err
	}
	shown, _, _ := strings.Cut(screen.text.String(), "\n# "+closingCaption)
	var svg bytes.Buffer
	drawTerminal(&svg, strings.TrimSpace(shown))
	fmt.Fprintln(s.out, "Writing", picturePath)
	return os.WriteFile(picturePath, svg.Bytes(), 0o644)
}

// A screen collects what the demo and the plugin print side by side.
type screen struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

// A span is a run of text in one style.
type span struct {
	row, column int
	style, text string
}

// layOut follows colour codes, and wraps a long line under its last column.
func layOut(text string) (spans []span, rows int) {
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		column, style := 0, ""
		if strings.HasPrefix(line, "#") {
			style = palette["2"]
		}
		indent := min(strings.LastIndex(colourCode.ReplaceAllString(line, ""), "   ")+3, pictureColumns/2)
		codes := colourCode.FindAllString(line, -1)
		for i, piece := range colourCode.Split(line, -1) {
			for word := range strings.SplitAfterSeq(piece, " ") {
				if column+len(word) > pictureColumns {
					rows, column = rows+1, indent
				}
				if last := len(spans) - 1; last >= 0 && spans[last].row == rows && spans[last].style == style {
					spans[last].text += word
				} else if word != "" {
					spans = append(spans, span{rows, column, style, word})
				}
				column += len([]rune(word))
			}
			if i < len(codes) {
				style = palette[strings.Trim(codes[i], "\x1b[m")]
			}
		}
		rows++
	}
	return spans, rows
}

func drawTerminal(w io.Writer, text string) {
	spans, rows := layOut(text)
	fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %d" font-family="ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace" font-size="13" fill="%s">`+"\n",
		pictureColumns*cellWidth+2*pictureMargin, rows*cellHeight+2*pictureMargin, foreground)
	fmt.Fprintf(w, `<rect width="100%%" height="100%%" rx="6" fill="%s"/>`+"\n", background)
	for _, s := range spans {
		if strings.TrimSpace(s.text) != "" {
			fmt.Fprintf(w, `<text x="%.1f" y="%d" xml:space="preserve" %s>%s</text>`+"\n",
				pictureMargin+float64(s.column)*cellWidth, pictureMargin+(s.row+1)*cellHeight-4, s.style, html.EscapeString(s.text))
		}
	}
	fmt.Fprintln(w, "</svg>")
}
