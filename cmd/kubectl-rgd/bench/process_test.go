//go:build unix

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

// start sends the output to a file, so that no reader competes with the contender.
func start(t testing.TB, cmd *exec.Cmd) *process {
	evict(t, cmd.Path)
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

func (p *process) mebibytes(field string) float64 {
	match := regexp.MustCompile(field + `:\s+(\d+) kB`).FindStringSubmatch(p.proc("status"))
	return must(strconv.ParseFloat(match[1], 64))(p.t) / 1024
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
