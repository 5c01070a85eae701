package main_test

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

// A process is a running command. It is killed when the test ends.
//
// An await takes the first matching line that no earlier one took, so lines may
// come in any order, and awaiting the same thing twice needs two of them.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr *stream
	exited         chan struct{}
}

func startProcess(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, stdout: newStream(), stderr: newStream(), exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = p.stdout
	}
	cmd.Stderr = p.stderr
	check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // wait reports the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		running := p.running()
		if r := p.kill(); running && t.Failed() {
			t.Logf("still running at the end:\n%s", r)
		}
	})
	return p
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// awaitLine waits for a line of standard output that matches, and returns it.
func (p *process) awaitLine(pattern string) string {
	p.t.Helper()
	return p.await(p.stdout, fmt.Sprintf("%#q", pattern), regexp.MustCompile(pattern).MatchString)
}

// awaitStderr is awaitLine for standard error.
func (p *process) awaitStderr(pattern string) string {
	p.t.Helper()
	return p.await(p.stderr, fmt.Sprintf("%#q on stderr", pattern), regexp.MustCompile(pattern).MatchString)
}

func (p *process) await(s *stream, what string, matches func(string) bool) string {
	p.t.Helper()
	timeout := time.After(patience)
	for next := 0; ; {
		running := p.running()
		if line, ok := s.take(&next, matches); ok {
			return line
		}
		if !running {
			p.t.Fatalf("ended without %s:\n%s", what, p.wait())
		}
		select {
		case <-s.grew:
		case <-p.exited:
		case <-timeout:
			p.t.Fatalf("no %s after %v:\n%s", what, patience, p.dump())
		}
	}
}

// drain makes later awaits ignore all that has been printed so far.
func (p *process) drain() {
	p.stdout.drain()
	p.stderr.drain()
}

func (p *process) signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("sending %v: %v:\n%s", signal, err, p.wait())
	}
}

// interrupt is Ctrl-C, after which the command must exit 0.
func (p *process) interrupt() result {
	p.t.Helper()
	p.signal(os.Interrupt)
	return p.wait().wantCode(0)
}

// kill is kill -9.
func (p *process) kill() result {
	p.t.Helper()
	_ = p.cmd.Process.Kill() // it may have ended already
	return p.wait()
}

// wait waits for the command to end.
func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("still running after %v:\n%s", patience, p.dump())
	}
	r := result{
		t:       p.t,
		command: strings.Join(append([]string{filepath.Base(p.cmd.Path)}, p.cmd.Args[1:]...), " "),
		stdout:  p.stdout.String(),
		stderr:  p.stderr.String(),
		code:    p.cmd.ProcessState.ExitCode(),
	}
	if r.code == raceExitCode {
		p.t.Fatalf("data race, whose report ends this run's output:\n%s", r)
	}
	return r
}

// dump ends a command that is stuck, with its goroutines on standard error.
func (p *process) dump() result {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGQUIT) // it may have ended already
	select {
	case <-p.exited:
	case <-time.After(5 * time.Second):
	}
	return p.kill()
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
