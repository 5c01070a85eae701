//go:build unix

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// stuckInAPass starts reconcile behind a proxy that holds its first write to a
// ConfigMap, and returns once that write has arrived.
func stuckInAPass(s *harness.Sandbox, flags ...string) (p *harness.Process, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	slow := s.Intercepted(func(x cluster.Exchange) {
		if x.IsWrite() && x.Targets("/a-page") {
			arrive()
			<-released
		}
		x.Forward()
	})
	release = sync.OnceFunc(func() { close(released) })
	s.T.Cleanup(release)

	s.Write("app.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	p = slow.Start(append([]string{"reconcile", "-f", "app.yaml"}, flags...)...)
	p.AwaitClosed("write to a ConfigMap", arrived)
	return p, release
}

func TestCtrlC(t *testing.T) {
	t.Parallel()
	t.Run("lets a running pass finish", func(t *testing.T) {
		t.Parallel()
		s := harness.NewSandbox(t).Binary()
		p, release := stuckInAPass(s, "--shutdown-timeout=10m")
		p.Signal(os.Interrupt)
		s.Exits(0, "tree", "-f", "app.yaml") // by now the signal has arrived
		release()
		p.Wait().WantCode(0).WantStdout("Ready").WantStderr("1 instance in namespace .*: 1 ready", `1 instance keeps kro's finalizer.*\n  kubectl[ -]rgd delete -f app.yaml`)
		s.WantField("Note/a", ".status.state", "ACTIVE")
	})
	t.Run("waits no longer than the shutdown timeout", func(t *testing.T) {
		t.Parallel()
		p, _ := stuckInAPass(harness.NewSandbox(t).Binary(), "--shutdown-timeout=100ms", "--request-timeout=10m")
		p.Interrupt().WantStderr("1 waiting", "keeps kro's finalizer").NeverPrinted("Ready|Error")
	})
	t.Run("twice exits at once", func(t *testing.T) {
		t.Parallel()
		p, _ := stuckInAPass(harness.NewSandbox(t).Binary(), "--shutdown-timeout=10m", "--request-timeout=10m")
		p.Signal(syscall.SIGTERM) // two equal signals can arrive as one
		p.Signal(os.Interrupt)
		p.Wait().WantCode(130)
	})
	t.Run("is no success for once", func(t *testing.T) {
		t.Parallel()
		p, _ := stuckInAPass(harness.NewSandbox(t).Binary(), "--once", "--shutdown-timeout=100ms")
		p.Signal(os.Interrupt)
		p.Wait().WantCode(1).WantStderr("interrupted")
	})
}

// piped starts the binary with its standard output in a pipe.
func piped(s *harness.Sandbox, args ...string) (*harness.Process, *os.File) {
	reader, writer, err := os.Pipe()
	harness.Check(s.T, err)
	s.T.Cleanup(func() { _ = reader.Close() })
	cmd := s.Command(args...)
	cmd.Stdout = writer
	p := harness.StartProcess(s.T, cmd)
	harness.Check(s.T, writer.Close())
	return p, reader
}

func TestAClosedPipeEndsAQuietRun(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t).Binary()
	s.Write("app.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	for _, command := range []string{"reconcile", "watch"} {
		p, pipe := piped(s, command, "-f", "app.yaml")
		for lines := bufio.NewScanner(pipe); lines.Scan(); {
			if strings.Contains(lines.Text(), "Ready") {
				break
			}
		}
		harness.Check(t, pipe.Close())
		if r := p.Wait().WantCode(0).WantStderr("1 ready"); strings.Contains(r.Stderr, "pipe") {
			t.Errorf("want no complaint:\n%s", r)
		}
	}
}

func TestAClosedPipeIsNoSuccessForUnfinishedWork(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t).Plain()
	s.Write("graph.yaml", harness.Graph("Note", harness.Page, harness.WorkloadNode("Deployment")))
	s.Write("a.yaml", harness.Instance("Note", "a"))
	s.ReconcileOnce(0, "-f", "a.yaml")
	s.Patch("ConfigMap/a-page", `metadata: {finalizers: [example.com/hold]}`)
	for _, args := range [][]string{{"watch", "--once", "--wait"}, {"reconcile", "--once", "--wait"}, {"delete", "--all-instances"}} {
		p, pipe := piped(s, append(args, "-f", "graph.yaml")...)
		for lines := bufio.NewScanner(pipe); lines.Scan() && !strings.Contains(lines.Text(), "Wait"); {
			continue
		}
		harness.Check(t, pipe.Close())
		p.Wait().WantCode(1).WantStderr("stopped before the run was complete, because standard output was closed")
	}

	// The second expression would fail.
	reader, writer, err := os.Pipe()
	harness.Check(t, errors.Join(err, reader.Close()))
	cmd := s.Command("eval", "--offline", "-f", "graph.yaml", "-f", "a.yaml", "1", "1 / 0")
	cmd.Stdout = writer
	p := harness.StartProcess(t, cmd)
	harness.Check(t, writer.Close())
	p.Wait().WantCode(2).WantStderr("broken pipe")
}

func TestABlockedPipeHoldsUpNeitherWorkNorCtrlC(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t).Binary()
	s.Write("app.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	p, _ := piped(s, "reconcile", "-f", "app.yaml", "-o", "json", "--shutdown-timeout=1s")
	s.AwaitField("ConfigMap/a-page", ".data.text", "a")
	overfillThePipe(s)
	p.Interrupt().WantStderr("1 ready")
}

func TestSIGTERMEndsARunWhoseStreamsShareAFullPipe(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t).Binary()
	s.Write("app.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	reader, writer, err := os.Pipe()
	harness.Check(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	cmd := s.Command("reconcile", "-f", "app.yaml", "-o", "json", "--shutdown-timeout=100ms")
	cmd.Stdout, cmd.Stderr = writer, writer
	p := harness.StartProcess(t, cmd)
	s.AwaitField("ConfigMap/a-page", ".data.text", "a")
	overfillThePipe(s)
	p.Signal(syscall.SIGTERM)
	p.Wait().WantCode(0)
}

// overfillThePipe causes rows that are each larger than a pipe.
func overfillThePipe(s *harness.Sandbox) {
	for _, letter := range []string{"x", "y", "z"} {
		text := strings.Repeat(letter, 100_000)
		s.Patch("Note/a", "spec: {text: "+text+"}")
		s.AwaitField("ConfigMap/a-page", ".data.text", text)
	}
}

func TestASleeperTakesBackWhatItMadeForFinalizedInstances(t *testing.T) {
	t.Parallel()
	const instances = 8
	s := harness.KitSandbox(t).Binary()
	s.CreateInstances("Kit", "k", instances)
	behind, hold := s.Lagging("kits")
	p := behind.Foreground("reconcile", instances)

	p.Signal(syscall.SIGSTOP)
	release := hold()
	for i := range instances {
		s.Delete(fmt.Sprint("Kit/k", i))
	}
	s.ReconcileOnce(0)
	p.Signal(syscall.SIGCONT)
	for range instances {
		p.AwaitEvent(api.EventRepair)
	}
	release()
	for range instances {
		p.AwaitEvent(api.EventDelete, "InstanceGone")
	}
	s.WantKitObjects()
}
