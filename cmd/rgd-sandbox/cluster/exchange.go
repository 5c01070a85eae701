package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An Exchange is a request on its way through a [Proxy]. The handler may change
// it, and then forwards, serves or refuses it.
type Exchange struct {
	*http.Request
	// Payload is the request's body.
	Payload []byte
	// Client takes the answer.
	Client   http.ResponseWriter
	upstream http.Handler
}

// IsWrite reports whether the request is anything but a GET.
func (x Exchange) IsWrite() bool { return x.Method != http.MethodGet }

// IsWatch reports whether the request opens a watch.
func (x Exchange) IsWatch() bool { return x.URL.Query().Has("watch") }

// Targets reports whether the request's path ends in suffix.
func (x Exchange) Targets(suffix string) bool { return strings.HasSuffix(x.URL.Path, suffix) }

// Forward lets the server answer, and returns when the answer has ended.
func (x Exchange) Forward() { x.upstream.ServeHTTP(x.Client, x.Request) }

// ForwardAfter is Forward, and calls wait before each piece of the answer's body.
// That is how a watch comes to lag.
func (x Exchange) ForwardAfter(wait func()) {
	x.upstream.ServeHTTP(waitingWriter{x.Client, wait}, x.Request)
}

type waitingWriter struct {
	http.ResponseWriter
	wait func()
}

func (w waitingWriter) Write(data []byte) (int, error) {
	w.wait()
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the proxy flush.
func (w waitingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Misroute answers as a gateway does that has lost its route: with a plain 404.
func (x Exchange) Misroute() { http.NotFound(x.Client, x.Request) }

// Serve lets the server act, and returns the means to pass on its answer. It
// waits for the whole answer, so it is not for a watch.
func (x Exchange) Serve() (answer func()) {
	reply := httptest.NewRecorder()
	x.upstream.ServeHTTP(reply, x.Request)
	return func() {
		maps.Copy(x.Client.Header(), reply.Header())
		x.Client.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(x.Client) // the client may be gone
	}
}

// Refuse answers in the server's place, with a failure that has no reason.
func (x Exchange) Refuse(code int32, message string) {
	x.RefuseWith(metav1.Status{Status: metav1.StatusFailure, Code: code, Message: message})
}

// RefuseWith answers in the server's place.
func (x Exchange) RefuseWith(status metav1.Status) {
	status.APIVersion, status.Kind = "v1", "Status"
	x.Client.Header().Set("Content-Type", "application/json")
	x.Client.WriteHeader(int(status.Code))
	_ = json.NewEncoder(x.Client).Encode(status) // the client may be gone
}

// OutlivingClient returns the same exchange, to be served even if the client disconnects.
func (x Exchange) OutlivingClient() Exchange {
	x.Request = x.Clone(context.WithoutCancel(x.Context()))
	return x
}
