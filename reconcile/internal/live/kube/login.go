package kube

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
)

const firstLoginDelay, lastLoginDelay = time.Second, 30 * time.Second

// A Login wraps client-go's authentication for all clients of a command, and adds back-off and cancellation. On its own,
// client-go runs a failing credential plugin again for every request, one after the other, and ignores the requests' contexts.
type Login struct {
	// Refused is raised when the server answers 401.
	Refused pace.Signal

	hasPlugin bool
	// turn is a lock that a request holds until it has its credentials. It also guards failure, failures and retryAt.
	turn     chan struct{}
	failure  error
	failures int
	retryAt  time.Time

	// timeout limits the wait for credentials, but only once hasWorked is set: the first login may be interactive.
	timeout   time.Duration
	hasWorked atomic.Bool
}

// NewLogin returns a Login for the credentials in config.
func NewLogin(config *rest.Config) *Login {
	return &Login{
		Refused: pace.NewSignal(), hasPlugin: config.ExecProvider != nil || config.AuthProvider != nil,
		turn: make(chan struct{}, 1), timeout: cmp.Or(config.Timeout, defaultTimeout),
	}
}

// HTTPClient returns a client for a config from [Guard].
func (l *Login) HTTPClient(config *rest.Config) (*http.Client, error) {
	transport, err := rest.TransportFor(config)
	return &http.Client{Transport: l.Wrap(transport)}, err
}

// Wrap wraps the outermost transport of a config from [Guard].
func (l *Login) Wrap(next http.RoundTripper) http.RoundTripper { return loginTransport{l, next} }

type loginTransport struct {
	login *Login
	next  http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the underlying transport.
func (t loginTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t loginTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	send := t.next.RoundTrip
	if t.login.hasPlugin {
		send = t.sendInTurn
	}
	response, err := send(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		t.login.Refused.Raise()
	}
	return response, err
}

var errLoginHangs = fault.LoginError{Err: errors.New("the credential plugin does not answer")}

// sendInTurn sends a request once no other request is waiting for credentials. If the plugin hangs, it gives up, and never sends it.
func (t loginTransport) sendInTurn(request *http.Request) (*http.Response, error) {
	ctx, giveUp := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.login.timeout, func() {
		if t.login.hasWorked.Load() {
			giveUp(errLoginHangs)
		}
	})
	defer timer.Stop()
	select {
	case t.login.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	type answer struct {
		response *http.Response
		err      error
	}
	answered := make(chan answer)
	go func() {
		response, err := t.send(request.WithContext(ctx), func() { timer.Stop() })
		select {
		case answered <- answer{response, err}:
		case <-ctx.Done():
			if err == nil {
				_ = response.Body.Close()
			}
		}
	}()
	select {
	case a := <-answered:
		if a.err != nil {
			giveUp(nil)
			return nil, a.err
		}
		a.response.Body = closeHook{a.response.Body, func() { giveUp(nil) }}
		return a.response, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

type loggedInKey struct{}

// noteLoggedIn signals that a request has its credentials. The guard calls it, because it runs after client-go's authentication.
func noteLoggedIn(ctx context.Context) {
	if note, ok := ctx.Value(loggedInKey{}).(func()); ok {
		note()
	}
}

// send must be called with the turn held. It releases the turn when the request has its credentials, or has failed.
func (t loginTransport) send(request *http.Request, onLogin func()) (*http.Response, error) {
	l, loggedIn := t.login, false
	endTurn := sync.OnceFunc(func() { <-l.turn })
	defer endTurn()
	if time.Now().Before(l.retryAt) {
		return nil, l.failure
	}
	note := sync.OnceFunc(func() {
		loggedIn, l.failures = true, 0
		l.hasWorked.Store(true)
		onLogin()
		endTurn()
	})
	response, err := t.next.RoundTrip(request.WithContext(context.WithValue(request.Context(), loggedInKey{}, note)))
	if loggedIn || err == nil {
		return response, err
	}
	l.failure, l.retryAt = fault.LoginError{Err: err}, time.Now().Add(pace.Doubled(firstLoginDelay, l.failures, lastLoginDelay))
	l.failures++
	return nil, l.failure
}
