//go:build unix

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// delayRounds is how often a delay is taken where it can be repeated.
const delayRounds = 5

// BenchmarkDelays times how long the binary takes to answer a change around it:
// from just before the change to the time in the event that it prints.
func BenchmarkDelays(b *testing.B) {
	for _, scenario := range []struct {
		name string
		run  func(*testing.B, delays)
	}{
		{"SaveInPlace", saveDelay("-f=graphs/note.yaml", func(s *harness.Sandbox, graph string) { s.Write("graphs/note.yaml", graph) })},
		{"SaveByRename", saveDelay("-f=graphs", func(s *harness.Sandbox, graph string) {
			harness.Check(s.T, os.Rename(s.Write("graphs/note.tmp", graph), filepath.Join(s.Dir, "graphs/note.yaml")))
		})},
		{"SaveToCluster", saveDelay("$NS-note", (*harness.Sandbox).Apply)},
		{"CRDInReconcile", crdDelayInReconcile},
		{"CRDInWatch", crdDelaysInWatch},
		{"Reference", referenceDelay},
		{"Failover", failoverDelays},
		{"Outage", outageDelays},
	} {
		b.Run(scenario.name, func(b *testing.B) {
			taken := delays{}
			for b.Loop() {
				scenario.run(b, taken)
			}
			b.ReportMetric(0, "ns/op") // mostly setting up
			for name, samples := range taken {
				b.ReportMetric(milliseconds(median(samples)), "ms/"+name)
			}
		})
	}
}

// delays holds samples by the name of their metric.
type delays map[string][]time.Duration

func (d delays) add(name string, from time.Time, event api.Event) {
	d[name] = append(d[name], event.Time.Sub(from))
}

// saveDelay goes from saving a definition to the update of a child.
func saveDelay(source string, save func(s *harness.Sandbox, graph string)) func(*testing.B, delays) {
	return func(b *testing.B, d delays) {
		s := harness.RGDCluster(b).Sandbox(b)
		save(s, harness.Graph("Note", harness.Page))
		p := s.Start("reconcile", "-o", "json", source)
		s.Apply(harness.Instance("Note", "a"))
		p.AwaitEvent(api.EventReady)
		for i := range delayRounds {
			text := fmt.Sprint("save-", i)
			began := time.Now()
			save(s, harness.Graph("Note", harness.PageSaying(text)))
			d.add("update", began, p.AwaitEvent(api.EventUpdate, `"desired":"`+text+`"`))
		}
		p.Interrupt()
	}
}

// crdDelayInReconcile goes from creating a child's CRD to a ready instance.
func crdDelayInReconcile(b *testing.B, d delays) {
	s := harness.RGDCluster(b).Sandbox(b)
	s.Write("app.yaml", harness.Graph("Note", harness.Page, harness.CustomNode("Widget"))+harness.Instance("Note", "a"))
	p := s.Start("reconcile", "-f", "app.yaml", "-o", "json")
	for range delayRounds {
		p.AwaitEvent(api.EventWait, "serve Widget")
		began := time.Now()
		s.Apply(harness.CustomKind("Widget"))
		d.add("ready", began, p.AwaitEvent(api.EventReady))
		removeWidgets(s, p)
	}
	p.Interrupt()
}

func removeWidgets(s *harness.Sandbox, p *harness.Process) {
	p.AwaitEvent(api.EventWatch, `"resource":"widgets\.`)
	s.Delete(harness.CRDNamed("Widget"))
	p.AwaitEvent(api.EventUnwatch, `"resource":"widgets\.`)
	s.AwaitGone(harness.CRDNamed("Widget"))
}

// crdDelaysInWatch go from creating a child's CRD to the step that waited for
// it, and from creating it again to its informer.
func crdDelaysInWatch(b *testing.B, d delays) {
	s := harness.RGDCluster(b).Sandbox(b)
	s.Write("graph.yaml", harness.Graph("Note", harness.CustomNode("Widget")))
	p := s.Start("watch", "-f", "graph.yaml", "-o", "json")
	p.AwaitEvent(api.EventWait, "serve Widget")
	began := time.Now()
	s.Apply(harness.CustomKind("Widget"))
	d.add("next-step", began, p.AwaitEvent(api.EventCreate, "CustomResourceDefinition"))

	s.WithStdin(harness.Instance("Note", "a")).Exits(0, "reconcile", "--once", "-f", "graph.yaml", "-f", "-")
	p.AwaitEvent(api.EventReady)
	removeWidgets(s, p)
	began = time.Now()
	s.Apply(harness.CustomKind("Widget"))
	d.add("informer", began, p.AwaitEvent(api.EventWatch, `"resource":"widgets\.`))
	p.Interrupt()
}

// referenceDelay goes from creating the object that one of a thousand instances
// waits for to the row of its child.
func referenceDelay(b *testing.B, d delays) {
	const instances = 1000
	s := harness.RGDCluster(b).Sandbox(b)
	s.Apply(harness.CustomKind("Widget"))
	s.Write("graph.yaml", harness.Graph("Note", harness.Source, harness.PageSaying("${source.spec.text}")))
	s.ReconcileOnce(0)
	s.CreateInstances("Note", "n", instances)
	p := s.Foreground("watch", 0)
	for range instances {
		p.AwaitLine(`"type":"Wait".*not found`)
	}
	for i := range delayRounds {
		name := fmt.Sprint("n", i)
		began := time.Now()
		s.Apply(harness.Instance("Widget", name))
		d.add("row", began, p.AwaitEvent(api.EventCreate, `"`+name+`-page"`))
	}
	p.Interrupt()
}

// failoverDelays go, with a lease of 6 s, from kill -9 to the standby's repair,
// and from SIGTERM to the next standby's first pass.
func failoverDelays(b *testing.B, d delays) {
	s := harness.RGDCluster(b).Sandbox(b)
	s.Write("graph.yaml", harness.Graph("Note", harness.Page))
	replica := func() *harness.Process {
		return s.Foreground("reconcile", 0, "--leader-elect", "--leader-elect-duration=6s")
	}
	first := replica()
	s.Apply(harness.Instance("Note", "a"))
	first.AwaitEvent(api.EventReady)
	second := replica()
	second.AwaitEvent(api.EventWait, "Standby")
	began := time.Now()
	first.Kill()
	s.Patch("ConfigMap/a-page", `data: {text: scribble}`)
	d.add("after-kill", began, second.AwaitEvent(api.EventRepair))

	third := replica()
	third.AwaitEvent(api.EventWait, "Standby")
	began = time.Now()
	second.Signal(syscall.SIGTERM)
	d.add("after-sigterm", began, third.AwaitEvent(api.EventReady))
	third.Interrupt()
}

// outageDelays go from the API server's return to the drift in watch, and from
// reconcile's being able to reach it to the repair.
func outageDelays(b *testing.B, d delays) {
	s := harness.PrivateCluster(b).Sandbox(b).Binary()
	s.Write("graph.yaml", harness.Graph("Note", harness.Page)+harness.Instance("Note", "a"))
	p := s.Foreground("reconcile", 1)
	viewer := s.Foreground("watch", 1)
	harness.Check(b, s.Cluster.StopAPIServer())
	p.AwaitEvent(api.EventConnection, "Lost")
	viewer.AwaitEvent(api.EventConnection, "Lost")

	p.Signal(syscall.SIGSTOP) // so that the drift lasts until watch has seen it
	harness.Check(b, s.Cluster.StartAPIServer(b.Context()))
	began := time.Now()
	s.Patch("ConfigMap/a-page", `data: {text: scribble}`)
	d.add("drift", began, viewer.AwaitEvent(api.EventDrift, "a-page"))
	began = time.Now()
	p.Signal(syscall.SIGCONT)
	d.add("repair", began, p.AwaitEvent(api.EventRepair, "a-page"))
	p.Interrupt()
	viewer.Interrupt()
}
