package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/gitops"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// writeOf returns the request that applies an instance's document. byUs is set if reconcile -f sends it, and not a GitOps tool.
func (p *planner) writeOf(rgd *definition.Compiled, document, live *unstructured.Unstructured) (write gitops.Write, byUs bool) {
	own := assess.DocumentApplier(rgd)
	if change := p.source.change; change != nil {
		before := change.Edits(rgd.GroupKind(), rgd.Definition.Header.Namespaced)[object.KeyOf(document)].Before
		tool := gitops.Applier{Kind: own.Kind, Normalize: rgd.Normalize, PresumesFlux: before == nil && p.source.usesFlux() && p.opts.IsMerge()}
		write = tool.Predict(input.Edit{Before: before, After: document}, live)
		write.Manager = cmp.Or(write.Manager, own.Manager)
		if write.Manager != own.Manager || p.opts.IsMerge() || p.actsByKro(rgd) {
			return write, false
		}
	}
	applied := object.Authored(document)
	return gitops.Write{Manager: own.Manager, Applied: applied, Result: own.Forecast(applied, object.Unwrap(live))}, true
}

// planDocument returns the instance that results from applying its document, and the entry for that, or nil if nothing changes.
func (p *planner) planDocument(ctx context.Context, rgd *definition.Compiled, document, live *unstructured.Unstructured) (*unstructured.Unstructured, *api.ObjectPlan) {
	write, byUs := p.writeOf(rgd, document, live)
	applier := delta.Applier{Kind: rgd.Graph.Kind(), Manager: write.Manager}
	entry := &api.ObjectPlan{Action: api.ActionCreate, Object: object.Ref(document), Cause: api.CauseInstance}
	var changes []delta.Change
	if live != nil {
		// A default that only the new schema has is not the document's doing.
		entry.Action, changes = api.ActionUpdate, applier.Between(write.Applied, rgd.Normalize(live.Object), rgd.Normalize(write.Result))
		changes = slices.DeleteFunc(changes, assess.IsInstanceMark)
		if len(changes) == 0 {
			return live, nil
		}
	}
	instance := assess.AfterWrite(applier.Kind, write.Applied, write.Result, live)

	m := p.instanceMask(ctx, rgd, instance, live)
	ctx, releaseWarnings := kube.HoldWarnings(ctx)
	defer releaseWarnings(m.Text)
	request := dryRun{by: applier, object: write.Applied, patch: write.Patch, live: live, force: !byUs}
	applied, err := p.server.write(ctx, request)
	if apierrors.IsConflict(err) && byUs {
		entry.Message, request.force = "another manager owns these fields: reconcile needs --force-conflicts", true
		applied, err = p.server.write(ctx, request)
	}
	switch d := rgd.Definition; {
	case !byUs && d.IsAsStored() && d.IsInactive() && !rgd.CRDState.Served:
		entry.Action, entry.Message = api.ActionFail, "its ResourceGraphDefinition is Inactive, and kro has not created its CRD"
		entry.Existing = !p.source.change.Edits(rgd.GroupKind(), d.Header.Namespaced)[object.KeyOf(document)].Changes()
	case errors.Is(err, errUnchecked):
		if refusal := refusedByCRD(rgd, instance, live); refusal != nil {
			entry.Action, entry.Message = api.ActionFail, m.Error(refusal)
		}
	case fault.IsNamespaceMissing(err):
		if p.source.change.Namespace(document.GetNamespace()).After != nil {
			break
		}
		if entry.Message = "its namespace does not exist, and has to be created first"; p.opts.IsMerge() { // the tool may do that, or fail
			entry.Action = api.ActionUnknown
		}
	case fault.IsRefusal(err):
		entry.Action, entry.Message = api.ActionFail, m.Error(err)
	case err != nil:
		entry.Action, entry.Unreadable, entry.Message = api.ActionUnknown, true, m.Error(err)
	case live == nil:
		instance = object.Wrap(delta.MarkAllocated(applier.Kind, write.Applied, applied.Object))
	default:
		// kro may have written its marks since the instance was listed.
		instance, changes = applied, slices.DeleteFunc(applier.Between(write.Applied, live.Object, applied.Object), assess.IsInstanceMark)
		if len(changes) == 0 {
			return instance, nil
		}
	}

	entry.Changes = m.Changes(changes)
	for i := range entry.Changes {
		entry.Changes[i].Cause = api.CauseInstance
		if !byUs && changes[i].Manager == write.Manager {
			entry.Changes[i].Manager = ""
		}
	}
	entry.Before, entry.After = shownStates(m, applier.Kind, object.Unwrap(live), instance.Object, changes)
	return instance, entry
}

// refusedByCRD validates an update of an instance when the server cannot be asked. Unlike the check of the document alone, it finds immutable fields.
func refusedByCRD(rgd *definition.Compiled, after, live *unstructured.Unstructured) error {
	if live == nil {
		return nil
	}
	authored := func(instance *unstructured.Unstructured) map[string]any {
		return object.Authored(object.Wrap(rgd.Normalize(instance.Object)))
	}
	mistakes := api.Mistakes(rgd.CheckInstance(api.Document{Object: object.Wrap(authored(after))}, authored(live)))
	if len(mistakes) == 0 {
		return nil
	}
	return apierrors.NewBadRequest(mistakes[0].Message)
}
