//go:build !noserver

package pass_test

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestTeardownSparesTheChildrenOfALaterInstance(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "parts: [p]")
	behind, hold := s.Lagging("kits")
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

func TestACreateThatLandsAfterTeardownIsTakenBack(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	var kept atomic.Bool
	late := make(chan cluster.Exchange, 1)
	p := s.Intercepted(func(x cluster.Exchange) {
		if x.Method == http.MethodPatch && x.Targets("/a-vault") && !kept.Swap(true) {
			late <- x.OutlivingClient()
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
			late <- x.OutlivingClient()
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
	p.AwaitEvent(api.EventRequeue, "got no response")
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
	harness.WantStrings(t, "deletions", harness.Gist(p.Events(), api.EventDelete))

	s.Write("graph.yaml", harness.Graph("Note", harness.Page))
	p.AwaitEvent(api.EventDelete, "a-vault")
}
