package watch_test

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

// A proxy stands between a hub and the real API server, to count requests and to cause faults.
type proxy struct {
	server *httptest.Server
	// requests has a line for each: "list", "watch" or "probe", and its URL.
	requests            journal
	watches, conns      atomic.Int64
	down, silent        atomic.Bool
	interceptor         atomic.Pointer[interceptor]
	heldLists, heldNews gate
}

// An interceptor may change a request, or return an error to answer it with.
type interceptor func(verb string, r *http.Request) *apierrors.StatusError

func newProxy(t testing.TB) *proxy {
	t.Helper()
	p := &proxy{}
	target, err := url.Parse(server.Config.Host)
	check(t, err)
	transport, err := rest.TransportFor(server.Config)
	check(t, err)
	quiet := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:      transport,
		FlushInterval:  -1,
		ErrorLog:       quiet,
		ModifyResponse: p.delay,
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the hub sent %s %s", r.Method, r.URL)
		}
		p.serve(forward, w, r)
	}))
	p.server.Listener = listener{p.server.Listener, p}
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	t.Cleanup(func() {
		p.server.CloseClientConnections()
		p.server.Close()
	})
	return p
}

func (p *proxy) config() *rest.Config {
	return &rest.Config{Host: p.server.URL, QPS: -1, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
}

func verbOf(r *http.Request) string {
	switch {
	case r.URL.Path == "/readyz":
		return "probe"
	case r.URL.Query().Has("watch"):
		return "watch"
	default:
		return "list"
	}
}

func (p *proxy) serve(forward http.Handler, w http.ResponseWriter, r *http.Request) {
	verb := verbOf(r)
	p.requests.add(verb + " " + r.URL.String())
	if intercept := p.interceptor.Load(); intercept != nil {
		if err := (*intercept)(verb, r); err != nil {
			status := err.Status()
			status.APIVersion, status.Kind = "v1", "Status"
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(int(status.Code))
			_ = json.NewEncoder(w).Encode(status)
			return
		}
	}
	if verb == "watch" {
		p.watches.Add(1)
		defer p.watches.Add(-1)
	}
	forward.ServeHTTP(w, r)
}

func (p *proxy) intercept(f interceptor) { p.interceptor.Store(&f) }

// cut drops every connection and takes no new one until restore.
func (p *proxy) cut() {
	p.down.Store(true)
	p.server.CloseClientConnections()
}

func (p *proxy) restore() {
	p.down.Store(false)
	p.silent.Store(false)
}

// delay holds back what the server has answered.
func (p *proxy) delay(response *http.Response) error {
	ctx := response.Request.Context()
	switch verbOf(response.Request) {
	case "watch":
		response.Body = gatedBody{response.Body, ctx, &p.heldNews}
	case "list":
		p.heldLists.pass(ctx)
	}
	return nil
}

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

type gatedBody struct {
	io.ReadCloser
	ctx  context.Context
	gate *gate
}

func (b gatedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.gate.pass(b.ctx)
	return n, err
}

type listener struct {
	net.Listener
	proxy *proxy
}

func (l listener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if !l.proxy.down.Load() {
			l.proxy.conns.Add(1)
			return &conn{Conn: c, proxy: l.proxy}, nil
		}
		_ = c.Close()
	}
}

// A conn that has met the proxy's silence stays silent.
type conn struct {
	net.Conn
	proxy  *proxy
	silent atomic.Bool
	closed sync.Once
}

func (c *conn) Write(data []byte) (int, error) {
	if c.proxy.silent.Load() || c.silent.Load() {
		c.silent.Store(true)
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *conn) Close() error {
	c.closed.Do(func() { c.proxy.conns.Add(-1) })
	return c.Conn.Close()
}
