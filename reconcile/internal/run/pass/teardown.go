package pass

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// tearDown deletes the members, and then lets the instance go.
func (p *pass) tearDown(ctx context.Context) outcome {
	p.request.Memory.markBusy(p.request.Woken)
	due := p.instance.Assess(ctx, assess.View{})
	p.learnFrom(due)
	if !p.request.Grant.Write {
		return p.previewTeardown(ctx, due)
	}
	obstacles, err := p.removeAll(ctx, due)
	// One that outlives our finalizer must not read as ready either.
	if err == nil && object.IsDeleting(p.writer.latest) && (len(obstacles) > 0 || len(object.OtherFinalizers(p.writer.latest)) > 0) {
		err = p.writer.writeStatus(ctx, due.Status(ctx, obstacles).Fields)
	}
	hadFinalizer := object.HasFinalizer(p.writer.latest)
	if err == nil && len(obstacles) == 0 && hadFinalizer {
		err = p.writer.removeFinalizer(ctx)
	}
	switch {
	case err != nil:
		return p.failedWith(err)
	case len(obstacles) > 0:
		return outcome{obstacles: obstacles}
	}
	if hadFinalizer {
		p.journal.rows.Emit(api.Event{Type: api.EventDelete, Object: object.Ref(p.instance.Object), Reason: "Finalized", Message: "no children are left; finalizer removed"})
	}
	return outcome{toreDown: true}
}

// removeAll asks the server too, as nobody will look again once the finalizer is off.
func (p *pass) removeAll(ctx context.Context, due *assess.Assessment) (assess.Obstacles, error) {
	if err := p.reclaim(ctx, nil); err != nil {
		return nil, err
	}
	if obstacles, err := p.remove(ctx, due.Phase, p.removal(ctx, due, assess.Cached)); err != nil || len(obstacles) > 0 {
		return obstacles, err
	}
	return p.remove(ctx, due.Phase, p.removal(ctx, due, assess.Fresh))
}
