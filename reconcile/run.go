package reconcile

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/elect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/mode"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/schedule"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/snapshot"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/supervise"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// errTimedOut is the cause of the context's cancellation when [api.RunOptions.Timeout] expires.
var errTimedOut = errors.New("timed out")

// retractTimeout bounds the final check for children that the run created for instances that no longer exist.
const retractTimeout = 5 * time.Second

// Run reconciles the selected instances or, if Apply is not set, only watches them. It blocks until ctx ends or,
// with Once, until there is nothing more to do. Passes that are still running then get ShutdownTimeout to finish.
//
// An error means that the run could not start or continue. Instances that are waiting or have failed
// are not errors: they are counted in the summary.
func Run(ctx context.Context, config *rest.Config, opts api.RunOptions) (api.Summary, error) {
	if err := checkOptions(opts); err != nil {
		return api.Summary{}, err
	}
	opts.Once = opts.Once || mode.Of(opts).EndsByItself
	began, r := time.Now(), &run{opts: opts, stream: stream.New()}
	var summary api.Summary
	err := deliver(ctx, r.stream, reader{opts.Begin, opts.Emit}, opts.ShutdownTimeout, func(ctx context.Context) (err error) {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		if opts.Once && opts.Timeout > 0 {
			timer := time.AfterFunc(opts.Timeout, func() { stop(errTimedOut) })
			defer timer.Stop()
		}
		summary, err = r.execute(ctx, config)
		summary.Events, summary.Drift, summary.Elapsed = r.stream.Totals(), r.stream.Drift(), time.Since(began)
		summary.CutShort, summary.TimedOut = ctx.Err() != nil, errors.Is(context.Cause(ctx), errTimedOut)
		return err
	})
	return summary, err
}

// A reader holds the caller's callbacks for a stream. Either may be nil.
type reader struct {
	begin func(api.Outline)
	emit  func(api.Event) error
}

// deliver passes a stream's events to a reader while work runs, and then closes the stream. It cancels the work if the reader fails.
// Once ctx has ended, the reader gets the given time for the last events.
func deliver(ctx context.Context, events *stream.Stream, to reader, patience time.Duration, work func(context.Context) error) error {
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	drained := make(chan error, 1)
	go func() {
		err := events.Drain(func(event api.Event) error {
			if to.begin != nil {
				to.begin(events.Outline())
				to.begin = nil
			}
			if to.emit == nil {
				return nil
			}
			return to.emit(event)
		})
		drained <- err
		if err != nil {
			stop(err)
		}
	}()
	err := work(working)
	events.Close()

	// A reader that has stopped reading must not keep an interrupted run alive.
	grace, cancel := withGracePeriod(ctx, max(patience, time.Second))
	defer cancel()
	select {
	case failure := <-drained:
		return cmp.Or(err, failure)
	case <-grace.Done():
		return err
	}
}

// withGracePeriod returns a context that is cancelled the given time after its parent is.
func withGracePeriod(parent context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		pace.Sleep(ctx, by)
		cancel()
	})
	return ctx, func() { stop(); cancel() }
}

// A run wires a supervisor and a scheduler to one cluster and one stream.
type run struct {
	opts    api.RunOptions
	stream  *stream.Stream
	session *cluster.Session
	// steering is set for a run within a rollout.
	steering *schedule.Steering
	// hasEnded is set once the only further notices are about informers stopping.
	hasEnded atomic.Bool

	// candidate is nil without leader election.
	candidate  *elect.Candidate
	supervisor *supervise.Supervisor
	scheduler  *schedule.Scheduler
}

// connect builds the parts of the run, and sends no request. The lost callback is called if another replica may have become leader.
func (r *run) connect(config *rest.Config, lost func()) (err error) {
	opts, access := r.opts, kube.ReadOnly
	if opts.Apply {
		access = kube.ReadWrite
	} else if r.steering != nil {
		access = kube.DryRunOnly
	}
	// No notice arrives before the first subscription, so the supervisor and the scheduler are set by then.
	var notices noticeFormatter
	r.session, err = cluster.Connect(config, opts.Options, access, func(notice watch.Notice) {
		r.supervisor.Notice(notice)
		r.scheduler.Notice(notice)
		if event, ok := notices.event(notice, r.session.Mask); ok && !r.hasEnded.Load() {
			r.stream.Emit(event)
		}
	})
	if err != nil {
		return err
	}
	r.session.Throttled = func(message string) {
		r.stream.Emit(api.Event{Type: api.EventConnection, Reason: "Throttled", Message: message})
	}
	r.scheduler = schedule.New(schedule.Config{Run: opts, Session: r.session, Stream: r.stream, Steering: r.steering})
	supervision := supervise.Config{Run: opts, Session: r.session, Stream: r.stream, Publish: r.scheduler.Publish, ForRollout: r.steering != nil}
	if opts.Election != nil {
		r.candidate, err = elect.New(elect.Config{
			Session: r.session, REST: config, Access: access, Election: *opts.Election, Lost: lost,
			Standby: func(message string) {
				r.stream.Open()
				r.stream.Emit(api.Event{Type: api.EventWait, Reason: "Standby", Message: message})
			},
		})
		supervision.Claim = r.candidate.Claim
		supervision.Publish = func(next *snapshot.Snapshot) {
			r.candidate.Announce(next.Selection.Coverage())
			r.scheduler.Publish(next)
		}
	}
	r.supervisor = supervise.New(supervision)
	return err
}

func (r *run) execute(caller context.Context, config *rest.Config) (summary api.Summary, err error) {
	// Running passes get a grace period after an interrupt, but are aborted at once if the Lease or the credentials are lost.
	grace, endGrace := withGracePeriod(caller, r.opts.ShutdownTimeout)
	defer endGrace()
	work, abort := context.WithCancel(grace)
	defer abort()
	ctx, stop := context.WithCancelCause(caller)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop(nil)
	fail := func(err error) { stop(fatalError{err}); abort() }

	if err := r.connect(config, func() { fail(elect.ErrLost) }); err != nil {
		return summary, err
	}
	defer r.session.Close()
	defer r.hasEnded.Store(true)
	background.Go(func() {
		if err := r.session.AwaitUnauthorized(ctx); err != nil {
			fail(err)
		}
	})

	if err := r.session.ResolveOwnerChain(ctx); err != nil {
		return summary, r.exitError(ctx, err)
	}
	supervised := ctx
	if r.candidate != nil {
		if err := r.standBy(ctx); err != nil {
			return summary, r.exitError(ctx, err)
		}
		defer r.candidate.Resign()
		supervised, work = kube.Fenced(ctx, r.candidate.MayWrite), kube.Fenced(work, r.candidate.MayWrite)
	}
	if err := r.supervisor.Start(supervised); err != nil {
		return summary, r.exitError(ctx, err)
	}
	background.Go(func() { r.supervisor.Follow(supervised) })
	summary, err = r.scheduler.Run(ctx, work)
	err = r.exitError(ctx, err)
	stop(nil)
	background.Wait()

	// No other replica would delete a child whose instance is gone, so this does not need the Lease.
	last, cancel := context.WithTimeout(grace, retractTimeout)
	defer cancel()
	if last.Err() == nil {
		r.scheduler.Retract(last)
	}
	return summary, r.finishMode(caller, &summary, err)
}

// standBy blocks until this replica is the leader. It validates the input first, so that a mistake shows now and not at failover.
func (r *run) standBy(ctx context.Context) error {
	set, err := r.session.Load(ctx, r.session.Request())
	r.session.Catalog.ForgetAll() // no informer keeps the catalog current during the wait
	if err == nil {
		err = r.candidate.CheckAccess(ctx)
	}
	if err != nil {
		return err
	}
	r.candidate.Announce(set.Selection.Coverage())
	waiting, done := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer done()
	following.Go(func() { r.supervisor.StandBy(waiting) })
	if err = r.candidate.Await(ctx); err != nil && errors.Is(context.Cause(ctx), errTimedOut) {
		return errors.New("timed out waiting for the Lease " + r.candidate.Leases())
	}
	return err
}

// A fatalError ends a run that has started.
type fatalError struct{ err error }

func (e fatalError) Error() string { return e.err.Error() }

// exitError returns the error that the run ends with. It returns nil if err only says that the caller cancelled the run.
func (r *run) exitError(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	switch fatal, failed := errors.AsType[fatalError](cause); {
	case failed:
		err = fatal.err
	case errors.Is(cause, errTimedOut) && errors.Is(err, supervise.ErrLookingForKro):
		return errors.New("timed out before the work could start: " + supervise.ErrLookingForKro.Error())
	case errors.Is(cause, errTimedOut) && errors.Is(err, context.Canceled):
		return errors.New("timed out before the work could start: " + r.session.Client.Host() + " does not answer")
	case cause != nil && errors.Is(err, context.Canceled):
		return nil
	}
	return r.session.Explain(err)
}
