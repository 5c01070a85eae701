package main_test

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
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// storefrontSandbox has the benchmark's graph, in a group of its own, in graph.yaml.
func storefrontSandbox(t testing.TB) *sandbox {
	t.Helper()
	s := newSandbox(t)
	text, err := os.ReadFile("bench/storefront.yaml")
	check(t, err)
	s.write("graph.yaml", strings.Replace(string(text), "kind: Storefront", "kind: Storefront\n    group: $NS.example.com", 1))
	s.settle(0)
	return s
}

func (s *sandbox) storefronts(prefix string, n int, spec string) {
	s.t.Helper()
	for i := range n {
		s.apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1alpha1, kind: Storefront, metadata: {name: %s%d}, spec: {%s}}`, prefix, i, spec))
	}
}

func TestRequestCounts(t *testing.T) {
	t.Parallel()
	const fleet = 10
	s := storefrontSandbox(t)
	// A watch is opened some time after its list, so only the restart counts those.
	during := func(action func()) []cluster.Request {
		return filter(s.requestsDuring(action), func(r cluster.Request) bool { return r.Verb != "watch" })
	}
	repair := func(p *process, name string) {
		s.patch("ConfigMap/"+name+"-settings", `data: {greeting: scribble}`)
		p.awaitEvent(reconcile.EventRepair, name+"-settings")
	}
	s.storefronts("first", 1, "")
	p := s.foreground("reconcile", 1)

	created := during(func() {
		s.storefronts("shop", fleet, "")
		for range fleet {
			p.awaitEvent(reconcile.EventReady)
		}
	})
	if len(created) != 9*fleet {
		t.Errorf("want six children, a finalizer, an inventory and a status for each of %d instances, got %d requests: %v", fleet, len(created), created)
	}

	s.storefronts("gated", 3, "gated: true")
	for range 3 {
		p.awaitEvent(reconcile.EventWait, "availableReplicas")
	}
	// The repairs are also the fence that shows that waiting costs nothing.
	repairs := during(func() {
		for _, name := range []string{"shop0", "shop1", "gated0", "shop2"} {
			repair(p, name)
		}
		p.interrupt()
	})
	if len(repairs) != 4 {
		t.Errorf("want one request for each of four repairs, got %v", repairs)
	}
	if retries := strings.Count(p.stdout.String(), `"reason":"Retry"`); retries > 0 {
		t.Errorf("waiting set %d timers", retries)
	}

	restart := s.requestsDuring(func() { s.foreground("reconcile", 1+fleet).interrupt() })
	counted := filter(restart, func(r cluster.Request) bool { return r.Resource != "" })
	if writes := filter(restart, cluster.Request.IsWrite); len(counted) > 30 || len(writes) > 0 {
		t.Errorf("a restart took %d requests, %d of them writes: %v", len(counted), len(writes), counted)
	}
	t.Logf("a restart took %d requests, and %d for discovery", len(counted), len(restart)-len(counted))
}

func TestConcurrencyBoundsTheRequestsInFlight(t *testing.T) {
	t.Parallel()
	s := storefrontSandbox(t)
	s.storefronts("shop", 8, "")
	var mu sync.Mutex
	var inFlight, peak int
	add := func(n int) {
		mu.Lock()
		defer mu.Unlock()
		inFlight += n
		peak = max(peak, inFlight)
	}
	s.intercepted(func(x exchange) {
		add(1)
		answer := x.serve()
		add(-1)
		answer()
	}).settle(0, "--concurrency=3")
	if add(0); peak != 3 {
		t.Errorf("got at most %d requests in flight, want 3", peak)
	}
}

func TestQPSPacesEveryRequestButWatches(t *testing.T) {
	t.Parallel()
	const qps = 20
	s := storefrontSandbox(t)
	s.storefronts("shop", 4, "")
	var requests atomic.Int32
	began := time.Now()
	s.intercepted(func(x exchange) {
		// A second's worth may go out at once.
		if n, elapsed := requests.Add(1), time.Since(began); float64(n) > qps*(1+elapsed.Seconds()) {
			t.Errorf("request %d came after only %v", n, elapsed)
		}
		x.forward()
	}).settle(0, fmt.Sprint("--qps=", qps))
	if requests.Load() < 2*qps {
		t.Errorf("%d requests are too few to tell", requests.Load())
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "")
	var refused sync.Map
	var repeats atomic.Int32
	events := s.intercepted(func(x exchange) {
		if strings.Contains(x.URL.Path, "/configmaps") {
			at, again := refused.LoadOrStore(x.Method, time.Now())
			if !again {
				x.client.Header().Set("Retry-After", "1")
				http.Error(x.client, "Too many requests, please try again later.", http.StatusTooManyRequests)
				return
			}
			if repeats.Add(1); time.Since(at.(time.Time)) < time.Second {
				t.Errorf("%s %s came again too soon", x.Method, x.URL.Path)
			}
		}
		x.forward()
	}).settle(0)
	if repeats.Load() != 2 {
		t.Errorf("want the list and the apply sent once more each, got %d requests", repeats.Load())
	}
	wantStrings(t, "errors", gist(events, reconcile.EventError))
}
