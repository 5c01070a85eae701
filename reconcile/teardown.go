package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// teardown deletes the children one node at a time, dependents first, and then
// lets the instance go. It goes by the inventory and evaluates no expression.
func (p *pass) teardown(ctx context.Context) outcome {
	if !hasFinalizer(p.instance) {
		return outcome{gone: true}
	}
	p.markBusy()
	lists := []lister{p.fromCache}
	if p.write {
		if err := p.reclaim(ctx, nil); err != nil {
			return p.failedWith(err)
		}
		lists = append(lists, p.fromServer) // nobody will look again once the finalizer is off
	}
	for _, list := range lists {
		found := p.members(ctx, p.inventory(), list)
		if p.reader.syncing.Load() {
			return outcome{unfinished: true}
		}
		if !p.write {
			return p.previewTeardown(found)
		}
		obstacles, err := p.clear(ctx, found)
		if err == nil && len(obstacles) > 0 {
			err = p.writeDeletingStatus(ctx, outcome{obstacles: obstacles})
		}
		if err != nil {
			return p.failedWith(err)
		}
		if len(obstacles) > 0 {
			return outcome{obstacles: obstacles}
		}
	}

	if len(p.latest.GetFinalizers()) > 1 { // it outlives our finalizer, and must not read as ready
		if err := p.writeDeletingStatus(ctx, outcome{}); err != nil {
			return p.failedWith(err)
		}
	}
	if err := p.release(ctx); err != nil {
		return p.failedWith(err)
	}
	p.report(Event{Type: EventDelete, Object: refTo(p.instance), Reason: "Finalized", Message: "no children are left; finalizer removed"})
	return outcome{gone: true}
}

// clear deletes members until one lingers. A kind that cannot be read stops it
// before the first: its objects may be the dependents.
func (p *pass) clear(ctx context.Context, found members) ([]obstacle, error) {
	if len(found.unread) > 0 {
		return found.obstacles(p.redact), nil
	}
	queue := waves(found.owned())
	for i, wave := range queue {
		lingering, failures, err := p.deleteAll(ctx, wave, "InstanceDeleted", func(member) string { return "the instance is being deleted" })
		if err != nil || len(failures) > 0 {
			return failures, err
		}
		if len(lingering) > 0 {
			held := heldDeletion(lingering, slices.Concat(queue[i+1:]...))
			held.retry = !p.watches(ctx, lingering[0])
			return []obstacle{held}, nil
		}
	}
	return nil, nil
}

// watches reports whether the end of a member will wake us. It will not if the
// member has lost a label that the informer selects by.
func (p *pass) watches(ctx context.Context, m member) bool {
	children, err := p.reader.children(ctx, p.sources, m.kind, m.GetNamespace())
	return err == nil && children.Get(m.GetNamespace(), m.GetName()) != nil
}

// heldDeletion says what holds a teardown, and what is queued behind it.
func heldDeletion(lingering, queued []member) obstacle {
	first := lingering[0]
	held := obstacle{kind: EventWait, reason: "Finalizer", node: first.node, object: refTo(first.Unstructured)}
	held.message = andMore(describeDeletion(first.Unstructured), len(lingering))
	held.cause = strings.Join(first.GetFinalizers(), ",") + "."
	if len(queued) > 0 {
		held.message += fmt.Sprintf("; queued behind it: %s", andMore(refTo(queued[0].Unstructured).String(), len(queued)))
	}
	return held
}

// lingeringIn splits what is left to tear down into the members that are being
// deleted and those that are not.
func lingeringIn(owned []member) (lingering, queued []member) {
	for _, m := range owned {
		if isDeleting(m.Unstructured) {
			lingering = append(lingering, m)
		} else {
			queued = append(queued, m)
		}
	}
	return lingering, queued
}
