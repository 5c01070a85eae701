package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
)

// planTeardown deletes every member. One that lingers holds back the nodes before it.
func (d *draft) planTeardown(ctx context.Context) {
	if !hasFinalizer(d.instance) {
		return
	}
	found := d.members(ctx, d.inventory(), d.fromCache)
	held := d.hold
	if len(found.unread) > 0 {
		held = cmp.Or(held, hold{found.unread[0].ref.Kind, "its " + found.unread[0].ref.Kind + " objects can be read"})
	}
	for _, wave := range waves(found.owned()) {
		next := held
		for _, m := range wave {
			if lingers := d.planDelete(ctx, m, ObjectPlan{Cause: CauseInstance}, held); lingers {
				next = cmp.Or(next, hold{m.node, refTo(m.Unstructured).String() + " is gone"})
			}
		}
		held = next
	}
	d.planUnread(found)
}

// planDelete completes and adds the plan for a member. It reports whether the
// member will outlast the request to delete it.
func (d *draft) planDelete(ctx context.Context, m member, object ObjectPlan, held hold) (lingers bool) {
	object.Action, object.Node, object.Object = ActionDelete, m.node, refTo(m.Unstructured)
	if object.Before == nil {
		object.Before = identityOf(m.Unstructured)
	}

	inner := d.planner.graphs[keyOf(m.Unstructured).kind]
	finalizers := m.GetFinalizers()
	servedInside := inner != nil && d.depth < maxNesting && hasFinalizer(m.Unstructured)
	lingers = len(finalizers) > 1 || len(finalizers) == 1 && !servedInside
	if isDeleting(m.Unstructured) && (lingers || !servedInside) {
		lingers, object.Message = true, describeDeletion(m.Unstructured)
		held = cmp.Or(held, hold{m.node, "its finalizers are removed"})
	} else if err := d.dryDelete(ctx, m); err != nil {
		lingers, object.Action, object.Message = true, ActionFail, "cannot be deleted: "+fault.Describe(err)
	}
	d.add(object, held)
	if !lingers && held.by == "" {
		d.effects[keyOf(m.Unstructured)] = effect{by: d.reader.id}
	}

	if servedInside && object.Action == ActionDelete {
		nested := d.nest(inner, m.Unstructured, m.Unstructured)
		nested.plan.Message = "goes with its parent"
		nested.planTeardown(ctx)
		d.adoptDraft(nested, held)
		lingers = lingers || len(nested.effects) < len(nested.plan.Objects)
	}
	return lingers
}

func identityOf(object *unstructured.Unstructured) map[string]any {
	identity := wrap(map[string]any{"apiVersion": object.GetAPIVersion(), "kind": object.GetKind()})
	identity.SetName(object.GetName())
	identity.SetNamespace(object.GetNamespace())
	return identity.Object
}

// dryDelete returns admission's refusal to delete a member.
func (d *draft) dryDelete(ctx context.Context, m member) error {
	key := keyOf(m.Unstructured)
	if d.planner.opts.Local || isDeleting(m.Unstructured) {
		return nil
	}
	result, _ := d.planner.dryRuns.get(dryRunKey{object: key}, func() (dryRunResult, error) {
		_, err := d.client.Delete(ctx, key.at(m.kind), m.Unstructured, true)
		return dryRunResult{err: err}, nil
	})
	err := result.err
	if err != nil && (!fault.IsRefusal(err) || fault.LacksRight(err) || fault.IsDryRunUnsupported(err)) {
		if !apierrors.IsConflict(err) {
			d.planner.noteUnchecked("deleting " + key.kind.Kind + " objects was not checked with the server: " + fault.Describe(err))
		}
		return nil
	}
	return err
}

// planUnread tells of the kinds that could hide an orphan, unless a node already has.
func (d *draft) planUnread(found members) {
	for _, unread := range found.unread {
		told := slices.ContainsFunc(d.plan.Objects, func(o ObjectPlan) bool { return o.Unreadable && o.Object.Kind == unread.ref.Kind })
		if !told && !errors.Is(unread.err, context.Canceled) {
			d.add(ObjectPlan{Action: ActionUnknown, Object: unread.ref, Unreadable: true, Message: fault.Describe(unread.err)}, hold{})
		}
	}
}
