package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/report/plan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/report/tree"
)

// waves divides the members into waves. The last members may be in none.
func (r *rollout) waves() (waves [][]*member) {
	done := 0
	for _, end := range waveEnds(r.opts.Waves, len(r.members), len(r.moved())) {
		waves, done = append(waves, r.members[done:end]), end
	}
	return waves
}

// waveEnds returns how many of some instances are moved after each wave. A share is rounded up, and a wave that would add no
// instance is left out. The instances that are moved already make the first wave, so that they prove healthy before any others follow.
func waveEnds(sizes []intstr.IntOrString, total, moved int) (ends []int) {
	last := 0
	for _, size := range append([]intstr.IntOrString{intstr.FromInt(moved)}, sizes...) {
		end, _ := intstr.GetScaledValueFromIntOrPercent(&size, total, true) // a malformed size adds no instance
		if end = min(end, total); end > last {
			ends, last = append(ends, end), end
		}
	}
	return ends
}

func describe(waves [][]*member, i int) *api.Wave {
	return &api.Wave{Number: i + 1, Of: len(waves), Instances: namesOf(keysOf(waves[i]))}
}

// unreached returns the selected instances that are in no wave. A merge changes them too.
func (r *rollout) unreached(waves [][]*member) []object.Key {
	return slices.Concat(keysOf(r.members[len(slices.Concat(waves...)):]), r.skipped)
}

// plan predicts what the new definition does to the selected instances. With local, it sends no dry runs.
func (r *rollout) plan(ctx context.Context, selection api.Options, local bool) (*api.Plan, error) {
	opts := api.DiffOptions{
		Options: selection, By: api.ActorKro, Merged: r.borrows(), Promote: r.opts.To, Local: local,
		Causes: []api.Cause{api.CauseDefinition, api.CauseInstance},
	}
	p, err := inSession(ctx, r, selection, kube.DryRunOnly, func(ctx context.Context, s *cluster.Session) (*api.Plan, error) { return plan.Build(ctx, s, opts) })
	if err != nil {
		return nil, err
	}
	return p, p.Incomplete()
}

// gate plans some instances, and returns a halt if the plan fails the gate. isRest is set for those that are in no wave. They may be most
// of the fleet, and so get no dry runs.
func (r *rollout) gate(ctx context.Context, keys []object.Key, isRest bool) error {
	if len(keys) == 0 {
		return nil
	}
	p, err := r.plan(ctx, r.underNew(keys), isRest)
	if err != nil {
		return err
	}
	subject := "the " + phrase.Count(len(keys), "instance") + " outside the waves"
	if !isRest {
		subject = r.step()
	}
	if p.Gate = r.opts.Judge(p); len(p.Gate.Tripped) > 0 {
		return &halt{reason: "GateFailed", plan: p, message: fmt.Sprintf("the plan for %s fails the gate on: %s", subject, strings.Join(p.Gate.Tripped, ", "))}
	}
	if !isRest {
		r.noteRestarts(p)
	}
	if r.opts.DryRun && isRest {
		r.emit(api.Event{Reason: "Planned", Plan: p, Message: subject})
	} else if r.opts.DryRun {
		r.emit(api.Event{Reason: "Planned", Plan: p, Message: subject + ": " + phrase.Some(namesOf(keys), namesPerRow)})
	}
	return nil
}

// planAll reports the plan of every wave, and returns a halt if one of them fails the gate.
func (r *rollout) planAll(ctx context.Context) error {
	if r.result.IsMerged {
		r.say("Merged", "kro already runs the RGD in %s, so there are no waves", r.graph.Definition.Provenance())
		return nil
	}
	if err := r.sayWhatIsNotTried(ctx); err != nil {
		return err
	}
	waves, failed := r.waves(), 0
	check := func(keys []object.Key, isRest bool) error {
		err := r.gate(ctx, keys, isRest)
		if h, isHalt := errors.AsType[*halt](err); isHalt {
			r.explain(ctx, h)
			failed++
			return nil
		}
		return err
	}
	for i, wave := range waves {
		r.wave = describe(waves, i)
		if err := check(keysOf(wave), false); err != nil {
			return err
		}
	}
	if r.wave = nil; r.borrows() {
		if err := check(r.unreached(waves), true); err != nil {
			return err
		}
	}
	if failed > 0 {
		return &halt{reason: "Failed", message: "the gate fails on " + phrase.Count(failed, "plan")}
	}
	return nil
}

// sayWhatIsNotTried names the effects of merging a file that borrowed instances do not show.
func (r *rollout) sayWhatIsNotTried(ctx context.Context) error {
	if !r.borrows() {
		return nil
	}
	selection := r.selection()
	selection.Documents = r.opts.Documents
	p, err := r.plan(ctx, selection, true)
	if err != nil {
		return err
	}
	const partial = "not fully tested: "
	for _, crd := range p.CRDs {
		r.say("Partial", partial+"the edit changes %s, which happens only after the merge", crd.Object)
	}
	var pruned []string
	for _, entry := range p.Entries() {
		if entry.Action == api.ActionDelete || entry.Action == api.ActionRelease {
			pruned = append(pruned, entry.Object.String())
		}
	}
	if len(pruned) > 0 {
		r.say("Partial", partial+"the edit prunes %s, which happens only after the merge", phrase.Some(pruned, namesPerRow))
	}
	if p.Scope.LeftOut > 0 {
		r.say("Partial", partial+"the merge also changes %s outside the selection; to include them, %s", phrase.Count(p.Scope.LeftOut, "instance"), p.Scope.Widen)
	} else if p.Scope.Uncounted != "" {
		r.say("Partial", partial+"the merge may also change instances outside the selection, which cannot be counted: %s", p.Scope.Uncounted)
	}
	return nil
}

// explain reports a halt, with its plan or with the trees of its first culprits.
func (r *rollout) explain(ctx context.Context, h *halt) {
	event := api.Event{Reason: h.reason, Message: h.message, Plan: h.plan}
	if len(h.culprits) > 0 {
		opts := r.underNew(h.culprits[:min(len(h.culprits), namesPerRow)])
		if h.reason == reasonUnrecovered {
			opts.Documents = nil
		}
		// The message has the cause too, so an error here loses little, and must not delay moving the instances back.
		ctx, cancel := context.WithTimeout(ctx, explanationTimeout)
		defer cancel()
		if forest, err := inSession(ctx, r, opts, kube.ReadOnly, tree.Build); err == nil {
			event.Trees = forest.Instances
		}
	}
	r.emit(event)
}

const explanationTimeout = 10 * time.Second
