package pass

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// checkHealth adds the members' own health to an outcome, and emits an event when a member's failure begins, changes or ends.
func (p *pass) checkHealth(ctx context.Context, a *assess.Assessment, out *outcome) {
	r := p.request
	out.health = a.Health(ctx, assess.HealthScope{
		IsAssessed: r.Snapshot.Serves, Descends: r.AwaitsRollouts,
		GraphOf: func(nested *unstructured.Unstructured) *definition.Compiled {
			return p.nestedInstance(ctx, nested).Compiled
		},
		KroServes: func() bool { return !p.grant.Write && r.Session.Reconcilers(ctx).KroServes(a.Instance) },
	})
	// A failure lasts until the member is healthy: a Pod that replaces a failing Pod may fail in the same way.
	recovered, stillDegraded := r.Memory.degraded, map[api.ObjectRef]assess.Obstacle{}
	for _, f := range out.health {
		reported, wasDegraded := recovered[f.Object]
		delete(recovered, f.Object)
		event := api.Event{Type: f.Type, Node: f.Node, Object: f.Object, Reason: f.Reason, Message: f.Message}
		switch {
		case f.State == api.StateDegraded:
			if !wasDegraded || reported.Identity() != f.Identity() {
				p.journal.events.Emit(event)
			}
			stillDegraded[f.Object] = f.Obstacle
			r.Memory.markBusy(r.Woken)
		case wasDegraded:
			stillDegraded[f.Object] = reported
		case p.reader.Syncing(): // the next pass knows more
		case f.State == api.StateNotVisible, r.AwaitsRollouts && !slices.ContainsFunc(out.reasons(), func(o assess.Obstacle) bool { return o.Node == f.Node }):
			p.journal.events.EmitOnce(f.Identity(), event)
		}
		if wait := max(time.Until(f.Deadline), time.Second); !f.Deadline.IsZero() {
			out.after = min(cmp.Or(out.after, wait), wait)
		}
	}
	for _, o := range slices.SortedFunc(maps.Values(recovered), func(a, b assess.Obstacle) int { return cmp.Compare(a.String(), b.String()) }) {
		p.journal.events.Emit(api.Event{Type: api.EventHealthy, Node: o.Node, Object: o.Object, Reason: "Recovered", Message: "no longer degraded"})
	}
	r.Memory.degraded = stillDegraded
}

// withReport adds the stored status's error or wait to the verdict of a read-only pass, unless that status is stale.
func (p *pass) withReport(ctx context.Context, a *assess.Assessment, verdict assess.Verdict) assess.Verdict {
	if reported, found := a.Reported(); found {
		if worse := verdict.WithReport(reported); worse.State != verdict.State && p.request.Session.Reconcilers(ctx).VouchFor(a.Instance) {
			return worse
		}
	}
	return verdict
}
