package main_test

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
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

func TestAnErrorIsRetriedWithBackOffAndItsRowsFold(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "")
	var tries atomic.Int32
	p := s.intercepted(func(x exchange) {
		if x.isWrite() && x.targets("/a-base") && tries.Add(1) <= 3 {
			x.refuse(http.StatusInternalServerError, "etcd is having a bad day")
		} else {
			x.forward()
		}
	}).foreground("reconcile", 1)
	events := p.interrupt().events()

	retries := ofType(events, reconcile.EventRequeue)
	wantStrings(t, "requeues", gist(retries, reconcile.EventRequeue), "Requeue Retry", "Requeue Retry", "Requeue Retry")
	var last time.Duration
	for i, retry := range retries {
		delay, err := time.ParseDuration(strings.TrimPrefix(retry.Message, fmt.Sprintf("retry %d in ", i+1)))
		if err != nil || delay <= last {
			t.Errorf("got %q after a delay of %v", retry.Message, last)
		}
		last = delay
	}
	failures, total := ofType(events, reconcile.EventError), 0
	for _, e := range failures {
		total += max(e.Count, 1)
	}
	if total != 3 || failures[0].Message != "etcd is having a bad day; will retry" || failures[1].Count == 0 {
		t.Errorf("want one error and a count of two more, got %+v", failures)
	}
}

func TestOnceGivesAPassingErrorThreeTries(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("a", "")
	var tries atomic.Int32
	s.intercepted(func(x exchange) {
		if x.isWrite() && x.targets("/a-base") {
			tries.Add(1)
			x.refuse(http.StatusInternalServerError, "no")
		} else {
			x.forward()
		}
	}).settle(1)
	if tries.Load() != 3 {
		t.Errorf("got %d tries", tries.Load())
	}
}

func TestAPermanentRefusalIsReportedOnceAndWaitsForAChange(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t, strings.ReplaceAll(kitWeb, "app: web", `app: "${schema.spec.text}"`))
	s.kit("a", "")
	p := s.foreground("reconcile", 1)
	for _, tc := range []struct{ spec, message string }{
		{"text: other", "spec.selector is immutable"},
		{"size: -1", "spec.replicas: Invalid value: -1: must be greater than or equal to 0"},
	} {
		writes := s.writesDuring(func() {
			s.kit("a", tc.spec)
			if got := p.awaitEvent(reconcile.EventError).Message; got != tc.message+"; waiting for a change" {
				t.Errorf("got %q, want %q", got, tc.message)
			}
			s.patch("Deployment/a", fmt.Sprintf("status: {replicas: %d}", len(tc.spec)), "status")
			p.awaitEvent(reconcile.EventRequeue, "child changed: status")
			s.scribble(p, "a")
		})
		if tries := filter(writes, func(r cluster.Request) bool { return r.Resource == "deployments" }); len(tries) != 1 {
			t.Errorf("got the tries %v", tries)
		}
	}
	s.kit("a", "size: 3")
	p.awaitEvent(reconcile.EventReady)
	if rows := gist(p.interrupt().events(), reconcile.EventError); len(rows) != 2 || strings.Contains(p.stdout.String(), `"Retry"`) {
		t.Errorf("want two errors and no retry:\n%s", p.wait())
	}
}

func TestAHungRequestHoldsUpNobodyElseAndTimesOut(t *testing.T) {
	t.Parallel()
	s := kitSandbox(t)
	s.kit("stuck", "")
	var first atomic.Bool
	hung := make(chan struct{}, 1)
	hanging := s.intercepted(func(x exchange) {
		if x.isWrite() && x.targets("/stuck-base") && first.CompareAndSwap(false, true) {
			hung <- struct{}{}
			<-x.Context().Done()
		} else {
			x.forward()
		}
	})
	p := hanging.foreground("reconcile", 0, "--shutdown-timeout=100ms")
	<-hung
	s.kit("a", "")
	p.awaitEvent(reconcile.EventReady, `/a"`)
	s.scribble(p, "a")
	wantStrings(t, "errors", gist(p.interrupt().wantStderr("1 ready, 1 waiting").events(), reconcile.EventError))

	first.Store(false)
	p = hanging.foreground("reconcile", 0, "--request-timeout=3s")
	p.awaitEvent(reconcile.EventError, `/stuck"`, "no answer from the API server", "will retry")
	p.awaitEvent(reconcile.EventReady, `/stuck"`)
}

func TestASlowWebhookHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	const slow = 12 // more than --concurrency
	s := kitSandbox(t)
	entered, released := make(chan struct{}, 10*slow), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	s.admitWith("secrets", func(*admissionv1.AdmissionRequest) string {
		entered <- struct{}{}
		<-released
		return ""
	})
	for i := range slow {
		s.kit(fmt.Sprint("slow", i), "vault: true")
	}
	p := s.foreground("reconcile", 0, "--concurrency=8")
	for range slow {
		p.awaitEvent(reconcile.EventCreate, `"kind":"ConfigMap"`)
	}
	<-entered
	s.kit("a", "")
	p.awaitEvent(reconcile.EventReady, `/a"`)
	s.scribble(p, "a")
	wantStrings(t, "errors", gist(p.events(), reconcile.EventError))

	release()
	for range slow {
		p.awaitEvent(reconcile.EventReady, `/slow`)
	}
}
