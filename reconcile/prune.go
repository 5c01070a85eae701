package reconcile

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
)

// tidy follows the applies, and prunes if the walk was complete. As in kro, only
// a pass that finds an orphan shrinks the inventory. Stored is the inventory from
// before the pass.
func (p *pass) tidy(ctx context.Context, w walked, stored applyset.Inventory, out *outcome) error {
	tried := w.inventory(stored)
	inventory := stored.Union(tried)
	if w.incomplete() == nil {
		if err := p.reclaim(ctx, w.findings); err != nil {
			return err
		}
		p.memory.keepOnly(w)
		found := p.members(ctx, inventory, p.fromCache)
		if p.reader.syncing.Load() {
			return errSyncing
		}
		emptied, err := p.prune(ctx, w, found, out)
		if emptied && !inventory.Equal(tried) && len(found.orphans(w)) > 0 {
			// What leaves the inventory is never looked for again, so the cache is not enough.
			found = p.members(ctx, inventory, p.fromServer)
			if emptied, err = p.prune(ctx, w, found, out); emptied {
				inventory, out.again = tried, true // that pass drops the informers
			}
		}
		if err != nil {
			return err
		}
		for _, kind := range found.unserved {
			inventory = inventory.Without(kind).Union(tried)
		}
	}
	return p.writeInventory(ctx, inventory)
}

// prune deletes the orphans. It reports whether all are gone or going.
func (p *pass) prune(ctx context.Context, w walked, found members, out *outcome) (emptied bool, err error) {
	out.obstacles = append(out.obstacles, found.obstacles(p.redact)...)
	_, standing := lingeringIn(found.orphans(w))
	if len(standing) > 0 && p.holdsPruning() {
		p.sayPruneHeld(standing)
		return false, nil
	}
	if len(standing) > 0 {
		if err := p.confirmInstance(ctx); err != nil {
			return false, err
		}
	}
	for _, wave := range waves(standing) {
		_, failures, err := p.deleteAll(ctx, wave, "Pruned", func(m member) string { return whyOrphaned(w, m) })
		if out.obstacles = append(out.obstacles, failures...); err != nil || len(failures) > 0 {
			return false, err
		}
	}
	return len(found.unread) == 0, nil
}

func (p *pass) holdsPruning() bool {
	return !p.pruneDrafts && p.blueprint.isDraft(p.instance.GetLabels())
}

func (p *pass) sayPruneHeld(orphans []member) {
	for _, m := range orphans {
		p.sayOnce("prune "+string(m.GetUID()), Event{
			Type: EventWait, Node: m.node, Object: refTo(m.Unstructured), Reason: "PruneHeld",
			Message: "not pruned, because the definition is a draft; --prune deletes it",
		})
	}
}

// deleteAll deletes members side by side, and returns those that linger.
func (p *pass) deleteAll(ctx context.Context, wave []member, reason string, why func(member) string) (lingering []member, failures []obstacle, err error) {
	left, errs := make([]member, len(wave)), make([]error, len(wave))
	var group errgroup.Group
	group.SetLimit(p.instanceShare())
	for i, m := range wave {
		group.Go(func() error {
			left[i], errs[i] = p.delete(ctx, m, Event{Type: EventDelete, Reason: reason, Message: why(m)})
			return nil
		})
	}
	_ = group.Wait()

	for i, m := range wave {
		switch {
		case errors.Is(errs[i], errStale):
			err = cmp.Or(err, errs[i])
		case errs[i] != nil:
			o := failure(errs[i], p.redact)
			o.node, o.object, o.retry = m.node, refTo(m.Unstructured), true
			failures = append(failures, o)
		case left[i].Unstructured != nil:
			lingering = append(lingering, left[i])
		}
	}
	return lingering, fold(failures), err
}

// delete removes the very version that was seen to be ours. It returns what is
// left of the member: nothing, or an object that a finalizer holds.
func (p *pass) delete(ctx context.Context, m member, event Event) (member, error) {
	key := keyOf(m.Unstructured)
	for attempt := 1; !isDeleting(m.Unstructured); attempt++ {
		left, err := p.client.Delete(ctx, key.at(m.kind), m.Unstructured, false)
		if apierrors.IsConflict(err) && attempt < applyAttempts {
			live, err := p.reread(ctx, m.kind, key, m.Unstructured)
			if err != nil || live == nil {
				return member{}, err
			}
			seen := m.GetUID()
			if m.Unstructured = live; live.GetUID() != seen || !p.owns(live) || m.isCopy() {
				return member{}, errStale
			}
			continue
		}
		if err != nil {
			return member{}, err
		}

		event.Node, event.Object = m.node, refTo(m.Unstructured)
		p.report(event)
		p.noteChanged(m.node)
		if left == nil {
			p.recordGone(m.kind, m.Unstructured)
			return member{}, nil
		}
		p.record(m.kind, left)
		m.Unstructured = left
	}
	return m, nil
}
