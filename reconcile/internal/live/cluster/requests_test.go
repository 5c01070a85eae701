//go:build !noserver

package cluster_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// storefrontSandbox has the benchmark's graph, in a group of its own, in graph.yaml.
func storefrontSandbox(t testing.TB) *harness.Sandbox {
	t.Helper()
	s := harness.NewSandbox(t)
	text, err := os.ReadFile("../../../../cmd/kubectl-rgd/bench/storefront.yaml")
	harness.Check(t, err)
	s.Write("graph.yaml", strings.Replace(string(text), "kind: Storefront", "kind: Storefront\n    group: $NS.example.com", 1))
	s.ReconcileOnce(0)
	return s
}

func TestRequestCounts(t *testing.T) {
	t.Parallel()
	const fleet = 10
	s := storefrontSandbox(t)
	// A watch is opened some time after its list, so only the restart counts those.
	during := func(action func()) []cluster.Request {
		return harness.Filter(s.RequestsDuring(action), func(r cluster.Request) bool { return r.Verb != "watch" })
	}
	repair := func(p *harness.Process, name string) {
		s.Patch("ConfigMap/"+name+"-settings", `data: {greeting: scribble}`)
		p.AwaitEvent(api.EventRepair, name+"-settings")
	}
	s.Storefronts("first", 1, "")
	p := s.Foreground("reconcile", 1)

	created := during(func() {
		s.Storefronts("shop", fleet, "")
		for range fleet {
			p.AwaitEvent(api.EventReady)
		}
	})
	if len(created) != 9*fleet {
		t.Errorf("want six children, a finalizer, an inventory and a status for each of %d instances, got %d requests: %v", fleet, len(created), created)
	}

	s.Storefronts("gated", 3, "gated: true")
	for range 3 {
		p.AwaitEvent(api.EventWait, "availableReplicas")
	}
	// The repairs are also the fence that shows that waiting costs nothing.
	repairs := during(func() {
		for _, name := range []string{"shop0", "shop1", "gated0", "shop2"} {
			repair(p, name)
		}
		p.Interrupt()
	})
	if len(repairs) != 4 {
		t.Errorf("want one request for each of four repairs, got %v", repairs)
	}
	if retries := strings.Count(p.Output(), `"reason":"Retry"`); retries > 0 {
		t.Errorf("waiting set %d timers", retries)
	}

	restart := s.RequestsDuring(func() { s.Foreground("reconcile", 1+fleet).Interrupt() })
	counted := harness.Filter(restart, func(r cluster.Request) bool { return r.Resource != "" })
	if writes := harness.Filter(restart, cluster.Request.IsWrite); len(counted) > 30 || len(writes) > 0 {
		t.Errorf("a restart took %d requests, %d of them writes: %v", len(counted), len(writes), counted)
	}
	t.Logf("a restart took %d requests, and %d for discovery", len(counted), len(restart)-len(counted))
}

func TestConcurrencyBoundsTheRequestsInFlight(t *testing.T) {
	t.Parallel()
	s := storefrontSandbox(t)
	s.Storefronts("shop", 8, "")
	var mu sync.Mutex
	var inFlight, peak int
	add := func(n int) {
		mu.Lock()
		defer mu.Unlock()
		inFlight += n
		peak = max(peak, inFlight)
	}
	s.Intercepted(func(x cluster.Exchange) {
		add(1)
		answer := x.Serve()
		add(-1)
		answer()
	}).ReconcileOnce(0, "--concurrency=3")
	add(0)
	if peak != 3 {
		t.Errorf("got at most %d requests in flight, want 3", peak)
	}
}

func TestQPSPacesEveryRequestButWatches(t *testing.T) {
	t.Parallel()
	const qps = 20
	s := storefrontSandbox(t)
	s.Storefronts("shop", 4, "")
	var requests atomic.Int32
	began := time.Now()
	s.Intercepted(func(x cluster.Exchange) {
		// A second's worth may go out at once.
		if n, elapsed := requests.Add(1), time.Since(began); float64(n) > qps*(1+elapsed.Seconds()) {
			t.Errorf("request %d came after only %v", n, elapsed)
		}
		x.Forward()
	}).ReconcileOnce(0, fmt.Sprint("--qps=", qps))
	if requests.Load() < 2*qps {
		t.Errorf("%d requests are too few to tell", requests.Load())
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	var refused sync.Map
	var repeats atomic.Int32
	events := s.Intercepted(func(x cluster.Exchange) {
		if strings.Contains(x.URL.Path, "/configmaps") {
			at, again := refused.LoadOrStore(x.Method, time.Now())
			if !again {
				x.Client.Header().Set("Retry-After", "1")
				http.Error(x.Client, "Too many requests, please try again later.", http.StatusTooManyRequests)
				return
			}
			repeats.Add(1)
			if time.Since(at.(time.Time)) < time.Second {
				t.Errorf("%s %s came again too soon", x.Method, x.URL.Path)
			}
		}
		x.Forward()
	}).ReconcileOnce(0)
	if repeats.Load() != 2 {
		t.Errorf("want the list and the apply sent once more each, got %d requests", repeats.Load())
	}
	harness.WantStrings(t, "errors", harness.Gist(events, api.EventError))
	harness.WantStrings(t, "rows about the connection", harness.Gist(events, api.EventConnection), "Connection Throttled")
}
