package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// reasonUnrecovered means that an instance is not healthy again after it was moved back.
const reasonUnrecovered = "Unrecovered"

// undo moves every moved instance back, and waits until they are healthy again.
func (r *rollout) undo(ctx context.Context) error {
	moved := r.moved()
	if len(moved) == 0 {
		return nil
	}
	r.say("Undoing", "moving %s back; if this is interrupted, finish it with --undo", phrase.Count(len(moved), "instance"))
	err := r.moveBack(ctx)
	moved = slices.DeleteFunc(moved, func(m *member) bool { return m.isMoved })
	if err != nil || len(moved) == 0 || r.result.IsMerged || r.result.Unrecovered != "" { // after a merge, there is no earlier definition to recover on
		return err
	}
	w := r.watch(ctx, api.RunOptions{Options: r.inForce(keysOf(moved))})
	w.awaitsRecovery = true
	defer w.close()
	healthy, err := w.await(ctx, "the undo", moved, 0)
	if h, isHalt := errors.AsType[*halt](err); isHalt {
		h.reason, r.result.Unrecovered = reasonUnrecovered, h.message
		r.explain(ctx, h)
		return nil
	} else if err == nil {
		r.say("Undone", "%s moved back, and healthy", phrase.Count(healthy, "instance"))
	}
	return err
}

// moveBack unpins the pinned instances, and hands the borrowed instances back to kro. It goes on after an error.
func (r *rollout) moveBack(ctx context.Context) error {
	var pinned, borrowed []*member
	for _, m := range r.moved() {
		if m.revision > 0 {
			pinned = append(pinned, m)
		} else {
			borrowed = append(borrowed, m)
		}
	}
	err := cmp.Or(r.unpin(ctx, pinned), r.handBack(ctx, borrowed))
	r.result.Undone = len(pinned) + len(borrowed) - len(r.moved())
	return err
}

func (r *rollout) handBack(ctx context.Context, borrowed []*member) error {
	if len(borrowed) == 0 {
		return nil
	}
	summary, err := r.env.Run(ctx, api.RunOptions{Options: r.inForce(keysOf(borrowed)), Apply: true, HandBack: true, Once: true}, nil)
	if err != nil {
		return err
	}
	for _, m := range borrowed {
		m.isMoved = slices.ContainsFunc(summary.Left, func(left api.InstanceName) bool { return left.Namespace == m.key.Namespace && left.Name == m.key.Name })
	}
	if summary.Unrestored > 0 {
		r.result.Unrecovered = "handing back to kro did not fully restore " + phrase.Count(summary.Unrestored, "instance")
	} else if len(summary.Unready) > 0 {
		r.result.Unrecovered = phrase.AndMore(summary.Unready[0].Instance+": "+summary.Unready[0].Message, len(summary.Unready))
	}
	return nil
}

// describeOtherLoans names the instances outside the selection that an earlier rollout of the user's has left borrowed, or returns "".
func (r *rollout) describeOtherLoans(ctx context.Context) (string, error) {
	return inSession(ctx, r, r.opts.Options, kube.ReadWrite, func(ctx context.Context, s *cluster.Session) (string, error) {
		borrower, err := s.NewBorrower(ctx)
		if err != nil {
			return "", err
		}
		held, err := s.LentTo(ctx, borrower, r.graph.Definition)
		moved := sets.New(keysOf(r.moved())...)
		var names []string
		for _, live := range held {
			if lent, _ := loan.InForce(live); lent.Rollout && !moved.Has(object.KeyOf(live)) {
				names = append(names, object.KeyOf(live).String())
			}
		}
		if len(names) == 0 {
			return "", err
		}
		return "one of your rollouts has also moved " + phrase.Some(names, namesPerRow) + ", outside the selection; to move those instances back, pass --undo with -A", nil
	})
}
