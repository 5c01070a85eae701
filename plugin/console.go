package plugin

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// progressInterval is also how long a run goes before it shows progress at all.
const progressInterval = 250 * time.Millisecond

// A console is standard error, shared by warnings from several goroutines and
// a line of progress. A failed write to it has nowhere to be reported.
type console struct {
	streams genericiooptions.IOStreams
	color   *enumFlag

	mu            sync.Mutex
	progressShown bool
}

func newConsole(streams genericiooptions.IOStreams) *console {
	return &console{streams: streams, color: newEnumFlag("auto", "always", "never")}
}

func (c *console) outStyle() view.Style { return c.style(c.streams.Out) }
func (c *console) errStyle() view.Style { return c.style(c.streams.ErrOut) }

func (c *console) style(w io.Writer) view.Style {
	width := terminalWidth(w)
	auto := width != nil && os.Getenv("NO_COLOR") == ""
	return view.Style{Color: c.color.value == "always" || c.color.value == "auto" && auto, Width: width}
}

// terminalWidth returns nil unless w is a terminal that takes control codes.
func terminalWidth(w io.Writer) func() int {
	f, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" || !term.IsTerminal(int(f.Fd())) {
		return nil
	}
	return func() int {
		width, _, _ := term.GetSize(int(f.Fd()))
		return width
	}
}

// Write takes the place of the progress line, if there is one.
func (c *console) Write(p []byte) (int, error) {
	c.show(string(p), false)
	return len(p), nil
}

func (c *console) show(text string, isProgress bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progressShown {
		text = "\r\x1b[K" + text
	}
	c.progressShown = isProgress
	if text != "" {
		_, _ = io.WriteString(c.streams.ErrOut, text)
	}
}

func (c *console) printDiagnostics(diagnostics ...api.Diagnostic) {
	_ = view.Diagnostics(c, c.errStyle(), diagnostics...)
}

func (c *console) warn(d api.Diagnostic) { c.printDiagnostics(d) }

func (c *console) warnText(message string) {
	c.warn(api.Diagnostic{Severity: api.SeverityWarning, Message: message})
}

// note says something beside a result.
func (c *console) note(text string) { _ = view.Note(c, c.errStyle(), text) }

// fail prints the one line with which a command ends in trouble.
func (c *console) fail(message string) {
	_ = view.Failure(c, c.errStyle(), "error: "+strings.Join(strings.Fields(message), " "))
}

func (c *console) summarize(summary api.Summary, run api.RunOptions, cleanup string) {
	style := c.errStyle()
	if style.Width != nil {
		c.show("\n", false) // also ends the line on which the terminal echoed ^C
	}
	_ = view.Summary(c, style, summary, run, cleanup)
}

// progress returns a reporter for a long plan, or nil outside a terminal.
func (c *console) progress() func(done, total int) {
	if c.errStyle().Width == nil {
		return nil
	}
	last := time.Now()
	return func(done, total int) {
		if time.Since(last) >= progressInterval {
			last = time.Now()
			c.show(fmt.Sprintf("Planned %d of %d instances", done, total), true)
		}
	}
}

func (c *console) clearProgress() { c.show("", false) }

// serverWarnings prints each distinct warning of the API server once.
type serverWarnings struct {
	console *console
	seen    sync.Map
}

func (s *serverWarnings) HandleWarningHeader(code int, _, message string) {
	const persistentWarning = 299
	if code != persistentWarning || message == "" {
		return
	}
	if _, repeated := s.seen.LoadOrStore(message, true); !repeated {
		s.console.warnText(message)
	}
}
