package reconcile

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/schedule"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/stream"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/supervise"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// errTimedOut ends a run that was given a time limit.
var errTimedOut = errors.New("timed out")

// Run reconciles the chosen instances, or with Apply unset only follows them,
// until ctx ends or, with Once, until there is no more to do. Running passes
// then get ShutdownTimeout to finish.
//
// An error means that the run could not start or go on. Instances that wait or
// fail are in the summary instead.
func Run(ctx context.Context, config *rest.Config, opts RunOptions) (Summary, error) {
	if opts.Policy == PolicyPeriodic && opts.Resync <= 0 {
		return Summary{}, errors.New("the periodic policy needs a resync interval")
	}
	began, interrupted := time.Now(), ctx
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if opts.Once && opts.Timeout > 0 {
		timer := time.AfterFunc(opts.Timeout, func() { stop(errTimedOut) })
		defer timer.Stop()
	}

	r := &run{opts: opts, stream: stream.New()}
	drained := make(chan error, 1)
	go func() {
		err := r.stream.Drain(func(event Event) error {
			if opts.Emit == nil {
				return nil
			}
			return opts.Emit(event)
		})
		drained <- err
		if err != nil {
			stop(err)
		}
	}()

	summary, err := r.execute(ctx, config)
	r.stream.Close()
	summary.Events, summary.Elapsed = r.stream.Totals(), time.Since(began)
	summary.TimedOut = errors.Is(context.Cause(ctx), errTimedOut)

	// A reader that has stopped reading must not keep an interrupted run alive.
	patience, cancel := outlive(interrupted, max(opts.ShutdownTimeout, time.Second))
	defer cancel()
	select {
	case failure := <-drained:
		return summary, cmp.Or(err, failure)
	case <-patience.Done():
		return summary, err
	}
}

// outlive returns a context that ends a while after its parent.
func outlive(parent context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		pace.Sleep(ctx, by)
		cancel()
	})
	return ctx, func() { stop(); cancel() }
}

// A run wires a supervisor and a scheduler to one cluster and one stream.
type run struct {
	opts    RunOptions
	stream  *stream.Stream
	session *cluster.Session

	supervisor *supervise.Supervisor
	scheduler  *schedule.Scheduler
}

func (r *run) connect(config *rest.Config) (err error) {
	opts, access := r.opts, kube.ReadOnly
	if opts.Apply {
		access = kube.ReadWrite
	}
	// No notice comes before the first subscription.
	r.session, err = cluster.Connect(config, opts.Options, access, func(notice watch.Notice) {
		r.supervisor.Notice(notice)
		r.scheduler.Notice(notice)
		if event, worthARow := noticeRow(notice); worthARow {
			r.stream.Emit(event)
		}
	})
	if err != nil {
		return err
	}
	r.scheduler = schedule.New(schedule.Config{
		Session: r.session, Stream: r.stream,
		Apply: opts.Apply, Once: opts.Once, Wait: opts.Wait, Resync: opts.Resync, Replicated: opts.Election != nil,
	})
	r.supervisor = supervise.New(supervise.Config{
		Session: r.session, Stream: r.stream, Publish: r.scheduler.Publish,
		Apply: opts.Apply, Once: opts.Once, Policy: opts.Policy, Reloads: opts.Reloads,
		Force: opts.Force, ForceConflicts: opts.ForceConflicts, UpdateCRD: opts.UpdateCRD, Prune: opts.Prune,
	})
	return nil
}

func (r *run) execute(ctx context.Context, config *rest.Config) (summary Summary, err error) {
	if err := r.connect(config); err != nil {
		return summary, err
	}
	defer r.session.Close()
	defer r.stream.Close() // what follows is only informers stopping

	// Passes outlive an interrupt for a while, but not the Lease.
	work, abort := outlive(ctx, r.opts.ShutdownTimeout)
	defer abort()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if r.opts.Election != nil {
		resign, err := r.elect(ctx, config, func() { stop(errLeaseLost); abort() })
		if err != nil {
			return summary, r.stopped(ctx, err)
		}
		defer resign()
	}

	if err := r.supervisor.Start(ctx); err != nil {
		return summary, r.stopped(ctx, err)
	}
	supervised := make(chan struct{})
	go func() {
		defer close(supervised)
		r.supervisor.Follow(ctx)
	}()
	summary, err = r.scheduler.Run(ctx, work)
	err = r.stopped(ctx, err)
	stop(nil)
	<-supervised
	return summary, err
}

// stopped tells a failure from being told to stop.
func (r *run) stopped(ctx context.Context, err error) error {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errLeaseLost):
		return cause
	case errors.Is(cause, errTimedOut) && errors.Is(err, context.Canceled):
		return errors.New("timed out before the work could start: " + r.session.Client.Host() + " does not answer")
	case cause != nil && errors.Is(err, context.Canceled):
		return nil
	}
	return r.session.Explain(err)
}
