package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// lagging returns the sandbox behind a proxy. From hold until release, the watches of a resource deliver nothing.
func lagging(s *harness.Sandbox, resource string) (behind *harness.Sandbox, hold func() (release func())) {
	var gate sync.RWMutex
	behind = s.Behind(func(x cluster.Exchange) {
		if x.IsWatch() && x.Targets("/"+resource) {
			x.ForwardAfter(func() { gate.RLock(); defer gate.RUnlock() })
		} else {
			x.Forward()
		}
	})
	return behind, func() func() {
		gate.Lock()
		release := sync.OnceFunc(gate.Unlock)
		s.T.Cleanup(release)
		return release
	}
}

// saveByRename replaces a file in one step.
func saveByRename(s *harness.Sandbox, name, text string) {
	s.T.Helper()
	harness.Check(s.T, os.Rename(s.Write(name+".new", text), filepath.Join(s.Dir, name)))
}

func TestTeardownSparesTheChildrenOfALaterInstance(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "parts: [p]")
	behind, hold := lagging(s, "kits")
	p := behind.Foreground("reconcile", 1)
	s.Patch("ConfigMap/a-p", `metadata: {finalizers: [example.com/hold]}`)
	s.Delete("Kit/a")
	p.AwaitEvent(api.EventWait, "example.com/hold")
	s.AwaitField("Kit/a", ".status.state", "DELETING")

	hold()
	base := s.Get("ConfigMap/a-base").GetUID()
	s.Patch("Kit/a", `metadata: {finalizers: null}`)
	s.Kit("a", "")
	s.Patch("ConfigMap/a-p", `metadata: {finalizers: null}`)
	s.AwaitField("Kit/a", ".status.state", "ACTIVE")
	s.WantField("ConfigMap/a-base", ".metadata.uid", string(base))
	p.Interrupt().NeverPrinted(`"type":"Delete".*a-base`)
}

func TestPruningWaitsForThePresentDefinition(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.Graph("Note", harness.Page))
	behind, hold := lagging(s, "resourcegraphdefinitions")
	p := behind.Start("reconcile", "$NS-note", "-o", "json")
	s.Apply(harness.Instance("Note", "a"))
	p.AwaitEvent(api.EventReady)

	hold()
	s.Apply(harness.Graph("Note", harness.Page, harness.Vault))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	p.AwaitEvent(api.EventGraph, "Reloaded")
	s.Repairs(p, "a-page")
	p.Interrupt().NeverPrinted(`"type":"Delete"`)
}

func TestASleeperTakesBackWhatItMadeForFinalizedInstances(t *testing.T) {
	t.Parallel()
	const instances = 8
	s := harness.KitSandbox(t)
	s.CreateInstances("Kit", "k", instances)
	behind, hold := lagging(s, "kits")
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

func TestACreateThatLandsAfterTeardownIsTakenBack(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	var kept atomic.Bool
	late := make(chan cluster.Exchange, 1)
	p := s.Intercepted(func(x cluster.Exchange) {
		if x.Method == http.MethodPatch && x.Targets("/a-vault") && !kept.Swap(true) {
			late <- outlivingClient(x)
			x.Refuse(http.StatusGatewayTimeout, "upstream request timeout")
		} else {
			x.Forward()
		}
	}).Foreground("reconcile", 0)
	s.Kit("a", "vault: true")
	p.AwaitEvent(api.EventReady)
	s.Delete("Kit/a")
	p.AwaitEvent(api.EventDelete, "Finalized")

	(<-late).Serve()
	p.AwaitEvent(api.EventDelete, "a-vault", "InstanceGone")
	s.WantKitObjects()
}

func TestAStatusThatLandsLateIsPutRight(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	s.ReconcileOnce(0)
	var refused, kept atomic.Bool
	late := make(chan cluster.Exchange, 1)
	p := s.Intercepted(func(x cluster.Exchange) {
		switch {
		case x.Method == http.MethodPut && x.Targets("/status") && !kept.Swap(true):
			late <- outlivingClient(x)
			fallthrough
		case x.Method == http.MethodPatch && !refused.Swap(true):
			x.Refuse(http.StatusGatewayTimeout, "upstream request timeout")
		default:
			x.Forward()
		}
	}).Foreground("reconcile", 1)
	s.Scribble(p, "a")
	p.AwaitEvent(api.EventReady)

	(<-late).Serve()
	p.AwaitEvent(api.EventRequeue, "got no answer")
	s.AwaitField("Kit/a", ".status.state", "ACTIVE")
}

func TestAHalfWrittenFilePrunesNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	path := s.Write("graph.yaml", harness.Graph("Note", harness.Page, harness.Vault))
	p := s.Foreground("reconcile", 0)
	s.Apply(harness.Instance("Note", "a"))
	p.AwaitEvent(api.EventReady)

	// A writer that is slow, and never still for long.
	file, err := os.Create(path)
	harness.Check(t, err)
	write := func(text string) {
		_, err := file.WriteString(s.Expand(text))
		harness.Check(t, err)
	}
	write(harness.Graph("Note", harness.PageSaying("new")))
	for !strings.Contains(p.Output(), "PruneHeld") && p.Running() && s.Find("Secret/a-vault") != nil {
		write("\n")
		time.Sleep(250 * time.Millisecond)
	}
	s.WantField("ConfigMap/a-page", ".data.text", "new")
	write(harness.Vault)
	harness.Check(t, file.Close())
	s.Repairs(p, "a-page")
	wantStrings(t, "deletions", gist(p.Events(), api.EventDelete))

	s.Write("graph.yaml", harness.Graph("Note", harness.Page))
	p.AwaitEvent(api.EventDelete, "a-vault")
}
