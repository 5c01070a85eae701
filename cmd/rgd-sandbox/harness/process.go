package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Process is a running command, in this process or in its own. It is stopped when the test ends.
//
// An await takes the first matching line that no earlier await took, so lines may
// come in any order, and awaiting the same thing twice needs two such lines.
type Process struct {
	t       testing.TB
	command string
	// Cmd is nil for a command that runs in this process.
	Cmd            *exec.Cmd
	stdout, stderr *stream
	interrupt      func()
	// Exited is closed when the command has ended, and code is set by then.
	Exited chan struct{}
	code   int
}

func newProcess(t testing.TB, command string) *Process {
	return &Process{t: t, command: command, stdout: newStream(), stderr: newStream(), Exited: make(chan struct{})}
}

// String returns the command line.
func (p *Process) String() string { return p.command }

func (p *Process) stopAtCleanup(stop func() Result) {
	p.t.Cleanup(func() {
		running := p.Running()
		if r := stop(); running && p.t.Failed() {
			p.t.Logf("still running at the end:\n%s", r)
		}
	})
}

// osProcess fails a test that needs a process and has none.
func (p *Process) osProcess() *os.Process {
	p.t.Helper()
	if p.Cmd == nil {
		p.t.Fatal("only a process of its own takes a signal: start it from Sandbox.Binary")
	}
	return p.Cmd.Process
}

// StartProcess starts cmd, and collects each stream that cmd has no writer for.
func StartProcess(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := newProcess(t, strings.Join(append([]string{filepath.Base(cmd.Path)}, cmd.Args[1:]...), " "))
	p.Cmd, p.interrupt = cmd, func() { p.Signal(os.Interrupt) }
	if cmd.Stdout == nil {
		cmd.Stdout = p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = p.stderr
	}
	Check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the exit code says it all
		p.code = cmd.ProcessState.ExitCode()
		close(p.Exited)
	}()
	p.stopAtCleanup(p.Kill)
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
	if err := p.osProcess().Signal(signal); err != nil {
		p.t.Fatalf("sending %v: %v:\n%s", signal, err, p.Wait())
	}
}

// Interrupt is Ctrl-C, after which the command must exit 0.
func (p *Process) Interrupt() Result {
	p.t.Helper()
	return p.CutShort().WantCode(0)
}

// CutShort is Ctrl-C for a command that must still be running, whatever its exit code.
func (p *Process) CutShort() Result {
	p.t.Helper()
	if !p.Running() {
		p.t.Fatalf("ended before it was interrupted:\n%s", p.Wait())
	}
	p.interrupt()
	return p.Wait()
}

// Kill is kill -9.
func (p *Process) Kill() Result {
	p.t.Helper()
	_ = p.osProcess().Kill() // it may have ended already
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
	r := p.result(p.code)
	if r.Code == raceExitCode {
		p.t.Fatalf("data race, whose report ends this run's output:\n%s", r)
	}
	return r
}

func (p *Process) result(code int) Result {
	return Result{t: p.t, command: p.command, Stdout: p.stdout.String(), Stderr: p.stderr.String(), Code: code}
}

// dump describes a command that is stuck, with its goroutines on standard error.
func (p *Process) dump() Result {
	p.t.Helper()
	if p.Cmd == nil {
		_ = pprof.Lookup("goroutine").WriteTo(p.stderr, 1) // a stream takes every write
		return p.result(-1)
	}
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
