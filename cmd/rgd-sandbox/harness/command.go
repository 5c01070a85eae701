package harness

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A Result is how a command ended. Its code is -1 if a signal killed it.
type Result struct {
	t                       testing.TB
	command, Stdout, Stderr string
	Code                    int
}

// Command prepares the binary, for a test that must wire up its streams itself.
func (s *Sandbox) Command(args ...string) *exec.Cmd {
	if s.binary == "" {
		s = s.Binary()
	}
	return s.Program(filepath.Join(binDir, s.binary), args...)
}

// Program prepares any program, with the sandbox's folder, environment and input.
func (s *Sandbox) Program(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, s.Expand(arg))
	}
	cmd.Dir, cmd.Env, cmd.Stdin = s.Dir, s.Env, strings.NewReader(s.stdin)
	return cmd
}

// Start runs a command line of the plugin in the background.
func (s *Sandbox) Start(args ...string) *Process {
	s.T.Helper()
	if s.binary == "" {
		return s.startInProcess(args)
	}
	return StartProcess(s.T, s.Command(args...))
}

// Run runs a command line to its end, whatever its exit code.
func (s *Sandbox) Run(args ...string) Result {
	s.T.Helper()
	return s.Start(args...).Wait()
}

// Exits runs a command line, which must end with that code.
func (s *Sandbox) Exits(code int, args ...string) Result {
	s.T.Helper()
	return s.Run(args...).WantCode(code)
}

// Kubectl runs the real kubectl as the administrator, and returns its output.
func (s *Sandbox) Kubectl(args ...string) string {
	s.T.Helper()
	cmd := s.As(cluster.Admin, "system:masters").Program(filepath.Join(s.Cluster.BinDir, "kubectl"), args...)
	return StartProcess(s.T, cmd).Wait().WantCode(0).Stdout
}

func (r Result) String() string {
	return fmt.Sprintf("$ %s\n%s[stderr]\n%s[exit %d]", r.command, r.Stdout, r.Stderr, r.Code)
}

// WantCode ends the test unless the command exited with that code.
func (r Result) WantCode(code int) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit %d:\n%s", code, r)
	}
	return r
}

// WantStdout checks for every pattern. In them, ^ and $ match at each line.
func (r Result) WantStdout(patterns ...string) Result {
	r.t.Helper()
	return r.want("stdout", r.Stdout, patterns)
}

// WantStderr is WantStdout for the other stream.
func (r Result) WantStderr(patterns ...string) Result {
	r.t.Helper()
	return r.want("stderr", r.Stderr, patterns)
}

func (r Result) want(stream, text string, patterns []string) Result {
	r.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			r.t.Errorf("want %#q on %s:\n%s", pattern, stream, r)
		}
	}
	return r
}

// Events reads the output of watch or reconcile with -o json.
func (r Result) Events() []api.Event {
	r.t.Helper()
	return parseEvents(r.t, r.Stdout)
}

// decode reads output that is one JSON document, such as a [api.Plan].
func decode[T any](r Result) (document T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), &document); err != nil {
		r.t.Fatalf("%v:\n%s", err, r)
	}
	return document
}

// Refuses runs a command that must end with exit 2, one line that matches, and nothing else.
func (s *Sandbox) Refuses(pattern string, args ...string) {
	s.T.Helper()
	r := s.Exits(2, args...).WantStderr(s.Expand(pattern))
	if r.Stdout != "" || strings.Count(r.Stderr, "\n") != 1 {
		s.T.Errorf("want one line on stderr and nothing on stdout:\n%s", r)
	}
}

// NeverPrinted checks that no line of standard output matches.
func (r Result) NeverPrinted(pattern string) Result {
	r.t.Helper()
	if regexp.MustCompile("(?m)" + pattern).MatchString(r.Stdout) {
		r.t.Errorf("want no %#q on stdout:\n%s", pattern, r)
	}
	return r
}
