//go:build unix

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

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const (
	storefront = "storefront.yaml"
	tenant     = "tenant.yaml"
	fleetSize  = 200
	largeFleet = 2000
	editCount  = 30
)

func newFleet(t testing.TB, size int) *arena {
	a := newArena(t, storefront, "Storefront")
	a.addInstances(0, size, map[string]any{})
	return a
}

// platform is the object that every Tenant refers to.
const platform = `{apiVersion: v1, kind: ConfigMap, metadata: {name: platform}, data: {broker: broker.example}}`

// newTenants is like newFleet, for the graph that nothing was tuned for.
func newTenants(t testing.TB, size int) *arena {
	a := newArena(t, tenant, "Tenant")
	a.Apply(platform)
	a.addInstances(0, size, map[string]any{})
	return a
}

// storeAndConverge puts the arena's graph in the cluster, and returns how long the plugin takes to converge its instances.
func (a *arena) storeAndConverge() time.Duration {
	a.store(must(os.ReadFile(a.graph))(a.T))
	return a.timeToEnd(0, *binary, "reconcile", "--once", a.kind, "--timeout=10m")
}

// BenchmarkFleet runs one workload for us, for bare requests and for each kro that is at hand.
func BenchmarkFleet(b *testing.B) {
	tabulate(func(results *table) {
		a := newFleet(b, fleetSize)
		a.reconciler(results.column("kubectl-rgd"), func() *exec.Cmd { return a.plugin("reconcile") })

		a = newFleet(b, fleetSize)
		a.convergeAndRepair(results.column("floor"), a.floor()).Kill()
		a.stop()

		for _, kro := range harness.Filter(harness.Peers, harness.Peer.IsAvailable) {
			a = newFleet(b, fleetSize)
			a.installFor(kro)
			a.reconciler(results.column("tuned kro "+kro.Version), func() *exec.Cmd { return a.tuned(kro) })
		}
	})
}

// installFor stores the graph for a kro.
func (a *arena) installFor(kro harness.Peer) {
	a.install(kro.CRDs())
	a.Kubectl("apply", "-f", must(filepath.Abs(a.graph))(a.T))
}

// tuned runs a kro with its rate limits lifted.
func (a *arena) tuned(kro harness.Peer, flags ...string) *exec.Cmd {
	return a.command(kro.Binary(), append(flags, "--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--dynamic-controller-concurrent-reconciles=16", "--client-qps=5000", "--client-burst=10000",
		"--dynamic-controller-rate-limiter-rate-limit=5000", "--dynamic-controller-rate-limiter-burst-limit=10000")...)
}

// BenchmarkConverge is the first figure of BenchmarkFleet alone, for tuning.
func BenchmarkConverge(b *testing.B) {
	tabulate(func(results *table) {
		for _, contender := range []string{"kubectl-rgd", "floor"} {
			a := newFleet(b, fleetSize)
			cmd := a.plugin("reconcile")
			if contender == "floor" {
				cmd = a.floor()
			}
			p, took := a.converge(cmd, fleetSize)
			results.column(contender)("Converge", "%.2f s", took.Seconds())
			results.column(contender)("CPU", "%.2f s", p.cpuSeconds())
			results.column(contender)("Peak RSS", "%.0f MiB", p.peakRSS())
			p.Kill()
			a.stop()
		}
	})
}

func (a *arena) convergeAndRepair(set record, cmd *exec.Cmd) *process {
	p, took := a.converge(cmd, fleetSize)
	set("Converge", "%.2f s", took.Seconds())
	converging := a.requestsUntilQuiet(0)
	set("Requests per new instance", "%.1f", float64(len(converging))/fleetSize)
	set("CPU", "%.2f s", p.cpuSeconds())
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
	set("Restart: requests", "%.0f", count(restarting))
	set("Restart: writes", "%.0f", count(harness.Filter(restarting, cluster.Request.IsWrite)))

	const gated = 20
	a.addInstances(fleetSize, fleetSize+gated, map[string]any{"gated": true})
	time.Sleep(10 * time.Second)
	before = len(a.requests())
	time.Sleep(30 * time.Second)
	set("20 waiting: requests a minute", "%.0f", 2*count(a.requests()[before:]))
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
