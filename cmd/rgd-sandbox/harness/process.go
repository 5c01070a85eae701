package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Process is a running command. It is killed when the test ends.
//
// An await takes the first matching line that no earlier one took, so lines may
// come in any order, and awaiting the same thing twice needs two of them.
type Process struct {
	t              testing.TB
	Cmd            *exec.Cmd
	stdout, stderr *stream
	// Exited is closed when the command has ended.
	Exited chan struct{}
}

// StartProcess starts cmd, and collects each stream that cmd has no writer for.
func StartProcess(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, Cmd: cmd, stdout: newStream(), stderr: newStream(), Exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = p.stderr
	}
	Check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // wait reports the exit code
		close(p.Exited)
	}()
	t.Cleanup(func() {
		running := p.Running()
		if r := p.Kill(); running && t.Failed() {
			t.Logf("still running at the end:\n%s", r)
		}
	})
	return p
}

// Running reports whether the command has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.Exited:
		return false
	default:
		return true
	}
}

// AwaitLine waits for a line of standard output that matches, and returns it.
func (p *Process) AwaitLine(pattern string) string {
	p.t.Helper()
	return p.await(p.stdout, fmt.Sprintf("%#q", pattern), regexp.MustCompile(pattern).MatchString)
}

// AwaitStderr is AwaitLine for standard error.
func (p *Process) AwaitStderr(pattern string) string {
	p.t.Helper()
	return p.await(p.stderr, fmt.Sprintf("%#q on stderr", pattern), regexp.MustCompile(pattern).MatchString)
}

func (p *Process) await(s *stream, what string, matches func(string) bool) string {
	p.t.Helper()
	timeout := time.After(patience)
	for next := 0; ; {
		running := p.Running()
		if line, ok := s.take(&next, matches); ok {
			return line
		}
		if !running {
			p.t.Fatalf("ended without %s:\n%s", what, p.Wait())
		}
		select {
		case <-s.grew:
		case <-p.Exited:
		case <-timeout:
			p.t.Fatalf("no %s after %v:\n%s", what, patience, p.dump())
		}
	}
}

// AwaitClosed waits until a channel is closed, which must be before the command ends.
func (p *Process) AwaitClosed(what string, done <-chan struct{}) {
	p.t.Helper()
	select {
	case <-done:
	case <-p.Exited:
		p.t.Fatalf("ended without %s:\n%s", what, p.Wait())
	case <-time.After(patience):
		p.t.Fatalf("no %s after %v:\n%s", what, patience, p.dump())
	}
}

// Output returns the standard output so far.
func (p *Process) Output() string { return p.stdout.String() }

// Drain makes later awaits ignore all that has been printed so far.
func (p *Process) Drain() {
	p.stdout.drain()
	p.stderr.drain()
}

// Signal sends a signal to a command that must still be running.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.Cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("sending %v: %v:\n%s", signal, err, p.Wait())
	}
}

// Interrupt is Ctrl-C, after which the command must exit 0.
func (p *Process) Interrupt() Result {
	p.t.Helper()
	p.Signal(os.Interrupt)
	return p.Wait().WantCode(0)
}

// Kill is kill -9.
func (p *Process) Kill() Result {
	p.t.Helper()
	_ = p.Cmd.Process.Kill() // it may have ended already
	return p.Wait()
}

// Wait waits for the command to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.Exited:
	case <-time.After(patience):
		p.t.Fatalf("still running after %v:\n%s", patience, p.dump())
	}
	r := Result{
		t:       p.t,
		command: strings.Join(append([]string{filepath.Base(p.Cmd.Path)}, p.Cmd.Args[1:]...), " "),
		Stdout:  p.stdout.String(),
		Stderr:  p.stderr.String(),
		Code:    p.Cmd.ProcessState.ExitCode(),
	}
	if r.Code == raceExitCode {
		p.t.Fatalf("data race, whose report ends this run's output:\n%s", r)
	}
	return r
}

// dump ends a command that is stuck, with its goroutines on standard error.
func (p *Process) dump() Result {
	p.t.Helper()
	_ = p.Cmd.Process.Signal(syscall.SIGQUIT) // it may have ended already
	select {
	case <-p.Exited:
	case <-time.After(5 * time.Second):
	}
	return p.Kill()
}

// A stream collects a command's output while the test reads it.
type stream struct {
	grew chan struct{}

	mu      sync.Mutex
	lines   []string // complete, without their newline
	partial string
	taken   map[int]bool
}

func newStream() *stream {
	return &stream{grew: make(chan struct{}, 1), taken: map[int]bool{}}
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := strings.Split(s.partial+string(data), "\n")
	s.lines, s.partial = append(s.lines, lines[:len(lines)-1]...), lines[len(lines)-1]
	select {
	case s.grew <- struct{}{}:
	default:
	}
	return len(data), nil
}

func (s *stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.lines) == 0 {
		return s.partial
	}
	return strings.Join(s.lines, "\n") + "\n" + s.partial
}

// take looks from line *next onward, and advances it past what does not match.
func (s *stream) take(next *int, matches func(string) bool) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; *next < len(s.lines); *next++ {
		if line := s.lines[*next]; !s.taken[*next] && matches(line) {
			s.taken[*next] = true
			return line, true
		}
	}
	return "", false
}

func (s *stream) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.lines {
		s.taken[i] = true
	}
}
