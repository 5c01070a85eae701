package pass

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/execute"
)

// tearDown deletes the members, and then removes the instance's finalizer.
func (p *pass) tearDown(ctx context.Context) outcome {
	p.request.Memory.markBusy(p.request.Woken)
	due := p.instance.Assess(ctx, assess.ForLiveObjects(assess.Fresh, 0))
	p.collectSecrets(due)
	if !p.grant.Write {
		return p.previewTeardown(ctx, due)
	}
	obstacles, err := execute.TearDown(ctx, &clusterWriter{pass: p}, due)
	if err != nil {
		return p.failedWith(err)
	}
	return outcome{obstacles: obstacles, toreDown: len(obstacles) == 0}
}
