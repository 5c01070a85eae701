package pass

import (
	"context"
	"errors"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
)

// handBackPatience is how long a hand-back waits for kro.
const handBackPatience = 15 * time.Second

// A Return is the result of a hand-back.
type Return struct {
	// HandedBack is set if a loan was in force, and has been ended.
	HandedBack bool
	// Incomplete is set if something of the draft's remains. An event names each such object.
	Incomplete bool
}

// HandBack ends a run's loan of an instance after the last pass.
func HandBack(ctx context.Context, r Request) (Return, error) {
	r.Live = r.Memory.loan.last
	return newPass(ctx, r).handBack(ctx)
}

// returnLoan is the pass of a run that only hands instances back.
func (p *pass) returnLoan(ctx context.Context) outcome {
	live, state := p.request.Live, &p.request.Memory.loan
	if other := p.grant.Borrower.HeldByAnother(live); other != "" && loan.Describe(live) == nil {
		p.journal.events.EmitOnce("suspended", api.Event{Type: api.EventWait, Object: object.Ref(live), Reason: "Suspended", Message: "not borrowed, but " + other + "; left unchanged"})
	} else if other != "" && !p.grant.Force {
		return outcome{obstacles: assess.Obstacles{{
			Type: api.EventConflict, Reason: "NotLent", Object: object.Ref(live), Message: "not handed back: it is " + other + "; pass --force to hand it back anyway",
		}}}
	}
	if state.returned {
		return outcome{}
	}
	// Replacing an instance wipes both the loan and the inventory, so only a search finds what a draft has left.
	var marked []object.Key
	err := cluster.Persist(ctx, func() (err error) {
		marked, err = p.request.Session.DraftChildren(ctx, p.instance)
		return err
	})
	var returned Return
	if _, isRecorded := applyset.ReadLoan(live); err == nil && (isRecorded || len(marked) > 0) {
		p.instance.Known = marked
		returned, err = p.handBack(ctx)
	}
	if err != nil {
		return p.failedWith(err)
	}
	state.returned = true
	return outcome{returned: returned}
}

// A handBack is the state of one hand-back, which lasts over its attempts.
type handBack struct {
	*pass
	// ending is the event for the write that ends the loan, from when that write may have succeeded until it is known to have.
	ending *api.Event
	result Return
}

// handBack restores the definition in force, and only then lifts the suspension. All its state is in the cluster, so it may be repeated.
func (p *pass) handBack(ctx context.Context) (Return, error) {
	h := &handBack{pass: p}
	err := cluster.Persist(ctx, func() error {
		defer func() { h.request.Borrowed = nil }() // the index does not have what an attempt has created
		return h.try(ctx)
	})
	return h.result, err
}

func (h *handBack) try(ctx context.Context) error {
	live, err := h.recorder.client.Get(ctx, h.writer.ref())
	if live == nil {
		return err
	}
	record, isRecorded := applyset.ReadLoan(live)
	if h.grant.Mode.TakesLoans && isRecorded && record.Run != h.grant.Borrower.Run { // another run has taken over
		return nil
	}
	restorer, err := h.newRestorer(ctx, live)
	if err != nil {
		return err
	}
	defer restorer.close()
	defer func() { h.writer.latest, h.instance.Known = restorer.writer.latest, restorer.instance.Known }()

	_, inForce := loan.InForce(live)
	if inForce {
		if !h.grant.Force && restorer.wouldDeletePending(ctx) {
			return errEditPending
		}
		if err := restorer.restore(ctx); err != nil {
			return err
		}
	}
	if isRecorded {
		h.ending = restorer.endingEvent()
		if err := restorer.writer.patchLoan(ctx, loan.EndingPatch(restorer.writer.latest)); err != nil {
			return err
		}
	}
	if h.ending != nil {
		h.journal.events.Emit(*h.ending)
		h.result.HandedBack, h.ending = h.ending.Reason == "HandedBack", nil
	}
	if !inForce || !restorer.knowsGraph() {
		if err := restorer.cleanUpAfterLoan(ctx); err != nil {
			return err
		}
	}
	for _, o := range restorer.unrestored {
		h.result.Incomplete = true
		h.journal.events.Emit(api.Event{Type: api.EventConflict, Reason: "NotRestored", Node: o.Node, Object: o.Object, Message: "not restored: " + o.Message})
	}
	return nil
}

// endingEvent returns the event for the write that is about to end the loan.
func (r *restorer) endingEvent() *api.Event {
	live := r.writer.latest
	event := &api.Event{Type: api.EventBorrow, Object: object.Ref(live), Reason: "HandedBack"}
	switch record, inForce := loan.InForce(live); {
	case !inForce:
		event.Reason, event.Message = "Cleared", "it was no longer borrowed; removed the leftover annotation"
	case object.IsDeleting(live):
		event.Message = "handed back: kro continues deleting it"
	case record.WasSuspended:
		event.Message = "handed back, and still suspended as it was before"
	case loan.StaysSuspended(live):
		event.Message = "handed back, and still suspended, because someone suspended it while it was borrowed"
	case !r.knowsGraph():
		event.Message = "handed back: the cluster's RGD could not be read, so kro restores the children"
	default:
		event.Message = "handed back, and restored to the RGD that kro runs"
	}
	return event
}

var errEditPending = errors.New("not handed back: kro has not accepted the latest edit of the ResourceGraphDefinition yet, and that edit may declare " +
	"the objects that the draft added; try again when kro is running, or delete those objects with reconcile --hand-back --force")

// errUnsettled means that another attempt at a hand-back may get further.
var errUnsettled = errors.New("the instance could not be restored to the RGD that kro runs")
