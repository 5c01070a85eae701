package main_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// A result is how a command ended. Its code is -1 if a signal killed it.
type result struct {
	t                       testing.TB
	command, stdout, stderr string
	code                    int
}

// command prepares the binary, for a test that must wire up its streams itself.
func (s *sandbox) command(args ...string) *exec.Cmd {
	return s.program(filepath.Join(binDir, pluginName), args...)
}

func (s *sandbox) program(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, s.expand(arg))
	}
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, s.env, strings.NewReader(s.stdin)
	return cmd
}

// start runs the binary in the background.
func (s *sandbox) start(args ...string) *process {
	s.t.Helper()
	return startProcess(s.t, s.command(args...))
}

// run runs the binary to its end, whatever its exit code.
func (s *sandbox) run(args ...string) result {
	s.t.Helper()
	return s.start(args...).wait()
}

// exits runs the binary, which must end with that code.
func (s *sandbox) exits(code int, args ...string) result {
	s.t.Helper()
	return s.run(args...).wantCode(code)
}

// kubectl runs the real kubectl as the administrator, and returns its output.
func (s *sandbox) kubectl(args ...string) string {
	s.t.Helper()
	cmd := s.as(cluster.Admin, "system:masters").program(filepath.Join(s.cluster.BinDir, "kubectl"), args...)
	return startProcess(s.t, cmd).wait().wantCode(0).stdout
}

func (r result) String() string {
	return fmt.Sprintf("$ %s\n%s[stderr]\n%s[exit %d]", r.command, r.stdout, r.stderr, r.code)
}

func (r result) wantCode(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("want exit %d:\n%s", code, r)
	}
	return r
}

// wantStdout checks for every pattern. In them, ^ and $ match at each line.
func (r result) wantStdout(patterns ...string) result {
	r.t.Helper()
	return r.want("stdout", r.stdout, patterns)
}

// wantStderr is wantStdout for the other stream.
func (r result) wantStderr(patterns ...string) result {
	r.t.Helper()
	return r.want("stderr", r.stderr, patterns)
}

func (r result) want(stream, text string, patterns []string) result {
	r.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			r.t.Errorf("want %#q on %s:\n%s", pattern, stream, r)
		}
	}
	return r
}

// events reads the output of watch or reconcile with -o json.
func (r result) events() []reconcile.Event {
	r.t.Helper()
	return parseEvents(r.t, r.stdout)
}

// decode reads output that is one JSON document, such as a [reconcile.Plan].
func decode[T any](r result) (document T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &document); err != nil {
		r.t.Fatalf("%v:\n%s", err, r)
	}
	return document
}
