package pass

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A deletionMemory tracks the deletion of one instance from pass to pass.
type deletionMemory struct {
	// last is the instance as the last pass saw it. It is set from the start of the deletion until the instance is reported gone.
	last *unstructured.Unstructured
	// members holds the children that kro has yet to delete. It is nil unless the teardown is left to kro.
	members map[object.Key]assess.Member
	// isGone is set if the server's answer to one of our own requests has shown that last is gone.
	isGone bool
}

// deleteInstance is the pass of a run that deletes instances. It also runs for the instances that are nested in the deleted ones.
func (p *pass) deleteInstance(ctx context.Context) (outcome, assess.Phase) {
	r := p.request
	if r.Live == nil {
		return p.endDeletion(ctx), assess.Finalized
	}
	orphans := p.grant.Mode.KeepsChildren
	wouldFollow := !p.grant.Write && r.IsNested && !orphans && !applyset.IsKept(r.Live)
	if !r.PlanDeletion && !object.IsDeleting(r.Live) && !wouldFollow {
		return outcome{}, assess.Finalized
	}
	if rgd := p.instance.Compiled; rgd.Definition.StoredUnknown && rgd.Graph == nil && applyset.GraphOf(r.Live) == "" && !object.IsDeleting(r.Live) {
		return outcome{obstacles: assess.Obstacles{{
			Type: api.EventConflict, Reason: "NoInstance", Object: object.Ref(r.Live), Message: "not deleted: nothing shows that it is an instance of an RGD",
		}}}, assess.Blocked
	}
	if p.instance.WhyUnsupported() != "" && !object.IsDeleting(r.Live) {
		return outcome{obstacles: assess.Obstacles{notDeletable(p.instance)}}, assess.Blocked
	}
	p.instance.PlanDeletion, p.instance.Orphans = true, orphans && r.PlanDeletion
	kroMayTearDown := r.Snapshot.KroDoubt != "" && p.instance.Compiled.Definition.KroHasServed(r.Live.GetLabels())
	if (p.grant.KroTearsDown || kroMayTearDown) && !object.IsDeleting(r.Live) {
		if out, isSafe := p.checkKroKeeps(ctx); !isSafe {
			return out, assess.Blocked
		}
	}
	switch {
	case !p.grant.Write:
		return p.previewDeletion(ctx), assess.TearingDown
	case p.grant.KroTearsDown:
		return p.followKroTeardown(ctx), assess.TearingDown
	}
	out := p.deleteAndTearDown(ctx)
	r.Memory.deletion = deletionMemory{last: r.Live, isGone: p.recorder.sawGone(r.Live)}
	return out, assess.TearingDown
}

// notDeletable is the obstacle for an instance of which this plugin cannot tell what a teardown deletes, and what must stay.
func notDeletable(in assess.Instance) assess.Obstacle {
	return assess.Obstacle{
		Type: api.EventConflict, Reason: assess.ReasonNewer, Object: object.Ref(in.Object),
		Message: "not deleted, because it " + in.WhyUnsupported() + "; use kubectl delete",
	}
}

// deleteAndTearDown deletes an instance that has the finalizer before its children, which stops other reconcilers from recreating
// them. With orphaning, the instance is deleted last: if the process were killed, the next teardown would delete the children.
func (p *pass) deleteAndTearDown(ctx context.Context) outcome {
	if why := p.instance.WhyUnsupported(); why != "" {
		return p.blocked()
	}
	if object.HasFinalizer(p.writer.latest) && !p.instance.Orphans {
		if err := p.sendDelete(ctx); err != nil {
			return p.failedWith(err)
		}
		p.instance.Object = p.writer.latest
	}
	if object.HasFinalizer(p.writer.latest) || !object.IsDeleting(p.writer.latest) {
		if out := p.tearDown(ctx); !out.toreDown {
			return out
		}
	}
	if err := p.sendDelete(ctx); err != nil {
		return p.failedWith(err)
	}
	return p.awaitOtherFinalizers()
}

// awaitOtherFinalizers waits for the instance's other finalizers, if it has any besides kro's.
func (p *pass) awaitOtherFinalizers() outcome {
	if instance := p.writer.latest; len(object.OtherFinalizers(instance)) > 0 {
		return outcome{obstacles: assess.Obstacles{{Type: api.EventWait, Reason: assess.ReasonFinalizer, Object: object.Ref(instance), Message: object.DescribeDeletion(instance)}}}
	}
	return outcome{again: true}
}

// sendDelete deletes the version of the instance that the pass has read, unless the instance is already being deleted.
func (p *pass) sendDelete(ctx context.Context) error {
	w, instance := p.writer, p.writer.latest
	if object.IsDeleting(instance) {
		return nil
	}
	left, err := p.recorder.client.Delete(ctx, w.ref(), instance, false)
	switch {
	case apierrors.IsConflict(err):
		return w.handleReply(ctx, time.Now(), nil, err)
	case err != nil:
		return err
	case left == nil:
		p.recorder.recordGone(w.kind, instance)
	default:
		w.latest = left
		p.recorder.record(w.kind, left)
	}
	p.journal.events.Emit(api.Event{Type: api.EventDelete, Object: object.Ref(instance), Reason: "Requested", Message: "as requested"})
	return nil
}

func (p *pass) previewDeletion(ctx context.Context) outcome {
	live, due := p.request.Live, p.instance.Assess(ctx, assess.ForLiveObjects(assess.Fresh, 0))
	p.collectSecrets(due)
	removal := p.removal(ctx, due, assess.Cached)
	if p.reader.Syncing() {
		return outcome{unfinished: true}
	}
	if p.request.PlanDeletion && !object.IsDeleting(live) {
		p.wouldDelete(live, api.Event{Type: api.EventDelete, Object: object.Ref(live), Reason: "Requested", Message: "as requested"})
	}
	var out outcome
	p.wouldRemove(due.Phase, removal, &out)
	return outcome{obstacles: out.obstacles}
}

// endDeletion finishes the deletion of an instance that is no longer in the caches.
func (p *pass) endDeletion(ctx context.Context) outcome {
	memory := &p.request.Memory.deletion
	if memory.last == nil {
		return p.forget()
	}
	if !memory.isGone {
		if live, err := p.recorder.client.Get(ctx, p.writer.ref()); err != nil {
			return p.failedWith(err)
		} else if live != nil && live.GetUID() == memory.last.GetUID() {
			return outcome{obstacles: assess.Obstacles{{
				Type: api.EventConflict, Reason: "Unselected", Object: object.Ref(live), Message: "it no longer matches the selection, but still exists",
			}}}
		}
	}
	if memory.members != nil {
		if out := p.checkKroTeardown(ctx, p.lastState(memory.last)); out.unfinished || len(out.obstacles) > 0 {
			return out
		}
		p.reportGone(memory.last)
	}
	*memory = deletionMemory{}
	out := p.forget()
	out.toreDown = true
	return out
}
