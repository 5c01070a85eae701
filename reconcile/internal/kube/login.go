package kube

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/pace"
)

const firstLoginDelay, lastLoginDelay = time.Second, 30 * time.Second

// A Login stands outside client-go's authentication, for all clients of a command. Left
// alone, that runs a failing credential plugin again for every request, one after the
// other, and ignores their contexts.
type Login struct {
	// Refused is raised when the server answers 401.
	Refused pace.Signal

	hasPlugin bool
	// turn is held from before a request asks for credentials until it has them. It guards the rest.
	turn     chan struct{}
	failure  error
	failures int
	retryAt  time.Time
}

// NewLogin returns the login of a config.
func NewLogin(config *rest.Config) *Login {
	return &Login{Refused: pace.NewSignal(), hasPlugin: config.ExecProvider != nil || config.AuthProvider != nil, turn: make(chan struct{}, 1)}
}

// HTTPClient returns a client for a config from [Guard].
func (l *Login) HTTPClient(config *rest.Config) (*http.Client, error) {
	transport, err := rest.TransportFor(config)
	return &http.Client{Transport: l.Wrap(transport)}, err
}

// Wrap goes around the whole transport of a config from [Guard].
func (l *Login) Wrap(next http.RoundTripper) http.RoundTripper { return loginTransport{l, next} }

type loginTransport struct {
	login *Login
	next  http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the connections below.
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

// sendInTurn leaves a plugin that hangs behind when the request's context ends.
func (t loginTransport) sendInTurn(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	select {
	case t.login.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	type answer struct {
		response *http.Response
		err      error
	}
	answered := make(chan answer)
	go func() {
		response, err := t.send(request)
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
		return a.response, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type loggedInKey struct{}

// noteLoggedIn is called by the guard, which a request reaches only with its credentials.
func noteLoggedIn(ctx context.Context) {
	if note, ok := ctx.Value(loggedInKey{}).(func()); ok {
		note()
	}
}

// send begins with the turn, and gives it up.
func (t loginTransport) send(request *http.Request) (*http.Response, error) {
	l, loggedIn := t.login, false
	endTurn := sync.OnceFunc(func() { <-l.turn })
	defer endTurn()
	if time.Now().Before(l.retryAt) {
		return nil, l.failure
	}
	note := sync.OnceFunc(func() {
		loggedIn, l.failures = true, 0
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
