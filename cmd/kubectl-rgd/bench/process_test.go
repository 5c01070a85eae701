//go:build unix

package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// A process is a contender at work.
type process struct {
	*harness.Process
	t       testing.TB
	started time.Time
	log     string
}

// start launches a contender from a cold page cache.
func start(t testing.TB, cmd *exec.Cmd) *process {
	evict(t, cmd.Path)
	return launch(t, cmd)
}

// launch sends the output to a file, so that no reader competes with the contender.
func launch(t testing.TB, cmd *exec.Cmd) *process {
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	started := time.Now()
	return &process{Process: harness.StartProcess(t, cmd), t: t, started: started, log: log.Name()}
}

// evict starts every contender from a cold page cache. The kernel maps a program
// that was just written in larger pieces, which adds some 20 MiB to its RSS.
func evict(t testing.TB, program string) {
	harness.Check(t, exec.Command("sync", program).Run())
	harness.Check(t, exec.Command("dd", "if="+program, "iflag=nocache", "count=0", "status=none").Run())
}

func (p *process) tail() string {
	log, _ := os.ReadFile(p.log)
	return string(log[max(len(log)-2000, 0):])
}

func (p *process) proc(name string) string {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Cmd.Process.Pid, name))
	if err != nil {
		p.t.Fatalf("%v\n%s", err, p.tail())
	}
	return string(data)
}

func (p *process) mebibytes(field string) float64 { return mebibytesIn(p.proc("status"), field) }

// mebibytesIn returns a field of /proc/PID/status, or 0 if the process has ended.
func mebibytesIn(status, field string) (kibibytes float64) {
	_, rest, _ := strings.Cut(status, field+":")
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024
}

func (p *process) peakRSS() float64 { return p.mebibytes("VmHWM") }

func (p *process) rss() float64 { return p.mebibytes("VmRSS") }

func (p *process) cpuSeconds() float64 {
	const ticksPerSecond = 100
	_, afterName, _ := strings.Cut(p.proc("stat"), ") ")
	fields := strings.Fields(afterName)
	user, system := must(strconv.ParseFloat(fields[11], 64))(p.t), must(strconv.ParseFloat(fields[12], 64))(p.t)
	return (user + system) / ticksPerSecond
}

// A cost is what one run of a command has taken.
type cost struct {
	wall, cpu time.Duration
	peakRSS   float64
	requests  int
}

// costOf runs a command to its end. It samples the peak RSS, as the kernel's figure for a child includes that of its parent.
func (a *arena) costOf(code int, cmd *exec.Cmd) (c cost) {
	before := len(a.requests())
	p := launch(a.T, cmd)
	for running := true; running; {
		select {
		case <-p.Exited:
			running = false
		case <-time.After(5 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may have just ended
			c.peakRSS = max(c.peakRSS, mebibytesIn(string(status), "VmHWM"))
		}
	}
	if c.wall = time.Since(p.started); cmd.ProcessState.ExitCode() != code {
		a.T.Fatalf("%v: %v\n%s", cmd, cmd.ProcessState, p.tail())
	}
	c.cpu, c.requests = cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), len(a.requests())-before
	return c
}

// bestOfThree records the cost of the fastest of three runs in a row of a table.
func (a *arena) bestOfThree(results *table, row string, code int, path string, args ...string) {
	evict(a.T, path)
	run := func() cost { return a.costOf(code, a.command(path, args...)) }
	best := slices.MinFunc([]cost{run(), run(), run()}, func(x, y cost) int { return cmp.Compare(x.wall, y.wall) })
	results.column("time")(row, "%.2f s", best.wall.Seconds())
	results.column("CPU")(row, "%.2f s", best.cpu.Seconds())
	results.column("peak RSS")(row, "%.0f MiB", best.peakRSS)
	results.column("requests")(row, "%.0f", float64(best.requests))
}
