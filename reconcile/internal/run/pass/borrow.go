package pass

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// A loanMemory tracks the borrowing of one instance from pass to pass.
type loanMemory struct {
	// requested is set as soon as the write that borrows the instance may have succeeded, and taken once it is known to have.
	requested, taken bool
	// returned is set once a run that only hands back has dealt with the instance.
	returned bool
	// lost says how someone else ended the loan. The run never borrows the instance again.
	lost string
	// last is the instance as the last pass saw it.
	last *unstructured.Unstructured
	wait acknowledgement

	// status is the digest of the status that the last pass left. restores counts how often another writer has replaced it.
	status   uint64
	restores streak
}

// serveBorrowed borrows the instance, waits until kro has stopped writing, and then reconciles it.
func (p *pass) serveBorrowed(ctx context.Context) (outcome, assess.Phase) {
	r, state := p.request, &p.request.Memory.loan
	if r.Live == nil {
		return p.endLoan(ctx), assess.Finalized
	}
	state.last = r.Live
	if object.IsDeleting(r.Live) {
		return p.leaveTeardownToKro(ctx), assess.TearingDown
	}
	if p.instance.Compiled.Graph == nil || p.instance.WhyUnsupported() != "" {
		return p.blocked(), assess.Blocked
	}
	if out, holds := p.holdLoan(ctx); !holds {
		return out, assess.Suspended
	}
	p.instance.Object = p.writer.latest
	if out, done := p.awaitKro(ctx); !done {
		return out, assess.Converging
	}

	// kro writes the status of a suspended instance only once, so repeated changes come from another writer. Back off from those.
	if stored := object.Digest(p.writer.latest.Object["status"]); state.status != 0 && stored != state.status {
		if rest := state.restores.remaining(rivalRounds); rest > 0 {
			p.writer.skipStatus, p.wakeIn = true, rest
		} else {
			state.restores.add(rivalGap)
		}
	}
	out := p.converge(kube.Fenced(ctx, p.mayWriteBorrowed), assess.Converging)
	if !p.writer.skipStatus {
		state.status = object.Digest(p.writer.latest.Object["status"])
	}
	return out, assess.Converging
}

// mayWriteBorrowed returns errStale once the loan has ended, which stops the writes of a running pass.
func (p *pass) mayWriteBorrowed() error {
	if now := p.request.Cached(); now == nil || object.IsDeleting(now) || !loan.IsLentTo(now, p.grant.Borrower.Run) {
		return errStale
	}
	return nil
}

// holdLoan borrows the instance if the run has not done so yet, and reports whether the run holds the loan.
func (p *pass) holdLoan(ctx context.Context) (_ outcome, holds bool) {
	live, state, borrower := p.request.Live, &p.request.Memory.loan, p.grant.Borrower
	conflict := func(reason, message string) outcome {
		return outcome{obstacles: assess.Obstacles{{Type: api.EventConflict, Reason: reason, Object: object.Ref(live), Message: message}}}
	}
	switch isOurs := loan.IsLentTo(live, borrower.Run); {
	case state.lost != "":
	case isOurs:
		state.taken = true
		return outcome{}, true
	case state.taken && !applyset.Suspended(live):
		state.lost = "its suspension was removed, so kro reconciles it again"
	case state.taken && borrower.HeldByAnother(live) == "":
		state.lost = "another of your kubectl rgd processes has borrowed it"
	case state.taken:
		state.lost = "it is now " + loan.WhySuspended(live) + ", and no longer borrowed by this process"
	}
	if state.lost != "" {
		return conflict("LoanLost", state.lost+"; stopped writing"), false
	}
	if other := borrower.HeldByAnother(live); other != "" && !p.grant.Force {
		return conflict("NotLent", "not borrowed: it is "+other+"; pass --force to borrow it anyway"), false
	}
	if p.instance.Guards.Irreversible && p.instance.Compiled.Servable() {
		if o, found := p.instance.FirstIrreversible(ctx); p.reader.Syncing() {
			return outcome{unfinished: true}, false
		} else if found {
			o.Message = "not borrowed, and " + o.Message
			return outcome{obstacles: assess.Obstacles{o}}, false
		}
	}
	if err := p.takeLoan(ctx); err != nil {
		return p.failedWith(err), false
	}
	return outcome{}, true
}

func (p *pass) takeLoan(ctx context.Context) error {
	live, memory, borrower := p.request.Live, &p.request.Memory.loan, p.grant.Borrower
	earlier, wasLent := loan.InForce(live)
	record := applyset.Loan{By: borrower.User, Machine: borrower.Machine, Since: time.Now().UTC().Truncate(time.Second), Run: borrower.Run, WasSuspended: applyset.Suspended(live)}
	record.Rollout = borrower.ForRollout
	event := api.Event{Type: api.EventBorrow, Object: object.Ref(live), Reason: "Suspended", Message: "suspended for kro, and borrowed by " + record.By}
	if other := borrower.HeldByAnother(live); other != "" {
		event.Reason, event.Message = "Forced", fmt.Sprintf("borrowed with --force: it was %s", other)
	} else if wasLent {
		record.Since, event.Reason, event.Message = earlier.Since, "Resumed", "borrowing it again: it is already "+loan.WhySuspended(live)
	}
	if wasLent {
		record.WasSuspended = earlier.WasSuspended
	}

	annotations := map[string]any{applyset.AnnotationLoan: record.Annotation()}
	if !applyset.Suspended(live) {
		annotations[applyset.AnnotationReconcile] = applyset.Suspension
	}
	memory.requested, memory.wait = true, newAcknowledgement(live, earlier.Since)
	if err := p.writer.patchLoan(ctx, object.MetadataPath("annotations").With(nil, annotations)); err != nil {
		return err
	}
	memory.taken = true
	p.journal.events.Emit(event)
	return nil
}

// leaveTeardownToKro handles a borrowed instance that is being deleted. It deletes only the children that kro would miss.
func (p *pass) leaveTeardownToKro(ctx context.Context) (out outcome) {
	live, state := p.request.Live, &p.request.Memory.loan
	if p.grant.Borrower.Holds(live) {
		state.requested = true // an earlier run may have left it borrowed
	}
	if state.requested {
		out = p.prepareKroTeardown(ctx, live)
	}
	out.obstacles = append(out.obstacles, leftToKro(live))
	return out
}

func leftToKro(instance *unstructured.Unstructured) assess.Obstacle {
	return assess.Obstacle{Type: api.EventWait, Reason: "KroTearsDown", Object: object.Ref(instance), Message: "being deleted; kro deletes its children"}
}

// endLoan handles an instance that has left the selection. It hands the instance back or, if it was deleted, deletes its leftovers.
func (p *pass) endLoan(ctx context.Context) outcome {
	state := &p.request.Memory.loan
	if !state.requested {
		return p.forget()
	}
	live, err := p.recorder.client.Get(ctx, p.writer.ref())
	if err != nil {
		return p.failedWith(err)
	}
	var returned Return
	isGone := live == nil || live.GetUID() != state.last.GetUID()
	if isGone {
		if out := p.removeLeftovers(ctx, p.lastState(state.last)); out.unfinished || len(out.obstacles) > 0 {
			return out
		}
		p.reportGone(state.last)
	} else if returned, err = p.handBack(ctx); err != nil {
		return p.failedWith(err)
	}
	*state = loanMemory{}
	out := p.forget()
	out.toreDown, out.returned.Incomplete = isGone, returned.Incomplete
	return out
}

// lastState returns the instance's state from its delete event if there was one, and otherwise seen.
func (p *pass) lastState(seen *unstructured.Unstructured) *unstructured.Unstructured {
	if ended := p.request.Ended; ended != nil && ended.GetUID() == seen.GetUID() {
		return ended
	}
	return seen
}

func (p *pass) reportGone(instance *unstructured.Unstructured) {
	p.journal.events.Emit(api.Event{Type: api.EventDelete, Object: object.Ref(instance), Reason: "Gone", Message: "the instance has been deleted"})
}

// prepareKroTeardown deletes those children of a borrowed instance that kro's teardown would miss or fail on. A kro that goes by the
// inventory never finishes if that has a kind which it may not list.
func (p *pass) prepareKroTeardown(ctx context.Context, instance *unstructured.Unstructured) outcome {
	out := p.removeLeftovers(ctx, instance)
	if out.unfinished || len(out.obstacles) > 0 || p.instance.Compiled.KroVersion.TearsDownByName {
		return out
	}
	if err := p.dropDraftFromInventory(ctx, p.underKro(instance)); err != nil {
		return p.failedWith(err)
	}
	return out
}

// underKro returns the instance with the graph that kro runs.
func (p *pass) underKro(instance *unstructured.Unstructured) assess.Instance {
	in := p.instance
	in.Object, in.Existence, in.Compiled, in.Guards = instance, assess.InCluster, p.inForce.InsteadOf(in.Compiled, instance), assess.Guards{}
	return in
}

// removeLeftovers deletes the children of a deleted instance that kro's RGD does not declare.
func (p *pass) removeLeftovers(ctx context.Context, instance *unstructured.Unstructured) outcome {
	removal := p.underKro(instance).Leftovers(ctx)
	for _, m := range removal.Members { // so that they are not reported as deleted by kro
		delete(p.request.Memory.deletion.members, m.Key())
	}
	obstacles, err := p.remove(ctx, assess.TearingDown, removal)
	if err != nil {
		return p.failedWith(err)
	}
	return outcome{obstacles: obstacles}
}
