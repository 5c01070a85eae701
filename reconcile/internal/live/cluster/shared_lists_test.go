//go:build !noserver

package cluster_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// sharingFleet is too many instances for one label selector, and more than a run has workers.
const sharingFleet = 60

func listsOf(resource string, requests []cluster.Request) []cluster.Request {
	return harness.Filter(requests, func(r cluster.Request) bool { return r.Verb == "list" && r.Resource == resource })
}

func TestTeardownsShareTheListsThatConfirmThem(t *testing.T) {
	t.Parallel()
	s := storefrontSandbox(t)
	s.Storefronts("shop", sharingFleet, "")
	s.ReconcileOnce(0)

	// The first lists are answered only when every instance has got as far as its own, so the others must share one.
	listing, allWait := make(chan struct{}), make(chan struct{})
	noteListing := sync.OnceFunc(func() { close(listing) })
	var accounts atomic.Int32
	behind := s.Intercepted(func(x cluster.Exchange) {
		switch {
		case strings.Contains(x.URL.RawQuery, "part-of+in"):
			noteListing()
			select {
			case <-allWait:
			case <-x.Context().Done():
			}
		case x.Method != http.MethodDelete:
		case strings.HasSuffix(x.URL.Path, "/storefronts/shop9"): // the last instance gets a member that the informers miss
			<-listing
			s.Patch("Secret/shop9-token", `metadata: {labels: {kro.run/instance-kind: null}}`)
		case strings.Contains(x.URL.Path, "/serviceaccounts/") && accounts.Add(1) == sharingFleet:
			close(allWait)
		}
		x.Forward()
	})
	requests := s.RequestsDuring(func() { behind.Exits(0, "delete", "-f", "graph.yaml", "--all-instances") })
	s.WantObjects("Secret")
	s.WantObjects("Deployment")
	if lists := listsOf("deployments", requests); len(lists) > sharingFleet/5 {
		t.Errorf("got %d lists of Deployments: %v", len(lists), lists)
	}
	if counted := harness.Filter(requests, func(r cluster.Request) bool { return r.Resource != "" }); len(counted) > 11*sharingFleet {
		t.Errorf("got %d requests for %d instances", len(counted), sharingFleet)
	}
}

func TestHandBacksShareOneListOfEachKind(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.Graph("Note", harness.Page))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.CreateInstances("Note", "n", sharingFleet)
	s.Exits(0, "reconcile", "--once", "$NS-note", "--kro-version=0.10")
	harness.NextKro.AcknowledgeSuspensions(s, "Note")
	s.Write("draft.yaml", harness.Graph("Note", harness.Page, harness.Vault))
	borrow := []string{"reconcile", "-f", "draft.yaml", "-l", "kro.run/owned", "--borrow", "-o", "json"}

	for name, handBack := range map[string]func(){
		"at the end of a run": func() {
			p := s.Start(borrow...)
			for range sharingFleet {
				p.AwaitEvent(api.EventReady)
			}
			p.Interrupt()
		},
		"with --hand-back": func() {
			s.Exits(0, append(borrow, "--once", "--keep")...)
			s.Exits(0, "reconcile", "$NS-note", "--hand-back")
		},
	} {
		requests := s.RequestsDuring(handBack)
		if got := len(harness.Filter(requests, func(r cluster.Request) bool { return r.Resource == "secrets" && r.Verb == "delete" })); got != sharingFleet {
			t.Errorf("%s: deleted %d of the draft's Secrets", name, got)
		}
		if lists := listsOf("configmaps", requests); len(lists) > 6 {
			t.Errorf("%s: got %d lists of ConfigMaps: %v", name, len(lists), lists)
		}
		s.WantObjects("Secret")
	}
}

func TestAHandBackFindsWhatADraftAddsAfterItHasBegun(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.Apply(harness.Graph("Note", harness.Page))
	s.WithStdin(harness.Instance("Note", "a")+harness.Instance("Note", "b")).Exits(0, "reconcile", "--once", "-f", "-", "--kro-version=0.10")
	harness.NextKro.AcknowledgeSuspensions(s, "Note")
	s.Exits(0, "reconcile", "-f", s.Write("draft.yaml", harness.Graph("Note", harness.Page, harness.Vault)), "-l", "kro.run/owned", "--borrow", "--once", "--keep")

	// The turn of b comes only after a has been handed back, and after another run has added to b.
	var isHeld atomic.Bool
	held, overtake := s.Holding(func(x cluster.Exchange) bool {
		return x.Method == http.MethodGet && x.Targets("/notes/b") && !isHeld.Swap(true)
	})
	p := held.Start("reconcile", "$NS-note", "--hand-back", "-o", "json")
	overtake(p, func() {
		p.AwaitEvent(api.EventBorrow, "HandedBack")
		extra := []string{harness.Page, harness.Vault, harness.ChildNode("key", "v1", "Secret", "type: Opaque"), harness.ChildNode("more", "v1", "ConfigMap", "immutable: false")}
		s.Exits(0, "reconcile", "$NS-note/b", "-f", s.Write("later.yaml", harness.Graph("Note", extra...)), "--borrow", "--once", "--keep")
	})
	p.Wait().WantCode(0)
	s.WantObjects("Secret")
	s.WantObjects("ConfigMap", "a-page", "b-page")
}

func TestOneListThatHangsHoldsUpOnlyItsOwnInstances(t *testing.T) {
	t.Parallel()
	s := storefrontSandbox(t)
	s.Storefronts("shop", 2, "")
	s.ReconcileOnce(0)
	hanging, released := make(chan struct{}), make(chan struct{})
	var hangs atomic.Bool
	p := s.Intercepted(func(x cluster.Exchange) {
		switch {
		case x.Targets("/secrets") && strings.Contains(x.URL.RawQuery, "part-of+in") && !hangs.Swap(true):
			close(hanging)
			select {
			case <-released:
			case <-x.Context().Done():
			}
		case x.Method == http.MethodDelete && x.Targets("/storefronts/shop1"):
			<-hanging
		}
		x.Forward()
	}).Start("delete", "-f", "graph.yaml", "--all-instances", "--request-timeout=10m")
	s.AwaitGone("Storefront/shop1")
	close(released)
	p.Wait().WantCode(0)
}
