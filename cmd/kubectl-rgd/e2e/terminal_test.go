//go:build unix

package e2e

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// inTerminal starts the binary in a terminal. What that shows is the output of the process that it returns.
func inTerminal(s *harness.Sandbox, columns uint16, args ...string) (screen *harness.Process, keyboard *os.File) {
	s.T.Helper()
	keyboard, terminal, err := pty.Open()
	harness.Check(s.T, err)
	defer terminal.Close()
	s.T.Cleanup(func() { keyboard.Close() })
	harness.Check(s.T, pty.Setsize(terminal, &pty.Winsize{Cols: columns, Rows: 50}))
	cmd := s.WithEnv("TERM=xterm", "NO_COLOR=1").Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	harness.StartProcess(s.T, cmd)
	display := s.Program("cat")
	display.Stdin = keyboard
	return harness.StartProcess(s.T, display), keyboard
}

func TestInATerminal(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	const long = "a-name-of-thirty-characters-xx"
	s.Write("graph.yaml", harness.KitGraph(harness.KitWeb, harness.KitWebGate)+harness.Instance("Kit", "a")+harness.Instance("Kit", long))
	screen, _ := inTerminal(s, 80, "reconcile", "--once", "-f", filepath.Join(s.Dir, "graph.yaml"))
	table := screen.Wait().WantStdout(`\d+ informers`, `\sgraph.yaml`, `2 waiting`).Stdout
	lines, eventType := strings.Split(table, "\r\n"), regexp.MustCompile(`  (Create|Watch|Wait|Graph)  `)
	for _, line := range lines {
		if at := eventType.FindStringSubmatchIndex(line); len(line) > 80 || at != nil && at[2] != strings.Index(lines[0], "EVENT") {
			t.Errorf("this line breaks the table:\n%s\n%s", line, table)
		}
	}

	screen, keyboard := inTerminal(s, 80, "eval", "-f", "graph.yaml", "kit/a")
	screen.AwaitLine("Tab completes")
	press := func(keys, answer string) {
		t.Helper()
		harness.Eventually(t, func() error { // the editor has the terminal
			if !strings.HasSuffix(screen.Output(), "a> ") {
				return io.ErrNoProgress
			}
			return nil
		})
		_, err := keyboard.WriteString(keys)
		harness.Check(t, err)
		screen.AwaitLine(answer)
	}
	press("we\t.sp\t.rep\t\r", `^2\s*$`)
	press("\x1b[A + 40\r", `^42\s*$`)
	press("web.spec.nope\r", `has no nope`)
	press("\x04", `^a> \s*$`)
	screen.Wait()
}
