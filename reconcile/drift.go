package reconcile

import (
	"slices"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
)

const unlabelledNote = "its ownership labels were removed or changed"

// A standingDrift has been reported and not yet repaired.
type standingDrift struct {
	since time.Time
	// changes is empty for an object that was deleted.
	changes []delta.Change
}

// covers reports whether a change is part of the drift. The receiver may be nil.
func (d *standingDrift) covers(change delta.Change) bool {
	return d != nil && overlapsAny(d.changes, change)
}

func overlapsAny(changes []delta.Change, change delta.Change) bool {
	return slices.ContainsFunc(changes, func(c delta.Change) bool { return c.Path.Overlaps(change.Path) })
}

// observe reports the drift that a finding shows, or that it is gone. An absent
// child is left to the caller, who knows whether the miss has been checked.
func (p *pass) observe(f *finding) {
	known := p.memory.of(f.key)
	if f.verdict != inSync && f.verdict != differs {
		return
	}
	if drift := p.driftOf(f); len(drift) > 0 {
		p.noteDrift(f, Event{Reason: "Edited"}, drift)
		return
	}
	if known.drift != nil {
		p.noteRepair(f, "RestoredByOther")
	}
	if f.verdict == inSync {
		known.settle(f, f.live)
	}
}

// driftOf picks the differences that someone else made. When the graph comes to
// want something new, the differences are its own doing, unless another
// manager's name is on them.
func (p *pass) driftOf(f *finding) []delta.Change {
	known := p.memory.of(f.key)
	if known.digest != f.digest || known.uid == "" {
		untouched := known.version == versionOf(f.live)
		known.expected = liveValues(slices.DeleteFunc(slices.Clone(f.changes), func(c delta.Change) bool {
			return c.Manager != "" && !untouched || known.drift.covers(c) && !c.Ours
		}))
		known.want(f)
	}
	known.uid = f.live.GetUID()
	return slices.DeleteFunc(slices.Clone(f.changes), func(c delta.Change) bool {
		return known.expected.has(c) || c.Desired == field.Unknown || !p.write && isOwnWrite(c)
	})
}

// isOwnWrite reports whether a value was last set under our field manager. A
// list keeps its owner when someone reorders it.
func isOwnWrite(change delta.Change) bool {
	_, isList := change.Live.([]any)
	return change.Ours && !isList
}

// noteDeleted reports a child that is known to be absent, if it was there before.
func (p *pass) noteDeleted(f *finding) {
	if p.memory.of(f.key).uid != "" {
		p.noteDrift(f, Event{Reason: "Deleted", Message: "deleted"}, nil)
	}
}

func (p *pass) noteDrift(f *finding, event Event, changes []delta.Change) {
	known := p.memory.of(f.key)
	earlier := known.drift
	known.drift = &standingDrift{since: p.woken, changes: changes}
	if earlier != nil {
		known.drift.since = earlier.since
		if known.rivalry.established() || digest(liveValues(earlier.changes)) == digest(liveValues(changes)) {
			return
		}
	}
	event.Type, event.Node, event.Object = EventDrift, f.child.Node.ID, f.ref()
	event.Pending, event.Changes = !p.write && f.child.HeldBy == "", p.maskOf(f).changes(changes)
	p.report(event)

	if slices.ContainsFunc(changes, isOwnWrite) && !known.rivalry.twinNamed {
		known.rivalry.twinNamed = true
		event.Type, event.Reason = EventConflict, "AnotherReconciler"
		event.Message = "another reconciler is at work: it wrote under our field manager, " + applyset.ChildManager
		p.report(event)
	}
}

func (p *pass) noteRepair(f *finding, reason string) {
	known := p.memory.of(f.key)
	drift := known.drift
	known.drift = nil
	message := "after " + since(drift.since)
	if reason != "Reapplied" {
		message += ", by another writer"
	}
	p.report(Event{Type: EventRepair, Node: f.child.Node.ID, Object: f.ref(), Reason: reason, Message: message})
	if reason == "Reapplied" {
		p.noteRound(f, drift)
	}
}
