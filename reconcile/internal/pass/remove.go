package pass

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/survey"
)

// draftHold keeps a draft from pruning what the definition in force may still want.
var draftHold = survey.Hold{By: "draft", Until: "--prune is given"}

// prune follows the applies, and stores the inventory that they leave. As in kro, only
// a pass that finds an orphan shrinks it. Stored is the inventory from before the pass.
func (p *pass) prune(ctx context.Context, done *survey.Assessment, stored applyset.Inventory, out *outcome) error {
	tried := done.Walk.Inventory
	inventory := stored.Union(tried)
	if done.HoldOnPruning(ctx).Holds() {
		return p.writer.writeInventory(ctx, inventory)
	}
	if err := p.reclaim(ctx, done.Walk); err != nil {
		return err
	}
	p.request.Memory.children.keepOnly(done.Walk)

	var removal survey.Removal
	// What leaves the inventory is never looked for again, so the cache is not enough.
	for _, from := range []survey.Freshness{survey.Cached, survey.Fresh} {
		removal = done.Removal(ctx, from)
		obstacles, err := p.remove(ctx, done.Phase, removal)
		if err != nil {
			return err
		}
		out.obstacles = append(out.obstacles, obstacles...)
		if emptied := len(obstacles) == 0 && !removal.Hold.Holds(); !emptied || inventory.Equal(tried) {
			break
		}
		if from == survey.Fresh {
			inventory, out.again = tried, true // that pass drops the informers
		} else if !removal.HasUnwanted() {
			break
		}
	}
	for _, kind := range removal.Unserved {
		inventory = inventory.Without(kind).Union(tried)
	}
	return p.writer.writeInventory(ctx, inventory)
}

// tearDown deletes the members, and then lets the instance go.
func (p *pass) tearDown(ctx context.Context) outcome {
	p.request.Memory.markBusy(p.request.Woken)
	due := p.instance.Assess(ctx, survey.View{})
	if !p.request.Grant.Write {
		return p.previewTeardown(ctx, due)
	}
	obstacles, err := p.removeAll(ctx, due)
	// One that outlives our finalizer must not read as ready either.
	if err == nil && (len(obstacles) > 0 || len(object.OtherFinalizers(p.writer.latest)) > 0) {
		err = p.writer.writeStatus(ctx, due.Status(ctx, obstacles).Fields)
	}
	if err == nil && len(obstacles) == 0 {
		err = p.writer.removeFinalizer(ctx)
	}
	switch {
	case err != nil:
		return p.failedWith(err)
	case len(obstacles) > 0:
		return outcome{obstacles: obstacles}
	}
	p.journal.say(api.Event{Type: api.EventDelete, Object: object.Ref(p.instance.Object), Reason: "Finalized", Message: "no children are left; finalizer removed"})
	return outcome{toreDown: true}
}

// removeAll asks the server too, as nobody will look again once the finalizer is off.
func (p *pass) removeAll(ctx context.Context, due *survey.Assessment) (survey.Obstacles, error) {
	if err := p.reclaim(ctx, nil); err != nil {
		return nil, err
	}
	if obstacles, err := p.remove(ctx, due.Phase, due.Removal(ctx, survey.Cached)); err != nil || len(obstacles) > 0 {
		return obstacles, err
	}
	return p.remove(ctx, due.Phase, due.Removal(ctx, survey.Fresh))
}

// remove is the one way to delete, for pruning and teardown alike. It returns what is left in the way.
func (p *pass) remove(ctx context.Context, phase survey.Phase, removal survey.Removal) (obstacles survey.Obstacles, err error) {
	if p.reader.Syncing() {
		return nil, survey.ErrSyncing
	}
	// An orphan is one by the instance's spec, which the cache may have stale.
	if phase == survey.Converging && len(removal.Waves) > 0 && !removal.Hold.Holds() {
		if err := p.writer.confirm(ctx); err != nil {
			return nil, err
		}
	}
	obstacles = removal.Carry(func(wave []survey.Member, held survey.Hold) []survey.Deletion {
		if held.Holds() {
			p.sayHeld(wave, held)
			return nil
		}
		deletions := pace.Map(p.request.Session.InstanceShare(), wave, func(m survey.Member) survey.Deletion { return p.delete(ctx, phase, m) })
		if slices.ContainsFunc(deletions, func(d survey.Deletion) bool { return errors.Is(d.Err, errStale) }) {
			err = errStale
		}
		return deletions
	})
	for i, o := range obstacles {
		if o.Reason == survey.ReasonFinalizer {
			obstacles[i].Retry = !p.watches(ctx, removal.Members, o.Object)
		}
	}
	return obstacles, err
}

// delete removes the very version that was seen to be ours.
func (p *pass) delete(ctx context.Context, phase survey.Phase, m survey.Member) survey.Deletion {
	key, uid := object.KeyOf(m.Live), m.Live.GetUID()
	for attempt := 1; !object.IsDeleting(m.Live); attempt++ {
		left, err := p.recorder.client.Delete(ctx, cluster.At(m.Kind, key), m.Live, false)
		if apierrors.IsConflict(err) && attempt < maxAttempts {
			if m.Live, err = p.recorder.reread(ctx, m.Kind, key, m.Live); m.Live == nil {
				return survey.Deletion{Err: err}
			}
			if m.Live.GetUID() != uid || !survey.IsMember(m.Live, p.writer.applySet) {
				return survey.Deletion{Err: errStale}
			}
			continue
		}
		if err != nil {
			return survey.Deletion{Err: err}
		}

		p.journal.sayChange(deleteRow(phase, m))
		if left == nil {
			p.recorder.recordGone(m.Kind, m.Live)
		} else {
			p.recorder.record(m.Kind, left)
		}
		return survey.Deletion{Left: left}
	}
	return survey.Deletion{Left: m.Live}
}

func deleteRow(phase survey.Phase, m survey.Member) api.Event {
	event := api.Event{Type: api.EventDelete, Node: m.Node(), Object: m.Ref(), Reason: "Pruned", Message: m.Unwanted}
	if phase == survey.TearingDown {
		event.Reason = "InstanceDeleted"
	}
	return event
}

// sayHeld gives rows to what a draft holds. Every other hold has an obstacle to tell of it.
func (p *pass) sayHeld(wave []survey.Member, held survey.Hold) {
	if held != draftHold {
		return
	}
	for _, m := range wave {
		p.journal.sayOnce("prune "+string(m.Live.GetUID()), api.Event{
			Type: api.EventWait, Node: m.Node(), Object: m.Ref(), Reason: "PruneHeld",
			Message: "not pruned, because the definition is a draft; --prune deletes it",
		})
	}
}

// watches reports whether the end of one of the members will wake us. It will not
// if that has lost a label that the informer selects by.
func (p *pass) watches(ctx context.Context, members []survey.Member, ref api.ObjectRef) bool {
	return slices.ContainsFunc(members, func(m survey.Member) bool {
		if m.Ref() != ref {
			return false
		}
		cached, _ := p.reader.CachedMember(ctx, m.Kind, object.KeyOf(m.Live))
		return cached != nil
	})
}
