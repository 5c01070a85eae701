// Package rollout moves a graph's instances to a new definition in waves. It is a loop over what other packages do: plan
// predicts each wave, a run borrows or watches the instances and gives their verdicts, and tree explains a failure.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/schedule"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/run/stream"
)

// An Env is a rollout's way to the cluster.
type Env struct {
	Stream *stream.Stream
	Server cluster.Server
	// Run runs the reconciler, with its events on Stream. If it is steered, it leaves its loans in place when it ends.
	Run func(context.Context, api.RunOptions, *schedule.Steering) (api.Summary, error)
}

// A halt is an error that stops a rollout because of what it has found, and not because it cannot work.
type halt struct {
	// reason is that of the event.
	reason, message string
	// culprits holds the instances whose trees explain the halt, and plan the plan that has failed the gate.
	culprits []object.Key
	plan     *api.Plan
}

func (h *halt) Error() string { return h.message }

type rollout struct {
	env  Env
	opts api.RolloutOptions
	// graph is the new definition if that is from a file, and otherwise the cluster's.
	graph *definition.Compiled
	// members holds the instances that take part, in the order in which they are moved. skipped holds the other selected instances.
	members []*member
	skipped []object.Key
	// wave is the wave in progress, or nil.
	wave *api.Wave
	// restarted holds the workloads whose Pod template the waves have changed, by node.
	restarted map[workloadNode][]api.ObjectRef
	result    api.RolloutResult
}

// Run carries out a rollout. An error means that it could not start or go on. What it had moved has then been moved back, if possible.
func Run(ctx context.Context, env Env, opts api.RolloutOptions) (api.RolloutResult, error) {
	opts.Warn = onlyOnce(opts.Warn)
	r := &rollout{env: env, opts: opts, restarted: map[workloadNode][]api.ObjectRef{}, result: api.RolloutResult{Outcome: api.RolloutStopped}}
	if err := r.survey(ctx); err != nil {
		return r.result, err
	}
	outcome, err := r.carryOut(ctx)
	if ctx.Err() != nil && err != nil {
		err = &halt{reason: "Interrupted", message: "interrupted"}
	}
	lasting := context.WithoutCancel(ctx)
	if h, isHalt := errors.AsType[*halt](err); isHalt {
		r.result.Why, err = h.message, nil
		r.explain(lasting, h)
	} else if err == nil {
		r.result.Outcome = outcome
	}

	r.wave = nil
	switch stopped := r.result.Outcome == api.RolloutStopped; {
	case opts.DryRun, r.result.Outcome == api.RolloutComplete && !r.borrows():
		return r.result, err
	case stopped && opts.Keep:
	default:
		err = cmp.Or(err, r.undo(lasting))
	}
	if outcome := r.result.Outcome; err == nil && (outcome == api.RolloutComplete || outcome == api.RolloutUndone) {
		r.result.Why, err = r.describeOtherLoans(lasting)
	}
	if r.result.Left = len(r.moved()); err != nil || r.result.Left > 0 || r.result.Why != "" || r.result.Unrecovered != "" {
		r.result.Outcome = api.RolloutStopped
	}
	return r.result, err
}

// carryOut returns the outcome that the rollout has unless it returns an error, or unless moving the instances back fails.
func (r *rollout) carryOut(ctx context.Context) (api.RolloutOutcome, error) {
	switch {
	case r.opts.Undo:
		return api.RolloutUndone, nil
	case len(r.members) == 0:
		return "", &halt{reason: "Failed", message: "every instance was skipped, so nothing was tried"}
	case r.opts.DryRun:
		return api.RolloutPlanned, r.planAll(ctx)
	case !r.result.IsMerged:
		if err := r.moveAll(ctx); err != nil {
			return "", err
		}
	}
	switch {
	case r.result.IsMerged:
		return api.RolloutComplete, r.followMerge(ctx)
	case r.borrows():
		return api.RolloutTried, nil
	}
	r.forgetPins(context.WithoutCancel(ctx))
	return api.RolloutComplete, nil
}

// borrows reports whether the new definition is a file, so that an instance is moved by borrowing it, and not by pinning it.
func (r *rollout) borrows() bool { return len(r.opts.Documents) > 0 }

// moveAll moves one wave after another. With a file, it then serves the instances until the file is merged, unless this is a trial.
func (r *rollout) moveAll(ctx context.Context) error {
	if err := r.sayWhatIsNotTried(ctx); err != nil {
		return err
	}
	w := r.watch(ctx, api.RunOptions{Options: r.forNew(r.members), Apply: r.borrows(), Borrow: r.borrows(), Force: r.opts.Force})
	defer func() { r.result.IsMerged = w.close() }()
	waves := r.waves()
	for i, wave := range waves {
		if w.isMerged() {
			r.say("Partial", "the file was merged before wave %d of %d, so kro updates the remaining instances at once, without checks", i+1, len(waves))
			return nil
		}
		r.wave = describe(waves, i)
		if err := r.moveWave(ctx, w, wave); err != nil {
			return err
		}
	}
	if r.wave = nil; w.isMerged() {
		return nil
	}
	if err := r.checkPodsHaveRun(ctx); err != nil || !r.borrows() {
		return err
	}
	gateTheRest := func() error {
		if err := r.addNewcomers(ctx); err != nil {
			return err
		}
		return r.gate(ctx, r.unreached(waves), true)
	}
	w.takeEdited()
	if err := cmp.Or(gateTheRest(), w.failure()); err != nil {
		return err
	}
	message := r.graph.Definition.Provenance() + " can be merged"
	if r.opts.Trial {
		r.say("Mergeable", "%s; handing the instances back to kro, because of --once", message)
		return nil
	}
	r.say("Mergeable", "%s; the instances stay borrowed until kro runs the merged RGD", message)
	return w.awaitMerge(ctx, gateTheRest)
}

func (r *rollout) moveWave(ctx context.Context, w *watcher, wave []*member) error {
	if err := r.gate(ctx, keysOf(wave), false); err != nil {
		return err
	}
	if err := w.failure(); err != nil { // an earlier wave may have failed while this one was planned
		return err
	}
	r.say("Started", "%s: %s", r.step(), phrase.Some(r.wave.Instances, namesPerRow))
	if r.borrows() {
		for _, m := range wave {
			m.isMoved = true
		}
	} else if err := r.pin(ctx, wave); err != nil {
		return err
	}
	healthy, err := r.soak(ctx, w, r.step(), wave)
	if err == nil {
		r.result.Reached = healthy
		r.say("Healthy", "%s: %s healthy for %s", r.step(), phrase.Count(len(wave), "instance"), r.opts.Soak)
	}
	return err
}

// followMerge hands the borrowed instances back, and waits until kro has brought every instance to the merged definition.
func (r *rollout) followMerge(ctx context.Context) error {
	r.say("Merged", "kro now runs the RGD in %s; following kro's rollout", r.graph.Definition.Provenance())
	if err := r.moveBack(context.WithoutCancel(ctx)); err != nil {
		return err
	} else if r.result.Undone = 0; r.result.Unrecovered != "" {
		return &halt{reason: "Failed", message: "not every instance was fully handed back to kro"}
	}
	if err := r.addNewcomers(ctx); err != nil {
		return err
	}
	w := r.watch(ctx, api.RunOptions{Options: r.forNew(r.members)})
	healthy, err := r.soak(ctx, w, "kro's rollout", r.members)
	if isMerged := w.close(); !isMerged && err != nil && w.failure() != nil { // the merge may have been reverted
		r.result.IsMerged = false
	}
	if r.result.Reached = healthy; err == nil {
		r.say("Complete", "%s healthy for %s", phrase.Count(healthy, "instance"), r.opts.Soak)
	}
	return err
}

// namesPerRow is the most instances that an event's message names.
const namesPerRow = 3

func (r *rollout) step() string { return fmt.Sprintf("wave %d of %d", r.wave.Number, r.wave.Of) }

func (r *rollout) say(reason, format string, args ...any) {
	r.emit(api.Event{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (r *rollout) emit(event api.Event) {
	event.Type, event.Graph, event.Wave = api.EventWave, r.result.Graph, r.wave
	r.env.Stream.Open()
	r.env.Stream.Emit(event)
}

// moved returns the instances that this rollout, or an earlier one that it goes on from, has moved and not moved back.
func (r *rollout) moved() []*member {
	return slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return !m.isMoved })
}

// inSession runs one step in a session of its own, so that it reads the cluster as it is now. Its errors are formatted for the user.
func inSession[T any](ctx context.Context, r *rollout, opts api.Options, access kube.Access, step func(context.Context, *cluster.Session) (T, error)) (T, error) {
	return cluster.WithSession(ctx, r.env.Server, opts, access, func(ctx context.Context, s *cluster.Session) (T, error) {
		result, err := step(ctx, s)
		return result, s.Explain(err)
	})
}

// onlyOnce returns a function that passes on each distinct warning of all the sessions once, and never concurrently.
func onlyOnce(warn func(api.Diagnostic)) func(api.Diagnostic) {
	var seen once.Set[api.Diagnostic]
	var mu sync.Mutex
	return func(d api.Diagnostic) {
		mu.Lock()
		defer mu.Unlock()
		if warn != nil && seen.Add(d) {
			warn(d)
		}
	}
}
