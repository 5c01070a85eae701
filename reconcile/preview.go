package reconcile

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
)

// An edit is a state that a child went through. A pass that only reads replays
// these, and so sees drift that kro has already undone.
type edit struct {
	object  *unstructured.Unstructured
	removed bool
}

// preview is act for a pass that may not write: it says what would be done.
func (p *pass) preview(ctx context.Context, survey walked) outcome {
	edits := map[objectKey][]edit{}
	for _, e := range p.edits {
		edits[keyOf(e.object)] = append(edits[keyOf(e.object)], e)
	}
	// A reconciler that has seen a newer instance removes things with good reason.
	if slices.ContainsFunc(survey.ordered, func(f *finding) bool { return p.lostSomething(f, edits[f.key]) }) {
		if err := p.confirmInstance(ctx); err != nil {
			return p.failedWith(err)
		}
	}

	halted := survey.blocker() != nil || survey.failedWith(errTerminating)
	var pending []obstacle
	if p.invented {
		p.sayOnce("create", Event{Type: EventCreate, Object: refTo(p.instance), Reason: "Missing", Pending: true})
		pending = append(pending, obstacle{kind: EventWait, message: "the instance would be created", shown: true})
	}
	for _, f := range survey.ordered {
		p.replay(f, edits[f.key])
		if f.verdict == absent {
			p.noteDeleted(f)
		}
		p.observe(f)
		if f.needsApply() && f.child.HeldBy == "" && !halted {
			pending = append(pending, p.wouldApply(f)...)
		}
	}

	out := outcome{obstacles: survey.obstacles(p.redact)}
	if survey.incomplete() == nil && !halted {
		p.memory.keepOnly(survey)
		found := p.members(ctx, p.reach(survey), p.fromCache)
		out.obstacles = append(out.obstacles, found.obstacles(p.redact)...)
		_, orphans := lingeringIn(found.orphans(survey))
		if p.holdsPruning() {
			p.sayPruneHeld(orphans)
		} else {
			pending = append(pending, p.wouldDelete(orphans, "Pruned", func(m member) string { return whyOrphaned(survey, m) })...)
		}
	}
	out.obstacles = append(out.obstacles, pending...)
	p.noteReady(out, len(survey.ordered))
	return out
}

// lostSomething reports whether a child or a field has gone that nobody can be named for.
func (p *pass) lostSomething(f *finding, edits []edit) bool {
	known := p.memory.of(f.key)
	if known.uid == "" || known.drift != nil {
		return false
	}
	return f.verdict == absent || slices.ContainsFunc(edits, func(e edit) bool { return e.removed }) ||
		slices.ContainsFunc(f.changes, func(c delta.Change) bool { return c.Manager == "" && !c.Ours && !known.expected.has(c) })
}

// replay observes each state that the child has left again.
func (p *pass) replay(f *finding, edits []edit) {
	for _, e := range edits {
		past := *f
		switch stillThere := f.live != nil && f.live.GetUID() == e.object.GetUID(); {
		case !e.removed && versionOf(e.object) == versionOf(f.live):
			return
		case !e.removed:
			p.judge(&past, e.object)
			p.observe(&past)
		case !stillThere:
			p.noteDeleted(&past)
		case f.verdict == inSync:
			p.noteDrift(&past, Event{Reason: "Unlabelled", Message: unlabelledNote}, nil)
		}
	}
}

func (p *pass) wouldApply(f *finding) []obstacle {
	known := p.memory.of(f.key)
	event := Event{Node: f.child.Node.ID, Object: f.ref(), Pending: true}
	changes := slices.DeleteFunc(slices.Clone(f.changes), known.drift.covers)
	pending := obstacle{kind: EventWait, node: event.Node, object: event.Object, shown: true}
	switch {
	case known.drift != nil && len(changes) == 0:
		pending.drift, pending.message = true, "has drifted"
		return []obstacle{pending}
	case f.verdict == absent:
		event.Type, event.Reason, pending.message = EventCreate, "Missing", "would be created"
	case f.verdict == unmanaged:
		event.Type, event.Reason, pending.message = EventAdopt, "Unmanaged", "would be adopted"
		changes = slices.DeleteFunc(changes, isOwnLabel)
	case len(changes) > 0:
		event.Type, event.Reason, pending.message = EventUpdate, "Differs", "would be updated"
	default:
		return nil
	}
	event.Changes = p.maskOf(f).unverified(changes)
	p.sayOnce(fmt.Sprint(event.Type, f.key.kind, f.key, digest(changes)), event)
	return []obstacle{pending}
}

func (p *pass) wouldDelete(list []member, reason string, why func(member) string) []obstacle {
	pending := make([]obstacle, len(list))
	for i, m := range list {
		ref := refTo(m.Unstructured)
		p.sayOnce("delete "+string(m.GetUID()), Event{Type: EventDelete, Node: m.node, Object: ref, Reason: reason, Message: why(m), Pending: true})
		pending[i] = obstacle{kind: EventWait, node: m.node, object: ref, message: "would be deleted", shown: true}
	}
	return pending
}

func (p *pass) previewTeardown(found members) outcome {
	out := outcome{obstacles: found.obstacles(p.redact)}
	lingering, queued := lingeringIn(found.owned())
	if len(lingering) > 0 {
		out.obstacles = append(out.obstacles, heldDeletion(lingering, queued))
	}
	out.obstacles = append(out.obstacles, p.wouldDelete(queued, "InstanceDeleted", func(member) string { return "the instance is being deleted" })...)
	if len(out.obstacles) == 0 {
		self := member{Unstructured: p.instance}
		out.obstacles = p.wouldDelete([]member{self}, "Finalized", func(member) string { return "no children are left" })
	}
	return out
}
