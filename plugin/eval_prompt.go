package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubectl-rgd/kubectl-rgd/plugin/internal/view"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const (
	// refreshInterval is how long a prompt uses the live objects that it has read before it reads them again.
	refreshInterval = 2 * time.Second
	// maxInputLine is larger than any valid expression.
	maxInputLine = 1 << 20
)

// A prompt reads expressions from standard input, one per line. It is what eval runs when the arguments hold no expression.
type prompt struct {
	flags     *evalFlags
	inspect   func(context.Context) (api.Evaluator, error)
	evaluator api.Evaluator
	readAt    time.Time
}

func (p *prompt) run(ctx context.Context) error {
	streams := p.flags.app.streams
	if in, isFile := streams.In.(*os.File); isFile && term.IsTerminal(int(in.Fd())) && terminalWidth(streams.ErrOut) != nil {
		return p.runInteractive(ctx, in)
	}
	lines := bufio.NewScanner(transform.NewReader(streams.In, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxInputLine)
	failed := false
	for lines.Scan() {
		ok, err := p.evalLine(ctx, lines.Text(), lines.Text())
		failed = failed || !ok
		if err != nil { // even a closed pipe is an error, as the remaining expressions might fail
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read an expression from standard input: %w", err)
	}
	return commandResult(nil, failed)
}

// evalLine evaluates one line, and skips blank lines and comments. If the live objects are stale and cannot be read again, it
// returns the error instead of using them.
func (p *prompt) evalLine(ctx context.Context, line, label string) (ok bool, err error) {
	if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//") {
		return true, nil
	}
	if !p.flags.offline && time.Since(p.readAt) > refreshInterval {
		evaluator, err := p.inspect(ctx)
		if err != nil {
			return false, err
		}
		p.evaluator, p.readAt = evaluator, time.Now()
	}
	return p.flags.evalAndPrint(ctx, p.evaluator, line, label, p.flags.app.streams.Out)
}

// runInteractive runs the prompt in a terminal. Raw mode is on only while a line is edited, so that Ctrl-C can stop an evaluation.
func (p *prompt) runInteractive(ctx context.Context, in *os.File) error {
	console, instance := p.flags.app.console, p.evaluator.OwnerPath().Objects[0]
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{in, console.streams.ErrOut}, view.Escape(instance.Name)+"> ")
	editor.AutoCompleteCallback = func(line string, at int, key rune) (string, int, bool) {
		if key != '\t' {
			return "", 0, false
		}
		typed := completeLine(ctx, p.evaluator, line[:at], func(names string) { _ = view.Note(editor, console.errStyle(), names) })
		return typed + line[at:], len(typed), true
	}
	console.note(fmt.Sprintf("Expressions on %s can use: %s. Tab completes a name, and Ctrl-D exits.", instance, strings.Join(p.evaluator.Members(ctx, ""), ", ")))
	for {
		line, err := editLine(ctx, editor, in)
		if errors.Is(err, io.EOF) || err == nil && slices.Contains([]string{"exit", "quit"}, strings.TrimSpace(line)) {
			console.show("\n", false)
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := p.evalLine(ctx, line, ""); ctx.Err() != nil || isClosedPipe(err) {
			return commandResult(err, false)
		} else if err != nil {
			console.fail(err.Error())
		}
	}
}

func editLine(ctx context.Context, editor *term.Terminal, in *os.File) (string, error) {
	cooked, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return "", err
	}
	restore := func() { _ = term.Restore(int(in.Fd()), cooked) } // nothing can be done if this fails
	defer context.AfterFunc(ctx, restore)()
	defer restore()
	if width, height, err := term.GetSize(int(in.Fd())); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // ReadLine reports the same write error
	}
	return editor.ReadLine()
}

// completeLine extends a line to the common prefix of its completions. If that adds nothing, it passes the candidates to list.
func completeLine(ctx context.Context, evaluator api.Evaluator, line string, list func(string)) string {
	candidates := completions(ctx, evaluator, line)
	if len(candidates) == 0 {
		return line
	}
	shared := candidates[0]
	for !strings.HasPrefix(candidates[len(candidates)-1], shared) {
		shared = shared[:len(shared)-1]
	}
	if len(candidates) > 1 && shared == line {
		for i, candidate := range candidates {
			candidates[i] = lastWord.FindString(candidate)
		}
		list(strings.Join(candidates, "  "))
	}
	return shared
}

var (
	// lastPath matches a path such as web.spec.ports[0]. at the end of a line, and the start of a name after it.
	lastPath   = regexp.MustCompile(`(?:([A-Za-z_]\w*(?:\.\??\w+|\[\d+\]|\["[^"]*"\])*)\.\??)?(\w*)$`)
	lastWord   = regexp.MustCompile(`\w*$`)
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// completions returns the line with its last word completed, once for each matching node ID or field. The result is sorted.
func completions(ctx context.Context, evaluator api.Evaluator, line string) (candidates []string) {
	found := lastPath.FindStringSubmatch(line)
	path, begun := found[1], found[2]
	if path == "" && strings.HasSuffix(strings.TrimSuffix(line, begun), ".") {
		return nil
	}
	for _, name := range evaluator.Members(ctx, path) {
		if strings.HasPrefix(name, begun) && identifier.MatchString(name) {
			candidates = append(candidates, line+name[len(begun):])
		}
	}
	slices.Sort(candidates)
	return candidates
}
