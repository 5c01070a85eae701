package main_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// stuckInAPass starts reconcile behind a proxy that holds its first write to a
// ConfigMap, and returns once that write has arrived.
func (s *sandbox) stuckInAPass(flags ...string) (p *process, release func()) {
	arrived, released := newStream(), make(chan struct{})
	slow := s.intercepted(func(x exchange) {
		if x.isWrite() && x.targets("/a-page") {
			fmt.Fprintln(arrived, x.URL.Path)
			<-released
		}
		x.forward()
	})
	release = sync.OnceFunc(func() { close(released) })
	s.t.Cleanup(release)

	s.write("app.yaml", defineKind("Note", textPage)+textInstance("Note", "a"))
	p = slow.start(append([]string{"reconcile", "-f", "app.yaml"}, flags...)...)
	p.await(arrived, "write to a ConfigMap", func(string) bool { return true })
	return p, release
}

func TestCtrlC(t *testing.T) {
	t.Parallel()
	t.Run("lets a running pass finish", func(t *testing.T) {
		t.Parallel()
		s := newSandbox(t)
		p, release := s.stuckInAPass("--shutdown-timeout=10m")
		p.signal(os.Interrupt)
		s.exits(0, "tree", "-f", "app.yaml") // by now the signal has arrived
		release()
		p.wait().wantCode(0).wantStdout("Ready").wantStderr("1 instance in namespace .*: 1 ready", "1 instance keeps a finalizer.*reconcile --once")
		s.wantField("Note/a", ".status.state", "ACTIVE")
	})
	t.Run("waits no longer than the shutdown timeout", func(t *testing.T) {
		t.Parallel()
		p, _ := newSandbox(t).stuckInAPass("--shutdown-timeout=100ms", "--request-timeout=10m")
		p.interrupt().wantStderr("1 waiting", "keeps a finalizer").neverPrinted("Ready|Error")
	})
	t.Run("twice exits at once", func(t *testing.T) {
		t.Parallel()
		p, _ := newSandbox(t).stuckInAPass("--shutdown-timeout=10m", "--request-timeout=10m")
		p.signal(syscall.SIGTERM) // two equal signals can arrive as one
		p.signal(os.Interrupt)
		p.wait().wantCode(130)
	})
	t.Run("is no success for once", func(t *testing.T) {
		t.Parallel()
		p, _ := newSandbox(t).stuckInAPass("--once", "--shutdown-timeout=100ms")
		p.signal(os.Interrupt)
		p.wait().wantCode(1).wantStderr("interrupted")
	})
}

// piped starts the binary with its standard output in a pipe.
func (s *sandbox) piped(args ...string) (*process, *os.File) {
	reader, writer, err := os.Pipe()
	check(s.t, err)
	s.t.Cleanup(func() { _ = reader.Close() })
	cmd := s.command(args...)
	cmd.Stdout = writer
	p := startProcess(s.t, cmd)
	check(s.t, writer.Close())
	return p, reader
}

func TestAClosedPipeEndsAQuietRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("app.yaml", defineKind("Note", textPage)+textInstance("Note", "a"))
	for _, command := range []string{"reconcile", "watch"} {
		p, pipe := s.piped(command, "-f", "app.yaml")
		for lines := bufio.NewScanner(pipe); lines.Scan(); {
			if strings.Contains(lines.Text(), "Ready") {
				break
			}
		}
		check(t, pipe.Close())
		if r := p.wait().wantCode(0).wantStderr("1 ready"); strings.Contains(r.stderr, "pipe") {
			t.Errorf("want no complaint:\n%s", r)
		}
	}
}

func TestABlockedPipeHoldsUpNeitherWorkNorCtrlC(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("app.yaml", defineKind("Note", textPage)+textInstance("Note", "a"))
	p, _ := s.piped("reconcile", "-f", "app.yaml", "-o", "json", "--shutdown-timeout=1s")
	s.awaitField("ConfigMap/a-page", ".data.text", "a")
	for _, letter := range []string{"x", "y", "z"} { // each row is larger than a pipe
		text := strings.Repeat(letter, 100_000)
		s.patch("Note/a", "spec: {text: "+text+"}")
		s.awaitField("ConfigMap/a-page", ".data.text", text)
	}
	p.interrupt().wantStderr("1 ready")
}
