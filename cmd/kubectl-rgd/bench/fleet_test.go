package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/kubectl-rgd/internal/harness"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

const (
	storefront = "storefront.yaml"
	fleetSize  = 200
	editCount  = 30
)

type record = func(row, format string, args ...any)

func newFleet(t testing.TB, size int) *arena {
	a := newArena(t, storefront, "Storefront")
	a.addInstances(0, size, map[string]any{})
	return a
}

// BenchmarkFleet runs one workload for us, for bare requests and for kro.
func BenchmarkFleet(b *testing.B) {
	var results table
	defer results.print()

	a := newFleet(b, fleetSize)
	a.reconciler(results.column("kubectl-rgd"), func() *exec.Cmd { return a.plugin("reconcile") })

	a = newFleet(b, fleetSize)
	a.convergeAndRepair(results.column("floor"), a.floor()).Kill()
	a.stop()

	kro, crds := os.Getenv("KRO_BIN"), os.Getenv("KRO_CRDS")
	if kro == "" || crds == "" {
		b.Log("set KRO_BIN and KRO_CRDS to measure kro too")
		return
	}
	a = newFleet(b, fleetSize)
	a.install(crds)
	a.Kubectl("apply", "-f", must(filepath.Abs(storefront))(b))
	a.reconciler(results.column("tuned kro"), func() *exec.Cmd {
		return a.command(kro, "--metrics-bind-address=0", "--health-probe-bind-address=0",
			"--dynamic-controller-concurrent-reconciles=16", "--client-qps=5000", "--client-burst=10000",
			"--dynamic-controller-rate-limiter-rate-limit=5000", "--dynamic-controller-rate-limiter-burst-limit=10000")
	})
}

func (a *arena) convergeAndRepair(set record, cmd *exec.Cmd) *process {
	p, took := a.converge(cmd, fleetSize)
	set("Converge", "%.2f s", took.Seconds())
	converging := a.requestsUntilQuiet(0)
	set("Requests per new instance", "%.1f", float64(len(converging))/fleetSize)
	set("CPU", "%.1f s", p.cpuSeconds())
	set("Peak RSS", "%.0f MiB", p.peakRSS())

	set("Repair, median", "%.1f ms", milliseconds(a.repairs(p, editCount, settingsOf)))
	set("Requests per repair", "%.1f", float64(len(a.requestsUntilQuiet(len(converging))))/editCount)
	return p
}

func (a *arena) reconciler(set record, command func() *exec.Cmd) {
	defer a.stop()
	a.convergeAndRepair(set, command()).Kill()

	const settle = 20 * time.Second
	before := len(a.requests())
	p := start(a.T, command())
	time.Sleep(settle)
	set("Peak RSS after a restart", "%.0f MiB", p.peakRSS())
	restarting := a.requestsUntilQuiet(before)
	set("Restart: requests", "%d", len(restarting))
	set("Restart: writes", "%d", len(harness.Filter(restarting, cluster.Request.IsWrite)))

	const gated = 20
	a.addInstances(fleetSize, fleetSize+gated, map[string]any{"gated": true})
	time.Sleep(10 * time.Second)
	before = len(a.requests())
	time.Sleep(30 * time.Second)
	set("20 waiting: requests a minute", "%d", 2*(len(a.requests())-before))
	p.Kill()

	filler := strings.Repeat("x", 2048)
	a.create(a.configMaps, 0, 10_000, func(i int) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"filler": filler},
			"metadata": map[string]any{"name": fmt.Sprint("unrelated-", i), "annotations": map[string]any{"filler": filler}},
		}}
	})
	p = start(a.T, command())
	time.Sleep(settle)
	set("Peak RSS, 10,000 unrelated objects", "%.0f MiB", p.peakRSS())
	set("Of that, the program's own file", "%.0f MiB", p.mebibytes("RssFile"))
	p.Kill()
}
