package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/kubectl-rgd/internal/harness"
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

// BenchmarkScale grows the work tenfold in each direction.
func BenchmarkScale(b *testing.B) {
	var results table
	defer results.print()
	measure := func(column string, a *arena, instances int, edited func(int) string) {
		defer a.stop()
		set := results.column(column)
		p, took := a.converge(a.plugin("reconcile"), instances)
		defer p.Kill()
		set("Converge", "%.2f s", took.Seconds())
		converging := len(a.requestsUntilQuiet(0))
		set("Requests", "%d", converging)
		set("CPU", "%.2f s", p.cpuSeconds())
		set("Peak RSS", "%.0f MiB", p.peakRSS())
		const edits = 9
		set("Repair, median", "%.1f ms", milliseconds(a.repairs(p, edits, edited)))
		set("Requests per repair", "%.1f", float64(len(a.requests())-converging)/edits)
	}
	member := func(i int) string { return fmt.Sprint(instanceName(0), "-", i) }

	for _, n := range []int{fleetSize, 10 * fleetSize} {
		measure(fmt.Sprint(n, " instances"), newFleet(b, n), n, settingsOf)
	}
	for _, n := range []int{100, 1000} {
		a := newArena(b, writeFile(b, "crowd.yaml", collectionGraph()), "Crowd")
		a.addInstances(0, 1, map[string]any{"size": int64(n)})
		measure(fmt.Sprint(n, " members"), a, 1, member)
	}
	for _, n := range []int{10, 100} {
		a := newArena(b, writeFile(b, "chain.yaml", chainGraph(n)), "Chain")
		a.addInstances(0, 1, map[string]any{})
		measure(fmt.Sprint(n, " in a chain"), a, 1, member)
	}
}

// BenchmarkRepairUnderLoad edits converged children while 1,000 new instances are queued.
func BenchmarkRepairUnderLoad(b *testing.B) {
	const converged, queued = 15, 1000
	a := newFleet(b, converged)
	harness.Check(b, a.plugin("reconcile", "--once").Run())
	a.addInstances(converged, converged+queued, map[string]any{})
	p, _ := a.converge(a.plugin("reconcile"), converged)

	var results table
	defer results.print()
	set := results.column("kubectl-rgd")
	set("Repair during a first convergence, median", "%.0f ms", milliseconds(a.repairs(p, converged, settingsOf)))
	done := time.Now()
	requests := a.requestsUntilQuiet(0)
	set("The convergence then went on for", "%.1f s", requests[len(requests)-1].Time.Sub(done).Seconds())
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
