//go:build !noserver

package pass_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestAnErrorIsRetriedWithBackOffAndItsRowsFold(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	var tries atomic.Int32
	p := s.Intercepted(func(x cluster.Exchange) {
		if x.IsWrite() && x.Targets("/a-base") && tries.Add(1) <= 3 {
			x.Refuse(http.StatusInternalServerError, "etcd is having a bad day")
		} else {
			x.Forward()
		}
	}).Foreground("reconcile", 1)
	events := p.Interrupt().Events()

	retries := harness.OfType(events, api.EventRequeue)
	harness.WantStrings(t, "requeues", harness.Gist(retries, api.EventRequeue), "Requeue Retry", "Requeue Retry", "Requeue Retry")
	var last time.Duration
	for i, retry := range retries {
		delay, err := time.ParseDuration(strings.TrimPrefix(retry.Message, fmt.Sprintf("retry %d in ", i+1)))
		if err != nil || delay <= last {
			t.Errorf("got %q after a delay of %v", retry.Message, last)
		}
		last = delay
	}
	failures, total := harness.OfType(events, api.EventError), 0
	for _, e := range failures {
		total += max(e.Count, 1)
	}
	if total != 3 || failures[0].Message != "etcd is having a bad day; will retry" || failures[1].Count == 0 {
		t.Errorf("want one error and a count of two more, got %+v", failures)
	}
}

func TestOnceGivesAPassingErrorThreeTries(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("a", "")
	var tries atomic.Int32
	s.Intercepted(func(x cluster.Exchange) {
		if x.IsWrite() && x.Targets("/a-base") {
			tries.Add(1)
			x.Refuse(http.StatusInternalServerError, "no")
		} else {
			x.Forward()
		}
	}).ReconcileOnce(1)
	if tries.Load() != 3 {
		t.Errorf("got %d tries", tries.Load())
	}
}

func TestAPermanentRefusalIsReportedOnceAndWaitsForAChange(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, strings.ReplaceAll(harness.KitWeb, "app: web", `app: "${schema.spec.text}"`))
	s.Kit("a", "")
	p := s.Foreground("reconcile", 1)
	for _, tc := range []struct{ spec, message string }{
		{"text: other", "spec.selector is immutable"},
		{"size: -1", "spec.replicas: Invalid value: -1: must be greater than or equal to 0"},
	} {
		writes := s.WritesDuring(func() {
			s.Kit("a", tc.spec)
			if got := p.AwaitEvent(api.EventError).Message; got != tc.message+"; waiting for a change" {
				t.Errorf("got %q, want %q", got, tc.message)
			}
			s.Patch("Deployment/a", fmt.Sprintf("status: {replicas: %d}", len(tc.spec)), "status")
			p.AwaitEvent(api.EventRequeue, "child changed: status")
			s.Scribble(p, "a")
		})
		if tries := harness.Filter(writes, func(r cluster.Request) bool { return r.Resource == "deployments" }); len(tries) != 1 {
			t.Errorf("got the tries %v", tries)
		}
	}
	s.Kit("a", "size: 3")
	p.AwaitEvent(api.EventReady)
	if rows := harness.Gist(p.Interrupt().Events(), api.EventError); len(rows) != 2 || strings.Contains(p.Output(), `"Retry"`) {
		t.Errorf("want two errors and no retry:\n%s", p.Wait())
	}
}

func TestAHungRequestHoldsUpNobodyElseAndTimesOut(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t)
	s.Kit("stuck", "")
	var first atomic.Bool
	hung := make(chan struct{}, 1)
	hanging := s.Intercepted(func(x cluster.Exchange) {
		if x.IsWrite() && x.Targets("/stuck-base") && first.CompareAndSwap(false, true) {
			hung <- struct{}{}
			<-x.Context().Done()
		} else {
			x.Forward()
		}
	})
	p := hanging.Foreground("reconcile", 0, "--shutdown-timeout=100ms")
	<-hung
	s.Kit("a", "")
	p.AwaitEvent(api.EventReady, `/a"`)
	s.Scribble(p, "a")
	harness.WantStrings(t, "errors", harness.Gist(p.Interrupt().WantStderr("1 ready, 1 waiting").Events(), api.EventError))

	first.Store(false)
	p = hanging.Foreground("reconcile", 0, "--request-timeout=3s")
	p.AwaitEvent(api.EventError, `/stuck"`, "no answer from the API server", "will retry")
	p.AwaitEvent(api.EventReady, `/stuck"`)
}

func TestASlowWebhookHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	const slow = 12 // more than --concurrency
	s := harness.KitSandbox(t)
	entered, released := make(chan struct{}, 10*slow), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	s.AdmitWith("secrets", func(*admissionv1.AdmissionRequest) string {
		entered <- struct{}{}
		<-released
		return ""
	})
	for i := range slow {
		s.Kit(fmt.Sprint("slow", i), "vault: true")
	}
	p := s.Foreground("reconcile", 0, "--concurrency=8")
	for range slow {
		p.AwaitEvent(api.EventCreate, `"kind":"ConfigMap"`)
	}
	<-entered
	s.Kit("a", "")
	p.AwaitEvent(api.EventReady, `/a"`)
	s.Scribble(p, "a")
	harness.WantStrings(t, "errors", harness.Gist(p.Events(), api.EventError))

	release()
	for range slow {
		p.AwaitEvent(api.EventReady, `/slow`)
	}
}
