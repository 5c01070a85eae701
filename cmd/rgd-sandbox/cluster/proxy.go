package cluster

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// ProxyOptions configure [StartProxy].
type ProxyOptions struct {
	// Handle is given every request, each on a goroutine of its own.
	Handle func(Exchange)
	// HTTP2 serves TLS and HTTP/2, so that a client's requests share one
	// connection. Otherwise the proxy serves plain HTTP/1.1.
	HTTP2 bool
}

// A Proxy stands on loopback between a client and the API server, to see
// requests and to cause faults. Its methods are safe for concurrent use.
type Proxy struct {
	server       *httptest.Server
	conns        atomic.Int64
	down, silent atomic.Bool
}

// StartProxy returns a proxy that forwards with upstream's credentials. The
// caller must call [Proxy.Close].
func StartProxy(upstream *rest.Config, opts ProxyOptions) (*Proxy, error) {
	target, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      quiet,
	}
	p := &Proxy{}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client is gone
		}
		r.Body = io.NopCloser(bytes.NewReader(payload))
		opts.Handle(Exchange{Request: r, Payload: payload, Client: w, upstream: forward})
	}))
	p.server.Listener = proxyListener{p.server.Listener, p}
	p.server.EnableHTTP2, p.server.Config.ErrorLog = opts.HTTP2, quiet
	if opts.HTTP2 {
		p.server.StartTLS()
	} else {
		p.server.Start()
	}
	return p, nil
}

// Config returns a new configuration for a client of the proxy, with no rate limit.
func (p *Proxy) Config() *rest.Config {
	return &rest.Config{Host: p.server.URL, QPS: -1, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
}

// Conns counts the connections that are open.
func (p *Proxy) Conns() int64 { return p.conns.Load() }

// Cut drops every connection, and takes no new one until [Proxy.Restore].
func (p *Proxy) Cut() {
	p.down.Store(true)
	p.server.CloseClientConnections()
}

// Silence swallows all that is sent to clients until [Proxy.Restore], and closes
// nothing. A connection that has met the silence stays silent.
func (p *Proxy) Silence() { p.silent.Store(true) }

// Restore ends a cut and a silence.
func (p *Proxy) Restore() {
	p.down.Store(false)
	p.silent.Store(false)
}

// Close drops every connection, and waits for the handlers to return.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

type proxyListener struct {
	net.Listener
	proxy *Proxy
}

func (l proxyListener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if !l.proxy.down.Load() {
			l.proxy.conns.Add(1)
			return &proxyConn{Conn: c, proxy: l.proxy}, nil
		}
		_ = c.Close()
	}
}

type proxyConn struct {
	net.Conn
	proxy  *Proxy
	silent atomic.Bool
	closed sync.Once
}

func (c *proxyConn) Write(data []byte) (int, error) {
	if c.proxy.silent.Load() || c.silent.Load() {
		c.silent.Store(true)
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *proxyConn) Close() error {
	c.closed.Do(func() { c.proxy.conns.Add(-1) })
	return c.Conn.Close()
}
