package pass

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// HandBack ends a run's loan of an instance after the last pass. It reports whether the loan was still in force.
func HandBack(ctx context.Context, r Request) (bool, error) {
	r.Live = r.Memory.loan.last
	p := newPass(ctx, r)
	live, err := p.recorder.client.Get(ctx, p.writer.ref())
	if live == nil {
		return false, err
	}
	return p.handBack(ctx, live)
}

// returnLoan is the pass of a run that only hands instances back.
func (p *pass) returnLoan(ctx context.Context) outcome {
	live, borrower := p.request.Live, p.grant.Borrower
	if other := loan.HeldByAnother(live, borrower.User); other != "" && loan.Describe(live) == nil {
		p.journal.events.EmitOnce("suspended", api.Event{Type: api.EventWait, Object: object.Ref(live), Reason: "Suspended", Message: "not borrowed, but " + other + "; left as it is"})
	} else if other != "" && !borrower.Force {
		return outcome{obstacles: assess.Obstacles{{
			Type: api.EventConflict, Reason: "NotLent", Object: object.Ref(live), Message: "not handed back: it is " + other + "; --force does it",
		}}}
	}
	returned, err := p.handBack(ctx, live)
	if err != nil {
		return p.failedWith(err)
	}
	return outcome{handedBack: returned}
}

// handBack removes the loan's annotations from an instance, and retries if the instance changes in the meantime.
func (p *pass) handBack(ctx context.Context, live *unstructured.Unstructured) (returned bool, err error) {
	for attempt := 1; live != nil; attempt++ {
		p.writer.latest = live
		if returned, err = p.tryHandBack(ctx); !errors.Is(err, errStale) || attempt == maxAttempts {
			return returned, err
		}
		if live, err = p.recorder.client.Get(ctx, p.writer.ref()); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (p *pass) tryHandBack(ctx context.Context) (bool, error) {
	live, grant := p.writer.latest, p.grant
	recorded, isRecorded := applyset.ReadLoan(live)
	if grant.Mode.TakesLoans && isRecorded && recorded.Run != grant.Borrower.Run { // another run has taken over
		return false, nil
	}
	// kro prunes only the kinds in the inventory. We write the inventory before the children, but it may have been overwritten since.
	stored, _ := applyset.ReadInventory(live)
	inventory := stored
	for _, key := range p.request.Memory.known() {
		inventory = inventory.With(key.Kind, key.Namespace)
	}
	record, inForce := loan.InForce(live)
	if (inForce || !isRecorded) && !inventory.Equal(stored) {
		if err := p.writer.writeInventory(ctx, inventory); err != nil {
			return false, err
		}
	}
	if !isRecorded {
		return false, nil
	}

	annotations := map[string]any{applyset.AnnotationLoan: nil}
	event := api.Event{Type: api.EventBorrow, Object: object.Ref(live), Reason: "HandedBack", Message: "handed back: kro restores its own definition"}
	switch {
	case !inForce:
		event.Reason, event.Message = "Cleared", "the loan had ended already; its annotation is removed"
	case record.WasSuspended:
		event.Message = "handed back, and still suspended as it was before: the children stay as they are until that ends"
	default:
		annotations[applyset.AnnotationReconcile] = nil
	}
	if inForce && object.IsDeleting(live) {
		event.Message = "handed back: kro goes on with its teardown"
	}
	if err := p.writer.annotate(ctx, annotations); err != nil {
		return false, err
	}
	p.journal.events.Emit(event)
	return inForce, nil
}
