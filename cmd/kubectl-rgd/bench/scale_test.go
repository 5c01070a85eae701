//go:build unix

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const graphHeader = `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: %s}
spec:
  schema:
    apiVersion: v1alpha1
    kind: %s
    spec: {size: integer | default=1}
  resources:
`

// chainGraph has n ConfigMaps, each made from the one before.
func chainGraph(n int) []byte {
	text := fmt.Appendf(nil, graphHeader, "chain", "Chain")
	for i, previous := 0, "schema"; i < n; i++ {
		text = fmt.Appendf(text, `  - id: link%[1]d
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "${schema.metadata.name}-%[1]d"}
      data: {greeting: hello, previous: "${%[2]s.metadata.name}"}
`, i, previous)
		previous = fmt.Sprint("link", i)
	}
	return text
}

func collectionGraph() []byte {
	return append(fmt.Appendf(nil, graphHeader, "crowd", "Crowd"), `  - id: members
    forEach: [{i: "${lists.range(schema.spec.size)}"}]
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "${schema.metadata.name}-${string(i)}"}
      data: {greeting: hello}
`...)
}

const scaleEdits = 9

// BenchmarkScale grows one instance tenfold in each direction.
func BenchmarkScale(b *testing.B) {
	spreadOver := func(n int) func(int) string {
		return func(i int) string { return fmt.Sprint(instanceName(0), "-", i*n/scaleEdits) }
	}
	tabulate(func(results *table) {
		for _, n := range []int{100, 1000} {
			a := newArena(b, writeFile(b, "crowd.yaml", collectionGraph()), "Crowd")
			a.addInstances(0, 1, map[string]any{"size": int64(n)})
			a.atScale(results.column(fmt.Sprint(n, " members")), 1, spreadOver(n))
		}
		for _, n := range []int{10, 100} {
			a := newArena(b, writeFile(b, "chain.yaml", chainGraph(n)), "Chain")
			a.addInstances(0, 1, map[string]any{})
			a.atScale(results.column(fmt.Sprint(n, " in a chain")), 1, spreadOver(n))
		}
	})
}

// BenchmarkLargeFleet grows the fleet. The floor shows how much of a slowdown is the server's.
func BenchmarkLargeFleet(b *testing.B) {
	for _, n := range []int{2000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			tabulate(func(results *table) {
				newFleet(b, n).atScale(results.column(fmt.Sprint(n, " instances")), n, settingsOf)
			})
		})
		b.Run(fmt.Sprint("floor-", n), func(b *testing.B) {
			tabulate(func(results *table) {
				a := newFleet(b, n)
				defer a.stop()
				p, took := a.converge(a.floor(), n)
				defer p.Kill()
				results.column(fmt.Sprint("floor, ", n, " instances"))("Converge", "%.2f s", took.Seconds())
			})
		})
	}
}

func (a *arena) atScale(set record, instances int, edited func(int) string) {
	defer a.stop()
	p, took := a.converge(a.plugin("reconcile"), instances)
	set("Converge", "%.2f s", took.Seconds())
	converging := a.requestsUntilQuiet(0)
	set("Requests", "%.0f", count(converging))
	set("CPU", "%.2f s", p.cpuSeconds())
	set("Peak RSS", "%.0f MiB", p.peakRSS())
	set("Repair, median", "%.1f ms", milliseconds(a.repairs(p, scaleEdits, edited)))
	repairing := a.requests()[len(converging):]
	set("Requests per repair", "%.1f", count(repairing)/scaleEdits)
	p.Kill()

	set("Restart, with --once", "%.2f s", a.timeToEnd(0, *binary, "reconcile", "--once", "-f", a.graph).Seconds())
	set("Restart: writes", "%.0f", count(harness.Filter(a.requests()[len(converging)+len(repairing):], cluster.Request.IsWrite)))
}

// BenchmarkRepairUnderLoad edits converged children while 1,000 new instances are queued.
func BenchmarkRepairUnderLoad(b *testing.B) {
	const converged, queued = 15, 1000
	tabulate(func(results *table) {
		a := newFleet(b, converged)
		defer a.stop()
		harness.Check(b, a.plugin("reconcile", "--once").Run())
		a.addInstances(converged, converged+queued, map[string]any{})
		p, _ := a.converge(a.plugin("reconcile"), converged)
		defer p.Kill()

		set := results.column("kubectl-rgd")
		set("Repair during a first convergence, median", "%.0f ms", milliseconds(a.repairs(p, converged, settingsOf)))
		done := time.Now()
		requests := a.requestsUntilQuiet(0)
		set("The convergence then went on for", "%.1f s", requests[len(requests)-1].Time.Sub(done).Seconds())
	})
}

// BenchmarkChurn edits ten children a second, and replaces an instance every second.
func BenchmarkChurn(b *testing.B) {
	a := newFleet(b, fleetSize)
	p, _ := a.converge(a.plugin("reconcile"), fleetSize)

	const samples = 10
	var figures []string
	began, tick := time.Now(), time.Tick(100*time.Millisecond)
	for i := 0; len(figures) < samples; i++ {
		<-tick
		a.edit(settingsOf(i % fleetSize))
		if n := fleetSize + i/10; i%10 == 0 {
			a.addInstances(n, n+1, map[string]any{})
			if n >= fleetSize+5 {
				a.deleteInstance(n - 5)
			}
		}
		if time.Since(began) >= *churnTime*time.Duration(len(figures)+1)/samples {
			figures = append(figures, fmt.Sprintf("%.0f", p.rss()))
		}
	}
	fmt.Printf("\nRSS in MiB, every %s: %s\n", *churnTime/samples, strings.Join(figures, " "))
}
