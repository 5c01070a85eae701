package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/schedule"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
)

const (
	// lookInterval is the least time between two looks at all the instances, however many verdicts arrive.
	lookInterval = 20 * time.Millisecond
	// recheckPause is how many times as long as a plan took a rollout waits before the next, so that a busy fleet is not listed without end.
	recheckPause = 4
	// shutdownTimeout is how long running passes get to finish when a watcher is closed.
	shutdownTimeout = 10 * time.Second
)

// A watcher steers one run, and keeps the latest verdict of each instance that it has admitted.
type watcher struct {
	opts api.RolloutOptions
	// awaitsRecovery is set if the instances are expected to be unhealthy at first, so that only a timeout ends a wait.
	awaitsRecovery bool

	admissions chan []object.Key
	changed    pace.Signal
	stop       context.CancelFunc
	// ended is closed once the run has returned err.
	ended chan struct{}
	err   error

	mu        sync.Mutex
	standings map[object.Key]*standing
	// firstFailed is the first instance that has failed or degraded, even if it has recovered since, or else another reason to stop.
	firstFailed *halt
	// connected is since when the verdicts have been current. It is zero while the API server is unreachable.
	connected time.Time
	// merged is set while the file is in force. edited is set when an instance is created or edited.
	merged, edited bool
}

// A standing is what is known of one instance.
type standing struct {
	// revision, if not 0, is the revision that the instance must run.
	revision int64
	// healthySince is zero unless the instance is healthy. why then says why it is not.
	healthySince time.Time
	why          string
	isGone       bool
}

// watch starts a run that has no instance yet. The caller must close the watcher.
func (r *rollout) watch(ctx context.Context, opts api.RunOptions) *watcher {
	w := &watcher{
		opts: r.opts, admissions: make(chan []object.Key), changed: pace.NewSignal(), ended: make(chan struct{}),
		standings: map[object.Key]*standing{}, connected: time.Now(),
	}
	expected := r.graph.Definition.Stored()
	if r.result.IsMerged {
		expected = r.graph.Definition
	}
	opts.Wait, opts.ShutdownTimeout = true, shutdownTimeout
	steering := &schedule.Steering{
		Admissions: w.admissions,
		Passed: func(key object.Key, live *unstructured.Unstructured, verdict assess.Verdict) {
			w.update(func() { w.record(key, live, verdict) })
		},
		Edited: func() { w.update(func() { w.edited = true }) },
		Switched: func(s *snapshot.Snapshot) {
			if rgd := s.Graphs[r.graph.GroupKind()]; rgd != nil && rgd.Definition.FromFile {
				w.update(func() {
					w.merged, w.firstFailed = rgd.IsInForce(), cmp.Or(w.firstFailed, superseded(rgd.Definition, expected))
				})
			}
		},
		Connected: func(isConnected bool) {
			w.update(func() {
				if w.connected = (time.Time{}); isConnected {
					w.connected = time.Now()
				}
			})
		},
	}
	ctx, w.stop = context.WithCancel(ctx)
	go func() {
		defer close(w.ended)
		_, err := r.env.Run(ctx, opts, steering)
		w.err = cmp.Or(err, ctx.Err(), errors.New("the reconciler has stopped"))
	}()
	return w
}

// superseded returns a halt if the cluster's RGD is neither the file nor the expected one. All plans were made against that.
func superseded(file, expected *definition.Definition) *halt {
	switch stored := file.Stored(); {
	case !file.IsStored():
		return &halt{reason: "Superseded", message: "the ResourceGraphDefinition " + expected.Header.Name + " has been deleted"}
	case !stored.SameSpec(file) && !stored.SameSpec(expected):
		return &halt{reason: "Superseded", message: fmt.Sprintf("the ResourceGraphDefinition %s was changed during the rollout, and does not match %s; run the rollout again before you merge the file",
			expected.Header.Name, file.Provenance())}
	}
	return nil
}

// close stops the run, and reports whether its file was in force by then.
func (w *watcher) close() (isMerged bool) {
	w.stop()
	<-w.ended
	return w.isMerged()
}

func (w *watcher) update(change func()) {
	w.mu.Lock()
	change()
	w.mu.Unlock()
	w.changed.Raise()
}

// record notes the verdict of a pass. The lock must be held.
func (w *watcher) record(key object.Key, live *unstructured.Unstructured, verdict assess.Verdict) {
	s := w.standings[key]
	if s == nil {
		return
	}
	if s.isGone, s.why = live == nil || object.IsDeleting(live), verdict.Summary(); s.isGone {
		return
	}
	switch {
	case s.why != "":
	case verdict.State == api.StateSuspended || verdict.State == api.StateUnserved:
		s.why = "it is " + string(verdict.State)
	case s.revision > 0 && object.RecordedRevision(live) != s.revision:
		s.why = fmt.Sprintf("no reconciler has moved it to revision %d", s.revision)
	}
	if s.why != "" {
		s.healthySince = time.Time{}
	} else if s.healthySince.IsZero() {
		s.healthySince = time.Now()
	}
	if i := slices.IndexFunc(verdict.Reasons, func(o assess.Obstacle) bool { return o.Reason == assess.ReasonPruneHeld }); i >= 0 && !w.merged && len(w.opts.Documents) > 0 {
		w.firstFailed = cmp.Or(w.firstFailed, &halt{reason: "Untried", message: fmt.Sprintf("the new RGD cannot be tried on %s, because the change to %s would delete an object, "+
			"and nothing is deleted before the merge; roll out the rest of the edit first", key, verdict.Reasons[i].Object)})
	}
	hasFailed := slices.ContainsFunc(verdict.Reasons, func(o assess.Obstacle) bool { return o.Failed() && !o.IsTransient() })
	if isDegraded := len(verdict.Health.In(api.StateDegraded)) > 0; (hasFailed || isDegraded) && w.firstFailed == nil {
		w.firstFailed = &halt{reason: "Failed", culprits: []object.Key{key}, message: fmt.Sprintf("%s has failed: %s", key, s.why)}
		if !hasFailed {
			w.firstFailed.message = fmt.Sprintf("%s is degraded: %s", key, s.why)
		}
	}
}

func (w *watcher) isMerged() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.merged
}

// failure returns a halt if an instance has failed or degraded.
func (w *watcher) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.firstFailed == nil || w.awaitsRecovery {
		return nil
	}
	return w.firstFailed
}

// A tally counts the admitted instances that still exist.
type tally struct {
	healthy   int
	unhealthy []object.Key
	// inWave counts those of the latest wave, and healthySince is since when all of those have been known to be healthy.
	inWave       int
	healthySince time.Time
	isConnected  bool
}

func (t tally) isHealthy() bool { return len(t.unhealthy) == 0 && t.isConnected }

func (w *watcher) tally(wave []*member) tally {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := tally{healthySince: w.connected, isConnected: !w.connected.IsZero()}
	for key, s := range w.standings {
		if !s.isGone && s.healthySince.IsZero() {
			t.unhealthy = append(t.unhealthy, key)
		} else if !s.isGone {
			t.healthy++
		}
	}
	for _, m := range wave {
		if s := w.standings[m.key]; !s.isGone {
			if t.inWave++; s.healthySince.After(t.healthySince) {
				t.healthySince = s.healthySince
			}
		}
	}
	return t
}

// await admits a wave. It blocks until each of its instances has been healthy for the soak, and the earlier
// instances are healthy too. It returns how many instances are healthy, or a halt.
func (w *watcher) await(ctx context.Context, step string, wave []*member, soak time.Duration) (healthy int, err error) {
	w.update(func() {
		for _, m := range wave {
			w.standings[m.key] = &standing{revision: m.revision, why: "it has not been checked yet"}
		}
	})
	var timeout <-chan time.Time
	if w.opts.Timeout > 0 {
		timeout = time.After(w.opts.Timeout)
	}
	defer w.report(api.WaveProgress{})
	for admissions, keys := w.admissions, keysOf(wave); ; pace.Sleep(ctx, lookInterval) {
		t, soaked := w.tally(wave), (<-chan time.Time)(nil)
		progress := api.WaveProgress{Step: step, Healthy: t.healthy, Total: t.healthy + len(t.unhealthy)}
		switch err := w.failure(); {
		case err != nil:
			return t.healthy, err
		case len(wave) > 0 && t.inWave == 0 && !w.awaitsRecovery:
			return t.healthy, &halt{reason: "Failed", message: "every instance of " + step + " has been deleted, so the change was not tested"}
		case t.isHealthy() && time.Since(t.healthySince) >= soak:
			return t.healthy, nil
		case t.isHealthy():
			progress.SoakEnds = t.healthySince.Add(soak)
			soaked = time.After(time.Until(progress.SoakEnds))
		}
		w.report(progress)
		select {
		case admissions <- keys:
			admissions = nil
		case <-w.changed:
		case <-soaked:
		case <-w.ended:
			return t.healthy, w.err
		case <-timeout:
			return t.healthy, w.timedOut(step, wave)
		}
	}
}

func (w *watcher) timedOut(step string, wave []*member) *halt {
	t := w.tally(wave)
	h := &halt{reason: "TimedOut", culprits: slices.SortedFunc(slices.Values(t.unhealthy), object.Key.Compare)}
	why := "its instances have not stayed healthy for the whole soak time"
	if !t.isConnected {
		why = "the API server is unreachable"
	} else if len(h.culprits) > 0 {
		w.mu.Lock()
		why = phrase.AndMore(h.culprits[0].String()+": "+w.standings[h.culprits[0]].why, len(h.culprits))
		w.mu.Unlock()
	}
	h.message = fmt.Sprintf("%s has timed out after %s: %s", step, w.opts.Timeout, why)
	return h
}

// takeEdited reports whether an instance has been created or edited since the last call.
func (w *watcher) takeEdited() (edited bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edited, w.edited = w.edited, false
	return edited
}

// awaitMerge blocks until the file is in force, and calls recheck whenever instances have been created or edited.
// It returns a halt if an instance fails, or is unhealthy for longer than a wave may take.
func (w *watcher) awaitMerge(ctx context.Context, recheck func() error) error {
	const step = "waiting for the merge"
	defer w.report(api.WaveProgress{})
	for {
		healthy, err := w.await(ctx, step, nil, 0)
		if err != nil || w.isMerged() {
			return err
		}
		w.report(api.WaveProgress{Step: step, Healthy: healthy, Total: healthy})
		if began := time.Now(); w.takeEdited() {
			if err := recheck(); err != nil {
				return err
			}
			pace.Sleep(ctx, recheckPause*time.Since(began))
			continue
		}
		select {
		case <-w.changed:
			pace.Sleep(ctx, lookInterval)
		case <-w.ended:
			return w.err
		}
	}
}

func (w *watcher) report(progress api.WaveProgress) {
	if w.opts.Progress != nil {
		w.opts.Progress(progress)
	}
}
