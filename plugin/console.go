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

// progressInterval is the time before the first progress line, and between updates of it.
const progressInterval = 250 * time.Millisecond

// A console writes to standard error. It is safe for concurrent use, so warnings from several goroutines can share the stream with a
// progress line. Write errors are ignored, because there is nowhere to report them.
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

// terminalWidth returns a function that reads the current width of w, or nil if w is not a terminal that supports control codes.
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

// Write erases the progress line, if one is shown, and writes p.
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

// note prints a remark that is not part of the command's result.
func (c *console) note(text string) { _ = view.Note(c, c.errStyle(), text) }

// fail prints an error message, with its line breaks removed.
func (c *console) fail(message string) {
	_ = view.Failure(c, c.errStyle(), "error: "+strings.Join(strings.Fields(message), " "))
}

// endStream separates a summary from the events in a terminal. It also ends the line on which the terminal has echoed ^C.
func (c *console) endStream() {
	if c.errStyle().Width != nil {
		c.show("\n", false)
	}
}

// progress returns a callback that shows the progress of a long plan, or nil if standard error is not a terminal.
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
