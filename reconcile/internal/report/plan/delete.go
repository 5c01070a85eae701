package plan

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// addRemoval adds an entry for each member that is pruned or torn down, with a dry run each, and returns the obstacles.
func (ip *instancePlanner) addRemoval(ctx context.Context, a *assess.Assessment, removal assess.Removal, why *causes) assess.Obstacles {
	obstacles := removal.Carry(func(wave []assess.Member, held assess.Hold) []assess.Deletion {
		deletions := make([]assess.Deletion, len(wave))
		for i, m := range wave {
			entry := api.ObjectPlan{Action: api.ActionDelete, Node: m.Node(), Object: m.Ref(), Message: m.Collateral()}
			entry.Cause, entry.Existing = why.ofDelete(ctx, m.Node(), m.Key(), held)
			if a.Phase == assess.Converging {
				entry.Message, entry.Before = m.Why(), why.shownContent(ctx, a.Mask, m)
			}
			if m.Release != "" {
				ip.add(releaseEntry(m, entry), held)
				continue
			}
			if entry.Before == nil {
				entry.Before = object.Identity(m.Live).Object
			}
			deletions[i] = ip.addDeletion(ctx, a.Mask, m, entry, held)
		}
		return deletions
	})

	for _, m := range removal.Spared {
		ip.plan.Untouched = append(ip.plan.Untouched, api.ObjectPlan{Object: m.Ref(), Message: assess.SparedNote})
	}

	// A kind that cannot be listed could hide a member, so add an entry unless a node has already reported the kind.
	for _, unread := range removal.Unread {
		reported := slices.ContainsFunc(ip.plan.Objects, func(o api.ObjectPlan) bool { return o.Unreadable && o.Object.Kind == unread.Kind.Kind })
		if !reported && !errors.Is(unread.Err, context.Canceled) {
			ip.add(api.ObjectPlan{Action: api.ActionUnknown, Object: unread.Kind, Unreadable: true, Message: a.Mask.Error(unread.Err)}, assess.Hold{})
		}
	}
	return obstacles
}

// releaseEntry returns the entry for a release. It shows only the object's identity and the labels that are removed.
func releaseEntry(m assess.Member, entry api.ObjectPlan) api.ObjectPlan {
	entry.Action, entry.Message, entry.After = api.ActionRelease, m.Why(), object.Identity(m.Live).Object
	marks, _ := applyset.Marks(m.Live)
	labels := m.Live.GetLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool { return !slices.Contains(marks, key) })
	entry.Before = object.WithLabels(entry.After, labels)
	return entry
}

// addDeletion adds the entry for a member, and predicts whether it will still exist after the delete request.
func (ip *instancePlanner) addDeletion(ctx context.Context, m mask.Mask, member assess.Member, entry api.ObjectPlan, held assess.Hold) (d assess.Deletion) {
	key, live := object.KeyOf(member.Live), member.Live
	inner := ip.innerGraph(key.Kind, true)
	tearsDown := inner != nil && object.HasFinalizer(live)
	remains := len(live.GetFinalizers()) > 0 || object.IsDeleting(live)
	if tearsDown {
		remains = len(object.OtherFinalizers(live)) > 0
	}

	if d.Err = ip.planner.server.refusesDelete(ctx, member, m); d.Err != nil {
		entry.Action, entry.Message = api.ActionFail, "cannot be deleted: "+m.Error(d.Err)
	}
	if object.IsDeleting(live) { // the delete has already been sent
		ip.plan.Untouched = append(ip.plan.Untouched, api.ObjectPlan{Node: entry.Node, Object: entry.Object, Message: object.DescribeDeletion(live)})
		held, ip.terminating = assess.Hold{}, ip.terminating+1
	} else {
		ip.add(entry, held)
	}
	if d.Err != nil {
		return d
	}
	if !remains && !held.Holds() {
		ip.effects[key] = effect{by: ip.key}
	}

	if tearsDown {
		deleted := object.MetadataPath("deletionTimestamp").With(live.Object, field.Unknown)
		nested := ip.nest(ctx, inner, object.Wrap(deleted), live)
		nested.run(ctx)
		nested.plan.Message = "goes with its parent"
		ip.addNested(nested, held)
		remains = remains || len(nested.effects) < len(nested.plan.Objects)+nested.terminating
	}
	if remains {
		d.Left = live
	}
	return d
}
