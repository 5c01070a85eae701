package watch_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// A proxy counts a hub's requests, refuses them and holds their answers back.
type proxy struct {
	*cluster.Proxy
	// requests has a line for each: "list", "watch" or "probe", and its URL.
	requests            journal
	watches             atomic.Int64
	interceptor         atomic.Pointer[interceptor]
	heldLists, heldNews gate
}

// An interceptor may change a request, or return an error to answer it with.
type interceptor func(verb string, r *http.Request) *apierrors.StatusError

func newProxy(t testing.TB) *proxy {
	t.Helper()
	p := &proxy{}
	var err error
	p.Proxy, err = cluster.StartProxy(server.Config, cluster.ProxyOptions{HTTP2: true, Handle: func(x cluster.Exchange) {
		if x.IsWrite() {
			t.Errorf("the hub sent %s %s", x.Method, x.URL)
		}
		p.serve(x)
	}})
	check(t, err)
	t.Cleanup(p.Close)
	return p
}

func verbOf(x cluster.Exchange) string {
	switch {
	case x.URL.Path == "/readyz":
		return "probe"
	case x.IsWatch():
		return "watch"
	default:
		return "list"
	}
}

func (p *proxy) serve(x cluster.Exchange) {
	verb := verbOf(x)
	p.requests.add(verb + " " + x.URL.String())
	if intercept := p.interceptor.Load(); intercept != nil {
		if err := (*intercept)(verb, x.Request); err != nil {
			x.RefuseWith(err.Status())
			return
		}
	}
	switch verb {
	case "watch":
		p.watches.Add(1)
		defer p.watches.Add(-1)
		defer p.heldNews.pass(x.Context()) // the end of a watch is news too
		x.Client = gatedWriter{x.Client, x.Context(), &p.heldNews}
		x.Forward()
	case "list":
		answer := x.Serve()
		p.heldLists.pass(x.Context())
		answer()
	default:
		x.Forward()
	}
}

func (p *proxy) intercept(f interceptor) { p.interceptor.Store(&f) }

// A gate is open unless it has been shut.
type gate struct {
	mu      sync.Mutex
	opened  chan struct{}
	waiting atomic.Int64
}

// shut stops all who come until open is called.
func (g *gate) shut() (open func()) {
	opened := make(chan struct{})
	g.set(opened)
	return func() { close(opened) }
}

// set(nil) lets newcomers pass, while those who wait go on waiting.
func (g *gate) set(opened chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.opened = opened
}

func (g *gate) pass(ctx context.Context) {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened == nil {
		return
	}
	g.waiting.Add(1)
	defer g.waiting.Add(-1)
	select {
	case <-opened:
	case <-ctx.Done():
	}
}

func (g *gate) await(t testing.TB, count int64) {
	t.Helper()
	eventually(t, "replies to be held back", func() bool { return g.waiting.Load() >= count })
}

// A gatedWriter passes a gate before each write.
type gatedWriter struct {
	http.ResponseWriter
	ctx  context.Context
	gate *gate
}

// WriteHeader opens the watch at once. The proxy's own flush of the header races
// with the first event, and would wait behind that one at the gate.
func (w gatedWriter) WriteHeader(code int) {
	w.ResponseWriter.WriteHeader(code)
	_ = http.NewResponseController(w.ResponseWriter).Flush() // it fails only for a client that has left
}

func (w gatedWriter) Write(data []byte) (int, error) {
	w.gate.pass(w.ctx)
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the proxy flush.
func (w gatedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
