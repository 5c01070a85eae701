package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// defaultTimeout is a little over the 34 s that the API server gives a write.
const defaultTimeout = 40 * time.Second

// Access says which requests a command may send.
type Access int

// The levels of access.
const (
	ReadOnly Access = iota
	DryRunOnly
	ReadWrite
)

// ErrNotAllowed is returned for a request that the command's [Access] does not allow.
var ErrNotAllowed = errors.New("this command is not allowed to write to the cluster")

type fenceKey struct{}

// Fenced returns a context whose writes call mayWrite just before they are sent, and fail if it returns an error.
func Fenced(ctx context.Context, mayWrite func() error) context.Context {
	return context.WithValue(ctx, fenceKey{}, mayWrite)
}

// Guard returns a copy of config whose clients reject the requests that access does not allow. Together they
// keep at most concurrency requests in flight, each with a timeout. Watches count against neither limit.
// If the server begins to answer 429, they keep fewer in flight and call throttled, which may be nil.
func Guard(config *rest.Config, access Access, concurrency int, throttled func()) *rest.Config {
	config = rest.CopyConfig(config)
	if config.QPS <= 0 {
		config.QPS = -1
	} else if config.RateLimiter == nil {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, max(config.Burst, 1))
	}
	slots, timeout := newSlots(concurrency), cmp.Or(config.Timeout, defaultTimeout)
	slots.throttled = throttled
	if access == DryRunOnly { // a plan needs every answer, so there is no point in reserving slots for other resources
		slots.laneSize = concurrency
	}
	config.Timeout = 0
	config.WarningHandlerWithContext = newWarningRouter(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &guard{next: next, access: access, slots: slots, timeout: timeout}
	})
	return config
}

type guard struct {
	next    http.RoundTripper
	access  Access
	slots   *slots
	timeout time.Duration
}

func (g *guard) RoundTrip(request *http.Request) (*http.Response, error) {
	noteLoggedIn(request.Context())
	query := request.URL.Query()
	isQuestion := request.Method == http.MethodGet || request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, accessReviewPath)
	allowed := isQuestion || g.access == ReadWrite || g.access == DryRunOnly && query.Has("dryRun")
	if !allowed {
		return nil, ErrNotAllowed
	}
	if query.Get("watch") == "true" {
		return g.next.RoundTrip(request)
	}

	release, err := g.slots.acquire(request.Context())
	if err != nil {
		return nil, err
	}
	if mayWrite, fenced := request.Context().Value(fenceKey{}).(func() error); fenced && request.Method != http.MethodGet {
		if err := mayWrite(); err != nil {
			release(0)
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(request.Context(), g.timeout)
	response, err := g.next.RoundTrip(request.WithContext(ctx))
	throttled := throttledFor(response)
	done := sync.OnceFunc(func() { cancel(); release(throttled) })
	if err != nil {
		done()
		return nil, err
	}
	if request.Method != http.MethodGet && !holdsWarnings(request.Context()) {
		response.Header.Del("Warning") // it may quote a secret from the request, and the caller will not mask it
	}
	response.Body = closeHook{response.Body, done}
	return response, nil
}

// throttledFor returns how long a response, which may be nil, asks the client to wait. It returns 0 unless the server is overloaded.
func throttledFor(response *http.Response) time.Duration {
	if response == nil || response.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	body := bufio.NewReader(response.Body)
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	if start, _ := body.Peek(body.Size()); bytes.Contains(start, []byte("storage is (re)initializing")) { // the watch cache of a new CRD
		return 0
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return time.Duration(min(max(seconds, 1), 60)) * time.Second
}

// WrappedRoundTripper lets client-go reach the underlying transport.
func (g *guard) WrappedRoundTripper() http.RoundTripper { return g.next }

type closeHook struct {
	io.ReadCloser
	done func()
}

func (c closeHook) Close() error {
	defer c.done()
	return c.ReadCloser.Close()
}
