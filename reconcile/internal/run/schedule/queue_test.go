package schedule

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/pass"
)

// A fixture runs a queue in a synctest bubble, with a stand-in for the pass.
type fixture struct {
	t     *testing.T
	queue *queue
	// once ends the run when the queue is empty.
	once bool
	// pass answers for the nth pass of an instance, counted from 1.
	pass func(name string, n int) pass.Result
	// onFlush simulates the handlers that the hub has yet to call.
	onFlush func()
	ended   chan struct{}
	stop    context.CancelFunc
	began   time.Time

	mu        sync.Mutex
	passes    []string
	times     []time.Duration
	triggers  []pass.Trigger
	requeues  []string
	refreshes int
}

func withFixture(t *testing.T, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &fixture{t: t, ended: make(chan struct{}), began: time.Now(), onFlush: func() {}}
		s.pass = func(string, int) pass.Result { return pass.Result{} }
		s.queue = newQueue(s, 1, 0)
		s.queue.started = true
		test(s)
		s.stop()
		<-s.ended
	})
}

// start runs the queue with first passes for some instances, until it has nothing to do.
func (s *fixture) start(names ...string) {
	for _, name := range names {
		s.post(name, wakeup{bulk: true})
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(s.t.Context())
	go func() {
		defer close(s.ended)
		s.queue.run(ctx, s.t.Context())
	}()
	synctest.Wait()
}

func (s *fixture) post(name string, w wakeup) {
	s.queue.inbox.post(func() { s.queue.wake(s.queue.entry(object.Key{Name: name}), w) })
}

func (s *fixture) wake(name string, w wakeup) {
	s.post(name, w)
	synctest.Wait()
}

func (s *fixture) elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// hold makes every pass wait for a value on the channel, or for it to be closed.
func (s *fixture) hold(result pass.Result) chan<- struct{} {
	gate := make(chan struct{})
	s.pass = func(string, int) pass.Result {
		<-gate
		return result
	}
	return gate
}

func (s *fixture) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

func (s *fixture) wantPasses(want ...string) {
	s.t.Helper()
	synctest.Wait()
	if !slices.Equal(s.passes, want) {
		s.t.Errorf("passes: %q, want %q", s.passes, want)
	}
}

func (s *fixture) prepare(e *entry, trigger pass.Trigger) func(context.Context) pass.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passes, s.times, s.triggers = append(s.passes, e.key.Name), append(s.times, time.Since(s.began)), append(s.triggers, trigger)
	n := len(slices.DeleteFunc(slices.Clone(s.passes), func(name string) bool { return name != e.key.Name }))
	return func(context.Context) pass.Result { return s.pass(e.key.Name, n) }
}

func (s *fixture) reportRequeue(_ *entry, w wakeup) { s.requeues = append(s.requeues, w.reason) }
func (s *fixture) keepsTrying(*entry) bool          { return !s.once }
func (s *fixture) mayEnd() bool                     { return s.once }
func (s *fixture) flush()                           { s.onFlush() }
func (s *fixture) refresh(context.Context)          { s.refreshes++ }

var failed = pass.Result{Verdict: assess.VerdictOf(assess.Converging, assess.Obstacles{{Type: api.EventError, Retry: assess.RetrySoon}})}

// The watch has put inner's write into the cache, so the pass's own record told
// nobody, and the handler that wakes outer has not run when the queue empties.
func TestOnceWaitsForWakeupsThatAreOnTheirWay(t *testing.T) {
	withFixture(t, func(s *fixture) {
		inFlight := []string{"outer", "inner", "outer"}
		s.once, s.onFlush = true, func() {
			if len(inFlight) > 0 {
				s.post(inFlight[0], wakeup{})
				inFlight = inFlight[1:]
			}
		}
		s.start("inner")
		s.wantPasses("inner", "outer", "inner", "outer")
		if !s.hasEnded() {
			t.Error("the run goes on")
		}
	})
}

func TestOnceWaitsForACacheButNotForAnotherController(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.once, s.pass = true, func(_ string, n int) pass.Result {
			return pass.Result{Unfinished: n == 1, Requeue: pass.Requeue{OnSync: n == 1}, Verdict: assess.VerdictOf(assess.Converging, assess.Obstacles{{Type: api.EventWait}})}
		}
		s.start("a")
		s.elapse(time.Hour)
		if s.hasEnded() {
			t.Error("the run ended while a cache was syncing")
		}
		s.wake("a", wakeup{bulk: true})
		s.wantPasses("a", "a")
		if !s.hasEnded() {
			t.Error("the run goes on")
		}
	})
}

func TestWaitingCostsNothing(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.pass = func(name string, _ int) pass.Result {
			if name == "waiting" {
				return pass.Result{Verdict: assess.VerdictOf(assess.Converging, assess.Obstacles{{Type: api.EventWait}})}
			}
			if name == "refused" {
				return pass.Result{Verdict: assess.VerdictOf(assess.Converging, assess.Obstacles{{Type: api.EventError}})}
			}
			return pass.Result{}
		}
		s.start("ready", "waiting", "refused")
		s.elapse(1000 * time.Hour)
		s.wantPasses("ready", "waiting", "refused")
	})
}

func TestResyncRefreshesAndRetriesRefusedApplies(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.queue.resync = time.Minute
		s.start("b", "a")
		s.elapse(2*time.Minute + time.Second)
		s.wantPasses("b", "a", "a", "b", "a", "b")
		if s.refreshes != 2 || s.triggers[0].RetryRefused || !s.triggers[2].RetryRefused {
			t.Errorf("%d refreshes, and the triggers %+v", s.refreshes, s.triggers)
		}
	})
}

func TestWakeupsDuringAPassMakeOneMoreUnlessTheyAreItsEchoes(t *testing.T) {
	own, other := pass.Echo{UID: "child", Version: "1"}, pass.Echo{UID: "child", Version: "2"}
	for name, c := range map[string]struct {
		during, after []pass.Echo
		want          int
	}{
		"its echo, early":    {during: []pass.Echo{own}, want: 1},
		"its echo, late":     {after: []pass.Echo{own}, want: 1},
		"another's write":    {during: []pass.Echo{own, other}, want: 2},
		"a burst":            {during: slices.Repeat([]pass.Echo{other}, 100), want: 2},
		"more than are kept": {during: append(slices.Repeat([]pass.Echo{own}, maxWakeups), other), want: 2},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(s *fixture) {
				echoes := &once.Set[pass.Echo]{}
				echoes.Add(own)
				gate := s.hold(pass.Result{Effects: pass.Effects{Echoes: echoes}})
				s.start("a")
				for _, echo := range c.during {
					s.post("a", wakeup{echo: echo})
				}
				s.wantPasses("a")
				close(gate)
				synctest.Wait()
				for _, echo := range c.after {
					s.post("a", wakeup{echo: echo})
				}
				s.wantPasses(slices.Repeat([]string{"a"}, c.want)...)
			})
		})
	}
}

func TestRepairsOvertakeStuckBulkWork(t *testing.T) {
	withFixture(t, func(s *fixture) {
		gate := s.hold(pass.Result{})
		s.start("a", "b", "c", "d", "e")
		s.wantPasses("a", "b")
		for _, name := range []string{"e", "repair", "late"} {
			s.wake(name, wakeup{reason: "ChildChanged"})
		}
		s.wantPasses("a", "b", "e", "repair")
		gate <- struct{}{}
		s.wantPasses("a", "b", "e", "repair", "late")
		close(gate)
		s.wantPasses("a", "b", "e", "repair", "late", "c", "d")
	})
}

func TestRetriesBackOffToHalfAMinute(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.pass = func(string, int) pass.Result { return failed }
		s.start("a")
		s.elapse(3 * time.Minute)
		for i, seconds := range []float64{0.25, 0.5, 1, 2, 4, 8, 16, 30, 30} {
			if pause := (s.times[i+1] - s.times[i]).Seconds(); pause < seconds || pause > seconds*1.25 {
				t.Errorf("retry %d came after %.2f s, want %.2f s and at most a quarter more", i+1, pause, seconds)
			}
		}

		before := len(s.passes)
		s.queue.inbox.post(func() { s.queue.retryNow(wakeup{}) })
		s.elapse(400 * time.Millisecond)
		if got := len(s.passes) - before; got != 2 {
			t.Errorf("%d passes followed a reconnection, want one at once and a first retry", got)
		}
	})
}

func TestOnceTriesATransientErrorThreeTimes(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.once, s.pass = true, func(string, int) pass.Result { return failed }
		s.start("a")
		<-s.ended
		s.wantPasses("a", "a", "a")
		if !slices.Equal(s.requeues, []string{"Retry", "Retry"}) {
			t.Errorf("rows: %q", s.requeues)
		}
	})
}

func TestImmediateRequeuesAreLimited(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.pass = func(string, int) pass.Result { return pass.Result{Requeue: pass.Requeue{Now: true}, Unfinished: true} }
		s.start("a")
		s.wantPasses(slices.Repeat([]string{"a"}, pass.MaxImmediateRequeues+1)...)
		if concluded := s.queue.entries[object.Key{Name: "a"}].concluded; concluded == nil || !concluded.Verdict.Reasons.Failed() {
			t.Errorf("the last result is %+v, want failed", concluded)
		}
	})
}

func TestRequeueAfterADelay(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.pass = func(_ string, n int) pass.Result {
			return pass.Result{Requeue: pass.Requeue{After: time.Duration(2-n) * time.Second}}
		}
		s.start("a")
		s.elapse(time.Hour)
		if want := []time.Duration{0, time.Second}; !slices.Equal(s.times, want) {
			t.Errorf("passes at %v, want %v", s.times, want)
		}
	})
}

func TestAnUnfinishedPassLeavesItsTriggerToTheNext(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.pass = func(_ string, n int) pass.Result { return pass.Result{Unfinished: n == 1} }
		s.start()
		edit := wakeup{edit: pass.Edit{Object: &unstructured.Unstructured{}}}
		for range 3 {
			s.wake("a", edit)
			s.elapse(time.Second)
		}
		var got []string
		for _, trigger := range s.triggers {
			got = append(got, fmt.Sprint(len(trigger.Edits), " since ", trigger.Woken.Sub(s.began)))
		}
		if want := []string{"1 since 0s", "2 since 0s", "1 since 2s"}; !slices.Equal(got, want) {
			t.Errorf("edits: %q, want %q", got, want)
		}
	})
}

func TestStoppingAwaitsRunningPassesAndStartsNoMore(t *testing.T) {
	withFixture(t, func(s *fixture) {
		gate := s.hold(pass.Result{Effects: pass.Effects{ToreDown: true}})
		s.start("a", "b", "c")
		s.stop()
		s.elapse(time.Hour)
		if s.hasEnded() {
			t.Error("the run ended before its passes")
		}
		close(gate)
		<-s.ended
		s.wantPasses("a", "b")
		if s.queue.tornDown != 2 {
			t.Errorf("%d results were taken, want 2", s.queue.tornDown)
		}
	})
}

func TestHowEachClassOfErrorIsRetried(t *testing.T) {
	for class, want := range map[assess.Retry]struct{ triesOnce, rows int }{
		assess.RetryQuietly: {1, 0}, assess.RetrySoon: {3, 2}, assess.RetryPatiently: {7, 6},
	} {
		for _, once := range []bool{true, false} {
			withFixture(t, func(s *fixture) {
				s.once = once
				s.pass = func(string, int) pass.Result {
					return pass.Result{Verdict: assess.VerdictOf(assess.Converging, assess.Obstacles{{Retry: class}})}
				}
				s.start("a")
				s.elapse(10 * time.Minute)
				last := len(s.times) - 1
				switch {
				case once && (len(s.passes) != want.triesOnce || len(s.requeues) != want.rows || !s.hasEnded()):
					t.Errorf("class %d, once: got %d tries and the requeues %v", class, len(s.passes), s.requeues)
				case !once && (s.times[last]-s.times[last-1] > 38*time.Second || last < 15 || (len(s.requeues) == 0) != (want.rows == 0)):
					t.Errorf("class %d: got tries at %v and %d requeues", class, s.times, len(s.requeues))
				}
			})
		}
	}
}
