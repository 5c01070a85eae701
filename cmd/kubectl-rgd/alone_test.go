package main_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// Each of these needs to be alone in its cluster, so they take turns in one.
func TestAloneInACluster(t *testing.T) {
	t.Parallel()
	c := privateCluster(t).withRGDAPI(t)
	for _, turn := range []struct {
		name string
		run  func(*sandbox)
	}{
		{"the only graph needs no name", theOnlyGraphNeedsNoName},
		{"all follows graphs as they come and go", allFollowsGraphs},
		{"a broken graph stalls no other", aBrokenGraphStallsNoOther},
		{"a live kro is left to work", aLiveKroIsLeftToWork},
		{"an outage is made good", anOutageIsMadeGood},
	} {
		t.Run(turn.name, func(t *testing.T) {
			s := c.sandbox(t)
			for _, name := range s.names("ResourceGraphDefinition") {
				s.delete("ResourceGraphDefinition/" + name)
			}
			turn.run(s)
		})
	}
}

func theOnlyGraphNeedsNoName(s *sandbox) {
	s.refuses("no ResourceGraphDefinition: give one with -f", "reconcile")
	s.apply(defineKind("Note", textPage))
	p := s.start("reconcile", "-o", "json")
	s.apply(textInstance("Note", "a"))
	p.awaitEvent(reconcile.EventReady)

	s.apply(defineKind("Memo", textVault))
	s.refuses(`name a graph, or use --all.*\b$NS-note\b`, "diff")
	s.apply(defineKind("Note", pageSaying("still mine")))
	s.awaitField("ConfigMap/a-page", ".data.text", "still mine")
	p.interrupt().neverPrinted("Memo")
}

func allFollowsGraphs(s *sandbox) {
	p := s.start("reconcile", "--all", "-o", "json")
	p.awaitEvent(reconcile.EventWatch, "resourcegraphdefinitions")
	s.apply(defineKind("Note", textPage) + defineKind("Memo", textPage, textVault) + textInstance("Note", "a") + textInstance("Memo", "b"))
	p.awaitEvent(reconcile.EventReady, `/a"`)
	p.awaitEvent(reconcile.EventReady, `/b"`)
	s.awaitOpenWatches("configmaps", 1)

	s.delete("ResourceGraphDefinition/$NS-memo")
	p.awaitEvent(reconcile.EventGraph, "Removed", "-memo")
	p.awaitEvent(reconcile.EventUnwatch, `"resource":"secrets"`)
	s.repairs(p, "a-page")
	s.wantObjects("ConfigMap", "a-page", "b-page")
	p.interrupt().neverPrinted(`"Unwatch".*configmaps|"Requeue".*/a".*Definition`)
}

// brokenAPI is an aggregated API whose Service does not exist.
const brokenAPI = `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.broken.example.com}
spec:
  group: broken.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: $NS, name: absent}
`

func aBrokenGraphStallsNoOther(s *sandbox) {
	s.apply(brokenAPI)
	s.awaitField("apiregistration.k8s.io/v1 APIService/v1.broken.example.com", ".status.conditions[0].status", "False")
	s.apply(defineKind("Note", textPage))
	s.withStdin(textInstance("Note", "a")).exits(0, "reconcile", "--once", "-f", "-").neverPrinted("Error")
	s.exits(0, "diff", "note")
	s.exits(0, "tree", "note")

	// The user may create CRDs, but not change them.
	user := s.as(uniqueName("user"))
	user.grant("ClusterRole", `
- {apiGroups: ["", kro.run, internal.kro.run, $NS.example.com], resources: ["*"], verbs: ["*"]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch, create]}`)
	s.apply(defineKind("Typo", pageSaying("${schema.spec.txet}")) +
		defineKind("Needy", customNode("Widget")) +
		defineKind("Remote", childNode("thing", "broken.example.com/v1", "Thing", "spec: {}")) +
		defineKind("Memo", textPage))
	p := user.start("reconcile", "--all", "-o", "json")
	p.awaitEvent(reconcile.EventError, "txet")
	p.awaitEvent(reconcile.EventWait, "serve Widget")
	p.awaitEvent(reconcile.EventError, "broken.example.com", `"graph":"`+s.ns+`-remote"`)
	s.apply(textInstance("Memo", "b"))
	p.awaitEvent(reconcile.EventReady, `/b"`)

	s.apply(strings.Replace(defineKind("Memo", pageSaying("new")), "text: string", "text: string\n      mood: string", 1))
	p.awaitEvent(reconcile.EventError, "cannot patch customresourcedefinitions")
	s.apply(defineKind("Note", pageSaying("moved on")))
	s.awaitField("ConfigMap/a-page", ".data.text", "moved on")
	s.repairs(p, "b-page")
	s.wantField("ConfigMap/b-page", ".data.text", "b")
	p.interrupt()
}

// renewKroLease stands in for a kro controller until the returned function is called.
func (s *sandbox) renewKroLease() (stop func()) {
	leases := s.cluster.clientFor(s.t, s.ref("Lease"))
	renew := func() error {
		lease := parseObjects(s.t, fmt.Sprintf(`
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: controller.kro.run}
spec: {holderIdentity: kro-0, leaseDurationSeconds: 9, renewTime: %q}`, time.Now().UTC().Format(metav1.RFC3339Micro)))[0]
		_, err := leases.Apply(s.t.Context(), lease.GetName(), lease, metav1.ApplyOptions{FieldManager: "kro"})
		return err
	}
	check(s.t, renew())
	stopping, stopped := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			select {
			case <-stopping:
				stopped <- nil
				return
			case <-time.After(200 * time.Millisecond):
				if err := renew(); err != nil {
					stopped <- err
					return
				}
			}
		}
	}()
	return func() {
		close(stopping)
		check(s.t, <-stopped)
	}
}

func aLiveKroIsLeftToWork(s *sandbox) {
	s.apply(defineKind("Note", textPage))
	p := s.start("reconcile", "note", "-o", "json")
	p.awaitStderr("cannot tell whether a kro controller")
	s.apply(textInstance("Note", "a"))
	p.awaitEvent(reconcile.EventReady)

	stopKro := s.renewKroLease()
	p.awaitEvent(reconcile.EventConflict, "KroAlive", "kro-0")
	s.writesNothing(func() {
		s.patch("ConfigMap/a-page", `data: {text: scribble}`)
		p.awaitEvent(reconcile.EventDrift)
		s.refuses(`kro-0 holds the Lease.*watch or diff.*--force`, "reconcile", "--once", "note")
		s.exits(1, "watch", "--once", "note").wantStdout("Drift")
	})

	other := s.as(uniqueName("user"), "system:masters")
	other.withStdin(defineKind("Memo", textPage)+textInstance("Memo", "b")).exits(0, "reconcile", "--once", "-f", "-")
	other.exits(0, "reconcile", "--once", "--force", "note")
	s.wantField("ConfigMap/a-page", ".data.text", "a")

	s.delete("ConfigMap/a-page")
	stopKro()
	p.awaitEvent(reconcile.EventGraph, "Resumed")
	s.awaitField("ConfigMap/a-page", ".data.text", "a")
	if r := p.interrupt(); strings.Count(r.stderr, "cannot tell") != 1 {
		s.t.Errorf("want one warning:\n%s", r)
	}
	s.exits(0, "reconcile", "--once", "note") // the Lease is still there, but stale
	s.delete("Lease/controller.kro.run")
}

func anOutageIsMadeGood(s *sandbox) {
	s.apply(defineKind("Note", textPage))
	p := s.start("reconcile", "note", "-o", "json")
	s.apply(textInstance("Note", "a") + textInstance("Note", "b"))
	p.awaitEvent(reconcile.EventReady, `/a"`)
	p.awaitEvent(reconcile.EventReady, `/b"`)
	viewer := s.start("watch", "-f", s.write("graph.yaml", defineKind("Note", textPage)), "-o", "json")
	viewer.awaitEvent(reconcile.EventReady, `/a"`)

	check(s.t, s.cluster.StopAPIServer())
	p.awaitEvent(reconcile.EventConnection, "Lost")
	viewer.awaitEvent(reconcile.EventConnection, "Lost")
	s.refuses("no answer from the API server", "reconcile", "note")

	s.write("graph.yaml", defineKind("Note", textPage, textVault))

	// Frozen, the process can learn of this drift only afterwards.
	p.signal(syscall.SIGSTOP)
	check(s.t, s.cluster.StartAPIServer(s.t.Context()))
	back := time.Now()
	s.patch("ConfigMap/a-page", `data: {text: scribble}`)
	viewer.awaitEvent(reconcile.EventConnection, "Restored")
	s.logDelay("from the server's return to the drift in watch", back, viewer.awaitEvent(reconcile.EventDrift, "a-page"))
	back = time.Now()
	p.signal(syscall.SIGCONT)
	p.awaitEvent(reconcile.EventConnection, "Restored")
	p.awaitEvent(reconcile.EventDrift, "a-page")
	s.logDelay("from being able to reach it to the repair", back, p.awaitEvent(reconcile.EventRepair, "a-page"))

	viewer.awaitEvent(reconcile.EventCreate, "a-vault") // saved during the outage
	s.repairs(p, "b-page")
	s.apply(defineKind("Note", pageSaying("after")))
	s.awaitField("ConfigMap/b-page", ".data.text", "after")
	for _, process := range []*process{p, viewer} {
		r := process.interrupt().neverPrinted(`"Removed"|"KindMissing"|"type":"Delete"`)
		if rows := ofType(r.events(), reconcile.EventConnection); len(rows) != 2 {
			s.t.Errorf("want one loss and one return:\n%s", r)
		}
	}
}
