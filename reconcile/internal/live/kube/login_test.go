package kube

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
)

// withPlugin returns a transport on which plugin stands where client-go runs a credential plugin.
func withPlugin(plugin func() error, server roundTripper) http.RoundTripper {
	config := &rest.Config{ExecProvider: &clientcmdapi.ExecConfig{}}
	guard := Guard(config, ReadOnly, 16, nil).WrapTransport(server)
	return NewLogin(config).Wrap(roundTripper(func(r *http.Request) (*http.Response, error) {
		if err := plugin(); err != nil {
			return nil, err
		}
		return guard.RoundTrip(r)
	}))
}

func TestAFailingLoginBacksOffAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs, expired, began := 0, errors.New("expired"), time.Now()
		transport := withPlugin(func() error { runs++; return expired }, answer)
		for ; time.Since(began) < time.Minute; time.Sleep(250 * time.Millisecond) {
			var requests sync.WaitGroup
			for range 10 {
				requests.Go(func() {
					if err := roundTrip(t.Context(), transport, http.MethodGet, ""); !fault.IsLoginFailure(err) {
						t.Errorf("got %v", err)
					}
				})
			}
			requests.Wait()
		}
		if runs != 6 { // at 0, 1, 3, 7, 15 and 31 s
			t.Errorf("the plugin ran %d times in a minute", runs)
		}
		expired = nil
		time.Sleep(lastLoginDelay)
		if err := roundTrip(t.Context(), transport, http.MethodGet, ""); err != nil {
			t.Errorf("after a new login: got %v", err)
		}
	})
}

func TestAHungLoginEndsWithTheRequestsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		released := make(chan struct{})
		defer close(released)
		transport := withPlugin(func() error { <-released; return nil }, answer)
		for range 2 { // the second waits for its turn
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if err := roundTrip(ctx, transport, http.MethodGet, ""); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
			cancel()
		}
	})
}

func TestOnlyAFirstLoginMayTakeAnyTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := withPlugin(func() error { time.Sleep(time.Hour); return nil }, answer)
		if err := roundTrip(t.Context(), transport, http.MethodGet, ""); err != nil {
			t.Errorf("at first: got %v", err)
		}
		began := time.Now()
		if err := roundTrip(t.Context(), transport, http.MethodGet, ""); !fault.IsLoginFailure(err) || time.Since(began) != defaultTimeout {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
		time.Sleep(time.Hour)
	})
}

func TestALostServerIsNoFailedLogin(t *testing.T) {
	lost := errors.New("connection refused")
	transport := withPlugin(func() error { return nil }, func(*http.Request) (*http.Response, error) { return nil, lost })
	if err := roundTrip(t.Context(), transport, http.MethodGet, ""); !errors.Is(err, lost) || fault.IsLoginFailure(err) {
		t.Errorf("got %v", err)
	}
}
