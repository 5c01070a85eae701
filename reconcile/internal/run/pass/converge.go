package pass

import (
	"context"
	"fmt"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/execute"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
)

func (p *pass) converge(ctx context.Context, phase assess.Phase) outcome {
	r := p.request
	if child := r.Memory.contested.Load(); child != nil && p.isDraft {
		return stoppedForRival(*child)
	}
	if p.grant.Write {
		if err := p.writer.claim(ctx, p.instance.OwnerLabels(), !p.instance.HasLostInventory()); err != nil {
			return p.failedWith(err)
		}
		p.instance.Object = p.writer.latest
	}
	if phase == assess.Suspended {
		p.journal.events.EmitOnce(loan.WhySuspended(p.instance.Object), api.Event{Type: api.EventWait, Reason: "Suspended", Message: loan.WhySuspended(p.instance.Object)})
		var out outcome
		p.checkHealth(ctx, p.instance.Assess(ctx, assess.ForLiveObjects(assess.Cached, r.Session.InstanceShare())), &out)
		return out
	}
	r.Memory.churn.resetIfInputChanged(r.Compiled.Graph, p.instance.Object.GetGeneration())
	if unstable, rest := r.Memory.churn.backoff(); rest > 0 {
		r.Subscriptions.KeepAll()
		return outcome{obstacles: assess.Obstacles{unstable}, after: rest}
	}
	if r.Memory.churn.unstable() {
		p.journal.events.KeepPrevious() // do not report the same conditions again between two back-offs
	}

	// The assessment writes nothing. It is all that a converged instance needs, and it finds a broken expression before any change.
	view := assess.ForReconcile()
	if !p.grant.Write {
		view = assess.ForWatch(r.Session.InstanceShare())
	}
	due := p.instance.Assess(ctx, view)
	p.collectSecrets(due)
	p.reader.Prefetch(ctx, due.Reach)
	if p.reader.Syncing() {
		return outcome{unfinished: true}
	}

	if r.SendsDryRuns && p.learnRewrites(ctx, due) {
		return outcome{unfinished: true, again: true}
	}

	drift := p.newDriftTracker(due.Mask)
	var out outcome
	done := due
	if p.grant.Write {
		out, done = p.applyAndPrune(ctx, due, drift)
	} else {
		out = p.preview(ctx, due, drift)
	}
	if !out.unfinished && done != nil {
		p.checkHealth(ctx, done, &out)
		p.noteReady(out, len(done.Walk.Children))
	}
	return out
}

// applyAndPrune applies the children, prunes, and writes the status. It also returns what is left to do, or nil if the pass failed.
func (p *pass) applyAndPrune(ctx context.Context, due *assess.Assessment, drift *driftTracker) (out outcome, done *assess.Assessment) {
	r, begun := p.request, p.writer.latest
	applier := p.newApplier(drift)
	writer := &clusterWriter{pass: p, applier: applier}
	result, err := execute.Converge(ctx, writer, due)
	if err != nil {
		return p.failedWith(err), nil
	}
	out.obstacles, out.pending, out.after = result.Verdict.Reasons, applier.postponed, applier.nextRepair
	if p.instance.Borrower != "" && len(out.obstacles) == 0 {
		out.obstacles = result.Done.NestedBehind()
	}
	walk := result.Done.FinalWalk(ctx)
	r.Memory.churn.note(p.journal.changed.Keys(), writer.wroteStatus && walk.MayReadOwnStatus(r.Compiled.Graph))
	// One more pass stops the informers that a smaller inventory no longer needs, or reads the metadata that this pass changed.
	out.again = result.InventoryShrank || r.Compiled.Graph.ReadsOwnMetadata() && p.writer.latest != begun
	return out, result.Done
}

// noteReady emits a Ready event if the instance has converged and is healthy, unless it was ready all along.
func (p *pass) noteReady(out outcome, resources int) {
	memory, changed := p.request.Memory, len(p.journal.changed.Keys()) > 0
	if changed {
		memory.markBusy(p.request.Woken)
	}
	converged := assess.VerdictOf(assess.Converging, out.reasons()).State == api.StateReady && !out.again
	isHealthy := len(memory.degraded) == 0 && !p.reader.Syncing() && (len(out.health) == 0 || !p.request.AwaitsRollouts)
	if !converged || !isHealthy || memory.busySince.IsZero() || changed && memory.churn.unstable() {
		return
	}
	p.journal.events.Emit(api.Event{
		Type: api.EventReady, Reason: "Converged", KroVersion: p.instance.Compiled.KroVersion.Name,
		Message: fmt.Sprintf("%s in %s", phrase.Count(resources, "resource"), phrase.Duration(time.Since(memory.busySince))),
	})
	memory.busySince = time.Time{}
}
