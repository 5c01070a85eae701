package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// addRemoval adds an entry for each member that is pruned or torn down, with a dry run each, and returns the obstacles.
func (ip *instancePlanner) addRemoval(ctx context.Context, a *assess.Assessment, removal assess.Removal, why *causes) assess.Obstacles {
	refusals := ip.refusalsOfDeletes(ctx, a.Mask, removal)
	obstacles := removal.Carry(func(wave []assess.Member, waveHold assess.Hold) []assess.Deletion {
		deletions := make([]assess.Deletion, len(wave))
		for i, m := range wave {
			if ip.kroMisses(m) {
				continue
			}
			held := waveHold
			if ip.kroDeletes(m) && (m.Release != "" || a.Phase == assess.Converging) {
				held = assess.Hold{}
			}
			entry := api.ObjectPlan{Action: api.ActionDelete, Node: m.Node(), Object: m.Ref(), Message: m.Collateral()}
			entry.Cause, entry.Existing = why.ofDelete(ctx, m.Node(), m.Key(), held)
			if a.Phase == assess.Converging {
				entry.Message, entry.Before = m.Why(), why.shownContent(ctx, a.Mask, m)
			}
			if m.Release != "" && !ip.kroDeletes(m) {
				ip.add(releaseEntry(m, entry), held)
				continue
			}
			if m.Release != "" {
				entry.Message = ""
			}
			if entry.Before == nil {
				entry.Before = object.Identity(m.Live).Object
			}
			entry.Risk = riskOfDeleting(m.Live)
			if refusal := refusals[m.Key()]; refusal != nil {
				entry.Action, entry.Risk, entry.Message = api.ActionFail, "", "cannot be deleted: "+a.Mask.Error(refusal)
			}
			deletions[i] = ip.addDeletion(ctx, m, entry, held, refusals[m.Key()])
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

// refusalsOfDeletes asks about all of a removal's deletes side by side, and returns the error for each that will be refused.
func (ip *instancePlanner) refusalsOfDeletes(ctx context.Context, secrets mask.Mask, removal assess.Removal) map[object.Key]error {
	due := slices.DeleteFunc(slices.Clone(removal.Members), func(m assess.Member) bool { return m.Unwanted == "" || m.Release != "" && !ip.kroDeletes(m) })
	refusals := map[object.Key]error{}
	for i, err := range pace.Map(max(ip.planner.source.parallel, 1), due, func(m assess.Member) error {
		lacksRight := ip.checkRightsToDelete(ctx, m.Kind, m.Live)
		return cmp.Or(ip.planner.server.refusesDelete(ctx, m, secrets), lacksRight())
	}) {
		refusals[due[i].Key()] = err
	}
	return refusals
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
func (ip *instancePlanner) addDeletion(ctx context.Context, member assess.Member, entry api.ObjectPlan, held assess.Hold, refusal error) (d assess.Deletion) {
	key, live := object.KeyOf(member.Live), member.Live
	inner := ip.innerGraph(key.Kind, true)
	tearsDown := inner != nil && object.HasFinalizer(live)
	remains := len(live.GetFinalizers()) > 0 || object.IsDeleting(live)
	if tearsDown {
		remains = len(object.OtherFinalizers(live)) > 0
	}

	if object.IsDeleting(live) { // the delete has already been sent
		ip.plan.Untouched = append(ip.plan.Untouched, api.ObjectPlan{Node: entry.Node, Object: entry.Object, Message: object.DescribeDeletion(live)})
		held, ip.terminating = assess.Hold{}, ip.terminating+1
	} else {
		ip.add(entry, held)
	}
	if d.Err = refusal; refusal != nil {
		return d
	}
	if !held.Holds() {
		ip.effects[key] = effect{by: ip.key, lingers: remains}
	}

	if tearsDown {
		nested := ip.nest(ctx, inner, asDeleted(live), live)
		nested.run(ctx)
		nested.plan.Message = "deleted with its parent"
		ip.addNested(nested, held)
		remains = remains || nested.countGone() < len(nested.plan.Objects)+nested.terminating
	}
	if remains {
		d.Left = live
	}
	return d
}

// countGone counts the members of a deleted instance that are gone as soon as their delete is sent.
func (ip *instancePlanner) countGone() (gone int) {
	for _, e := range ip.effects {
		if !e.lingers {
			gone++
		}
	}
	return gone
}
