package pass

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// removal lists the members to delete or release, and reports the members that are spared.
func (p *pass) removal(ctx context.Context, a *assess.Assessment, from assess.Freshness) assess.Removal {
	removal := a.Removal(ctx, from)
	p.collectSecrets(a)
	if len(removal.Unread) == 0 && !p.reader.MetOutsider() {
		p.request.Memory.unfamiliar = false
	}
	for _, m := range removal.Spared {
		p.reportSpared(m, assess.SparedNote)
	}
	return removal
}

func (p *pass) reportSpared(m assess.Member, why string) {
	p.journal.events.EmitOnce("spare "+string(m.Live.GetUID()), api.Event{Type: api.EventWait, Object: m.Ref(), Reason: "Spared", Message: why})
}

// remove deletes or releases members, for both pruning and teardown. It returns the obstacles that remain.
func (p *pass) remove(ctx context.Context, phase assess.Phase, removal assess.Removal) (obstacles assess.Obstacles, err error) {
	if p.reader.Syncing() {
		return nil, assess.ErrSyncing
	}
	// The members were read before this check, and each delete requires the version that was read. So a
	// member that a newer instance or RGD has changed since then is not deleted.
	confirm := sync.OnceValue(func() error { return p.confirmCurrent(ctx, phase) })
	obstacles = removal.Carry(func(wave []assess.Member, held assess.Hold) []assess.Deletion {
		if held.Holds() {
			p.reportHeld(wave, held)
			return nil
		}
		if err == nil && slices.ContainsFunc(wave, func(m assess.Member) bool { return !object.IsDeleting(m.Live) }) {
			err = confirm()
		}
		if err != nil {
			return nil
		}
		deletions := pace.Map(p.request.Session.InstanceShare(), wave, func(m assess.Member) assess.Deletion { return p.removeMember(ctx, phase, m) })
		for _, d := range deletions {
			if errors.Is(d.Err, errStale) || errors.Is(d.Err, errOutdated) {
				err = d.Err
			}
		}
		return deletions
	})
	for i, o := range obstacles {
		if o.Reason == assess.ReasonFinalizer && !p.watches(ctx, removal.Members, o.Object) {
			obstacles[i].Retry = assess.RetryQuietly
		}
	}
	return obstacles, err
}

// confirmCurrent returns errStale or errOutdated if the instance or its RGD has changed since the pass read it.
func (p *pass) confirmCurrent(ctx context.Context, phase assess.Phase) error {
	if err := p.writer.confirm(ctx); err != nil {
		return err
	}
	present, err := p.request.Snapshot.IsCurrent(ctx, p.request.Compiled, phase == assess.Converging)
	if err == nil && !present {
		return errOutdated
	}
	return err
}

func (p *pass) removeMember(ctx context.Context, phase assess.Phase, m assess.Member) assess.Deletion {
	return p.delete(ctx, deleteReason(phase), m, func(later *unstructured.Unstructured) (bool, error) {
		if m.Remains(later) {
			return true, p.confirmCurrent(ctx, phase) // whoever changed it may know better
		}
		p.reportSpared(m, "not deleted: its owner changed just before the deletion")
		return false, errStale
	})
}

// delete deletes the version of a member that was read, or releases it if it must be kept. If it has changed, isDue decides again.
func (p *pass) delete(ctx context.Context, reason string, m assess.Member, isDue func(later *unstructured.Unstructured) (bool, error)) assess.Deletion {
	for attempt := 1; !object.IsDeleting(m.Live); attempt++ {
		m.KeepIfOrphaned()
		if m.Release != "" {
			return assess.Deletion{Err: p.release(ctx, m)}
		}
		left, err := p.recorder.client.Delete(ctx, cluster.At(m.Kind, m.Key()), m.Live, false)
		if apierrors.IsConflict(err) && attempt < maxAttempts {
			if m.Live, err = p.recorder.reread(ctx, m.Kind, m.Key(), m.Live); m.Live == nil {
				return assess.Deletion{Err: err}
			}
			if due, err := isDue(m.Live); !due || err != nil {
				return assess.Deletion{Err: err}
			}
			continue
		}
		if err != nil {
			return assess.Deletion{Err: err}
		}

		p.journal.reportChange(removalEvent(reason, m))
		if left == nil {
			p.recorder.recordGone(m.Kind, m.Live)
		} else {
			p.recorder.record(m.Kind, left)
		}
		return assess.Deletion{Left: left}
	}
	return assess.Deletion{Left: m.Live}
}

// release removes the instance's labels and annotations from the version of a member that was read, and keeps the object.
func (p *pass) release(ctx context.Context, m assess.Member) error {
	patch, ref := pinned(map[string]any{}, m.Live), cluster.At(m.Kind, m.Key())
	labels, annotations := applyset.Marks(m.Live)
	for section, keys := range map[string][]string{"labels": labels, "annotations": annotations} {
		for _, key := range keys {
			patch = object.MetadataPath(section, key).With(patch, nil)
		}
	}
	owners, _ := object.MetadataPath("ownerReferences").Get(m.Live.Object)
	if list, _ := owners.([]any); m.Disowned && len(list) > 0 {
		patch = object.MetadataPath("ownerReferences").With(patch, slices.DeleteFunc(slices.Clone(list), func(owner any) bool {
			uid, _ := field.Keys("uid").Get(owner)
			return uid == string(p.instance.Object.GetUID())
		}))
	}
	reply, err := p.recorder.client.Merge(ctx, ref, patch, kube.WriteOptions{Manager: applyset.UpdateManager})
	if apierrors.IsConflict(err) || ref.IsGone(err) {
		_, err = p.recorder.reread(ctx, m.Kind, m.Key(), m.Live)
		return cmp.Or(err, errStale)
	}
	if err == nil {
		p.recorder.recordReleased(m.Kind, reply)
		p.journal.reportChange(removalEvent("", m))
	}
	return err
}

func deleteReason(phase assess.Phase) string {
	if phase == assess.TearingDown {
		return "InstanceDeleted"
	}
	return "Pruned"
}

// removalEvent returns the event for a member's release, or for its deletion with the given reason.
func removalEvent(reason string, m assess.Member) api.Event {
	event := api.Event{Type: api.EventDelete, Node: m.Node(), Object: m.Ref(), Reason: reason, Message: m.Why()}
	if m.Release != "" {
		event.Type, event.Reason = api.EventRelease, m.Release
	}
	return event
}

// reportHeld reports the members that are not pruned because the RGD is a draft or provisional. Obstacles report every other hold.
func (p *pass) reportHeld(wave []assess.Member, held assess.Hold) {
	message := "not pruned until " + held.Until
	switch {
	case held == draftHold && p.grant.Borrower.ForRollout:
		held, message = assess.Hold{}, "not pruned until the RGD is merged"
	case held == draftHold:
		message = "not pruned, because the RGD is a draft; pass --prune to delete it"
	case !held.IsProvisional():
		return
	}
	for _, m := range wave {
		event := api.Event{Type: api.EventWait, Node: m.Node(), Object: m.Ref(), Reason: assess.ReasonPruneHeld, Message: message}
		if m.Release != "" && held == draftHold {
			event.Message = "not released, because the RGD is a draft; pass --prune to release it"
		}
		p.journal.events.EmitOnce(held.By+" holds "+string(m.Live.GetUID()), event)
	}
}

// watches reports whether a member's deletion will requeue the instance. It will not if the member
// lost a label that the informer selects.
func (p *pass) watches(ctx context.Context, members []assess.Member, ref api.ObjectRef) bool {
	return slices.ContainsFunc(members, func(m assess.Member) bool {
		if m.Ref() != ref {
			return false
		}
		cached, _ := p.reader.CachedMember(ctx, m.Kind, object.KeyOf(m.Live))
		return cached != nil
	})
}
