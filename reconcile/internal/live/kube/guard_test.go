package kube

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func answer(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// roundTrip opens no connection: the transport under the guard is a function.
func roundTrip(ctx context.Context, guard http.RoundTripper, method, query string) error {
	request, err := http.NewRequestWithContext(ctx, method, "/api?"+query, nil)
	if err != nil {
		return err
	}
	response, err := guard.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestGuardRefusesWhatAccessDoesNotAllow(t *testing.T) {
	for _, tc := range []struct {
		method, query string
		least         Access
	}{
		{http.MethodGet, "", ReadOnly},
		{http.MethodGet, "watch=true", ReadOnly},
		{http.MethodPatch, "dryRun=All", DryRunOnly},
		{http.MethodPatch, "", ReadWrite},
		{http.MethodPost, "watch=true", ReadWrite},
		{http.MethodPut, "", ReadWrite},
		{http.MethodDelete, "", ReadWrite},
	} {
		for _, access := range []Access{ReadOnly, DryRunOnly, ReadWrite} {
			guard := Guard(&rest.Config{}, access, 1, nil).WrapTransport(roundTripper(answer))
			if err := roundTrip(t.Context(), guard, tc.method, tc.query); (err == nil) != (access >= tc.least) {
				t.Errorf("%s ?%s with access %d: got %v", tc.method, tc.query, access, err)
			}
		}
	}
}

func TestAFenceStopsWritesAndNoReads(t *testing.T) {
	over := errors.New("the term is over")
	guard, ctx := Guard(&rest.Config{}, ReadWrite, 1, nil).WrapTransport(roundTripper(answer)), Fenced(t.Context(), func() error { return over })
	if err := roundTrip(ctx, guard, http.MethodDelete, ""); !errors.Is(err, over) {
		t.Errorf("a write got %v", err)
	}
	if err := roundTrip(ctx, guard, http.MethodGet, ""); err != nil {
		t.Errorf("a read got %v", err)
	}
}

func TestAWarningAboutAWriteGetsOnlyToWhoWillMaskIt(t *testing.T) {
	var header http.Header
	guard := Guard(&rest.Config{}, ReadWrite, 1, nil).WrapTransport(roundTripper(func(*http.Request) (*http.Response, error) {
		header = http.Header{"Warning": {`299 - "weak"`}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: http.NoBody}, nil
	}))
	holding, _ := HoldWarnings(t.Context())
	for ctx, want := range map[context.Context]int{t.Context(): 0, holding: 1} {
		if err := roundTrip(ctx, guard, http.MethodPatch, ""); err != nil || len(header) != want {
			t.Errorf("got %v and %v, want %d warnings", header, err, want)
		}
	}
}

func TestGuardTimesOutAllButWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := Guard(&rest.Config{Timeout: time.Second}, ReadOnly, 1, nil).WrapTransport(roundTripper(func(r *http.Request) (*http.Response, error) {
			select {
			case <-time.After(time.Hour):
				return answer(r)
			case <-r.Context().Done():
				return nil, r.Context().Err()
			}
		}))
		for range 2 { // the first must give its slot back
			if err := roundTrip(t.Context(), guard, http.MethodGet, ""); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		}
		if err := roundTrip(t.Context(), guard, http.MethodGet, "watch=true"); err != nil {
			t.Errorf("a watch got %v", err)
		}
	})
}

func TestSlotsLeaveRoomForOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(16)
		var releases []func(time.Duration)
		fill := func(ctx context.Context, resource string, want int) {
			t.Helper()
			ctx, cancel := context.WithTimeout(withResource(ctx, schema.GroupVersionResource{Resource: resource}), time.Second)
			defer cancel()
			before := len(releases)
			for release, err := s.acquire(ctx); err == nil; release, err = s.acquire(ctx) {
				releases = append(releases, release)
			}
			if got := len(releases) - before; got != want {
				t.Errorf("%s got %d slots, want %d", resource, got, want)
			}
		}
		for range 2 {
			fill(Bulk(t.Context()), "secrets", 12)
			fill(Bulk(t.Context()), "configmaps", 2)
			fill(t.Context(), "secrets", 2)
			for _, release := range releases {
				release(0)
			}
			releases = nil
		}
	})
}

func TestA429ReducesTheRequestsInFlightUntilTheServerRecovers(t *testing.T) {
	for body, wantReports := range map[string]int32{
		"Too many requests, please try again later.": 1, `{"message": "API rate limit exceeded"}`: 1, `{"kind": "Status", "message": "storage is (re)initializing"}`: 0,
	} {
		synctest.Test(t, func(t *testing.T) {
			var admits, inFlight, peak, refused, reports atomic.Int32
			guard := Guard(&rest.Config{}, DryRunOnly, 16, func() { reports.Add(1) }).WrapTransport(roundTripper(func(r *http.Request) (*http.Response, error) {
				defer inFlight.Add(-1)
				n := inFlight.Add(1)
				if n > admits.Load() {
					refused.Add(1)
					return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
				}
				if n == 16 {
					peak.Store(n)
				}
				time.Sleep(10 * time.Millisecond)
				return answer(r)
			}))
			send := func(n int) {
				pace.Map(32, make([]struct{}, n), func(struct{}) error { return roundTrip(t.Context(), guard, http.MethodGet, "") })
			}

			admits.Store(2)
			send(2000)
			if got := refused.Load(); (got < 40) != (wantReports > 0) {
				t.Errorf("%s: the server refused %d of 2000 requests", body, got)
			}
			admits.Store(16)
			send(20_000)
			if peak.Load() != 16 || reports.Load() != wantReports {
				t.Errorf("%s: got a peak of %d and %d reports, want 16 and %d", body, peak.Load(), reports.Load(), wantReports)
			}
		})
	}
}
