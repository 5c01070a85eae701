package pass

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A clusterWriter is the [execute.Writer] of a pass over a real cluster.
type clusterWriter struct {
	pass *pass
	// applier is nil in a teardown.
	applier *applier
	// wroteStatus says that the status write changed the instance.
	wroteStatus bool
}

func (w *clusterWriter) Instance() *unstructured.Unstructured { return w.pass.writer.latest }

func (w *clusterWriter) WriteInventory(ctx context.Context, inventory applyset.Inventory) error {
	return w.pass.writer.writeInventory(ctx, inventory)
}

func (w *clusterWriter) Apply(ctx context.Context, due *assess.Assessment) (*assess.Assessment, error) {
	p, done := w.pass, due
	if due.NeedsApply() {
		done = due.Apply(ctx, p.writer.latest, p.request.Session.InstanceShare(), w.applier.apply)
		p.collectSecrets(done)
	} else {
		for _, child := range due.FinalWalk(ctx).Children {
			w.applier.drift.observe(child)
		}
	}
	walk := done.FinalWalk(ctx)
	for _, err := range []error{errStale, assess.ErrSyncing} {
		if walk.FailedWith(err) {
			return nil, err
		}
	}
	if ctx.Err() != nil {
		return nil, errStopped
	}
	return done, nil
}

func (w *clusterWriter) UnansweredCreates() []object.Key {
	return w.pass.request.Memory.creates.children(func(c *create) bool { return c.unanswered })
}

func (w *clusterWriter) Remove(ctx context.Context, a *assess.Assessment, from assess.Freshness) (assess.Removal, assess.Obstacles, error) {
	p := w.pass
	if err := p.reclaim(ctx, a.Walk); err != nil {
		return assess.Removal{}, nil, err
	}
	removal := p.removal(ctx, a, from)
	met, err := p.remove(ctx, a.Phase, removal)
	if err == nil && a.Walk != nil && !removal.Partial {
		p.request.Memory.children.keepOnly(a.Walk)
	}
	return removal, met, err
}

func (w *clusterWriter) WriteStatus(ctx context.Context, fields map[string]any) (assess.Obstacles, error) {
	before := w.Instance()
	err := w.pass.writer.writeStatus(ctx, fields)
	w.wroteStatus = w.Instance() != before
	if err == nil || errors.Is(err, errStale) {
		return nil, err
	}
	return w.pass.failedWith(err).obstacles, nil
}

func (w *clusterWriter) RemoveFinalizer(ctx context.Context) error {
	p := w.pass
	err := p.writer.removeFinalizer(ctx)
	if err == nil {
		p.journal.events.Emit(api.Event{Type: api.EventDelete, Object: object.Ref(p.instance.Object), Reason: "Finalized", Message: "no children are left; finalizer removed"})
	}
	return err
}
