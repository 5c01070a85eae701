package plan

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// planDocument returns the instance that results from applying its document, and the entry for that, or nil if nothing changes.
func (p *planner) planDocument(ctx context.Context, rgd *definition.Compiled, document, live *unstructured.Unstructured) (*unstructured.Unstructured, *api.ObjectPlan) {
	applier, desired, instance := assess.DocumentApplier(rgd), object.Authored(document), assess.ForecastInstance(rgd, document, live)
	entry := &api.ObjectPlan{Action: api.ActionCreate, Object: object.Ref(document), Cause: api.CauseInstance}
	var changes []delta.Change
	if live != nil {
		entry.Action, changes = api.ActionUpdate, applier.Compare(desired, live.Object).Changes
		if len(changes) == 0 {
			return instance, nil
		}
	}

	m := p.instanceMask(ctx, rgd, instance, live)
	ctx, releaseWarnings := kube.HoldWarnings(ctx)
	defer releaseWarnings(m.Text)
	applied, err := p.server.apply(ctx, applier, desired, false)
	if apierrors.IsConflict(err) {
		entry.Message = "another manager owns these fields: reconcile needs --force-conflicts"
		applied, err = p.server.apply(ctx, applier, desired, true)
	}
	switch {
	case errors.Is(err, errUnchecked):
	case fault.IsNamespaceMissing(err):
		entry.Message = "its namespace has to be created first"
	case fault.IsRefusal(err):
		entry.Action, entry.Message = api.ActionFail, m.Error(err)
	case err != nil:
		entry.Action, entry.Unreadable, entry.Message = api.ActionUnknown, true, m.Error(err)
	case live == nil:
		instance = object.Wrap(delta.MarkAllocated(applier.Kind, desired, applied.Object))
	default:
		instance, changes = applied, applier.Between(desired, live.Object, applied.Object)
		if len(changes) == 0 {
			return instance, nil
		}
	}

	entry.Changes = m.Changes(changes)
	for i := range entry.Changes {
		entry.Changes[i].Cause = api.CauseInstance
	}
	entry.Before, entry.After = m.Objects(contentOf(applier.Kind, object.Unwrap(live)), contentOf(applier.Kind, instance.Object), changes)
	return instance, entry
}
