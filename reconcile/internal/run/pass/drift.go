package pass

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/diagnose"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

const unlabelledNote = "its ownership labels were removed or changed"

// An openDrift is drift that has been reported and not yet repaired.
type openDrift struct {
	since time.Time
	// changes is empty for an object that was deleted.
	changes []delta.Change
	// round is the [api.Event.Round] of the Drift event, which its Repair event repeats.
	round int
}

// covers reports whether a change is part of the drift. The receiver may be nil.
func (d *openDrift) covers(change delta.Change) bool {
	return d != nil && change.Overlaps(d.changes)
}

// A driftTracker uses what earlier passes saw to decide which differences are drift, and emits the Drift and Repair events.
type driftTracker struct {
	memory  *childMemories
	journal *journal
	mask    mask.Mask
	woken   time.Time
	// traces give evidence of what happened before this run's first pass.
	traces diagnose.Traces
	// wouldRepair reports whether a writing run would repair a child now. It is set only in a read-only pass.
	wouldRepair func(*assess.Child) bool
}

func (p *pass) newDriftTracker(m mask.Mask) *driftTracker {
	in := p.instance
	traces := diagnose.Traces{Instance: in.Object, Compiled: in.Compiled, InForce: in.Compiled.Definition.IsAsStored()}
	return &driftTracker{memory: &p.request.Memory.children, journal: p.journal, mask: m, woken: p.request.Woken, traces: traces}
}

// observe reports a child's drift, or that its drift has been undone. It ignores a child that does not
// exist, because only the caller knows whether the cache miss has been confirmed.
func (t *driftTracker) observe(child *assess.Child) {
	if !child.Action.IsManaged() {
		return
	}
	known := t.memory.of(child.Key)
	if drift := t.driftOf(child, known); len(drift) > 0 {
		t.noteDrift(child, "Edited", "", drift)
		return
	}
	if known.drift != nil {
		t.noteRestored(child)
	}
	if child.Action == assess.Keep {
		known.markInSync(child, child.Live)
	}
}

// driftOf returns the differences that someone else caused. When the desired state changes, the differences at that moment
// are expected and are not drift, unless another manager may have written the field since the object was last in sync.
func (t *driftTracker) driftOf(child *assess.Child, known *childMemory) []delta.Change {
	if known.digest != child.Digest() || known.uid == "" {
		untouched := known.version == object.Version(child.Live)
		known.expected = liveValues(slices.DeleteFunc(slices.Clone(child.Changes), func(c delta.Change) bool {
			removedEarlier := known.uid == "" && !c.Ours && t.traces.CauseOf(child, c) == api.CauseDrift
			return c.Manager != "" && !untouched || known.drift.covers(c) && !c.Ours || removedEarlier
		}))
		known.setDesired(child)
	}
	known.uid = child.Live.GetUID()
	readOnly := t.wouldRepair != nil // a read-only run watches a reconciler that uses our field manager
	return slices.DeleteFunc(slices.Clone(child.Changes), func(c delta.Change) bool {
		return known.expected.has(c) || c.Desired == field.Unknown || readOnly && c.IsOwnWrite()
	})
}

// noteDeleted reports a child that is known not to exist as drift, if it existed before.
func (t *driftTracker) noteDeleted(child *assess.Child) {
	if t.memory.of(child.Key).uid != "" || t.traces.WasDeleted(child) {
		t.noteDrift(child, "Deleted", "deleted", nil)
	}
}

func (t *driftTracker) noteDrift(child *assess.Child, reason, message string, changes []delta.Change) {
	known := t.memory.of(child.Key)
	earlier := known.drift
	known.drift = &openDrift{since: t.woken, changes: changes}
	if earlier != nil {
		known.drift.since, known.drift.round = earlier.since, earlier.round
		if known.rivalry.established() || maps.Equal(liveValues(earlier.changes), liveValues(changes)) {
			return
		}
	}
	event := childEvent(child, api.EventDrift, reason)
	event.Message, event.Changes = message, child.Mask(t.mask).Changes(changes)
	if known.rivalry.established() {
		event.Round = known.rivalry.repairs.rounds + 1
		known.drift.round = event.Round
	}
	event.Pending = t.wouldRepair != nil && t.wouldRepair(child)
	t.journal.events.Emit(event)

	if slices.ContainsFunc(changes, delta.Change.IsOwnWrite) && !known.rivalry.reconcilerReported {
		known.rivalry.reconcilerReported = true
		event.Type, event.Reason, event.Round = api.EventConflict, "AnotherReconciler", 0
		event.Message = "another reconciler is running: it wrote as the field manager " + applyset.ChildManager
		t.journal.events.Emit(event)
	}
}

func (t *driftTracker) noteRepair(child *assess.Child, reason, suffix string) {
	known := t.memory.of(child.Key)
	event := childEvent(child, api.EventRepair, reason)
	event.Message = "after " + phrase.Duration(time.Since(known.drift.since)) + suffix
	event.Round, known.drift = known.drift.round, nil
	t.journal.events.Emit(event)
}

// noteReapplied reports that this pass repaired a child's drift.
func (t *driftTracker) noteReapplied(child *assess.Child) {
	changes := t.memory.of(child.Key).drift.changes
	t.noteRepair(child, "Reapplied", "")
	t.noteRound(child, changes, "", "; repairs of this object now back off")
}

// noteRestored reports that someone else undid a child's drift. A read-only pass counts that as a round between two other writers.
func (t *driftTracker) noteRestored(child *assess.Child) {
	changes := t.memory.of(child.Key).drift.changes
	restorer, by := diagnose.Restorer(child, changes), ", by another writer"
	if restorer == applyset.ChildManager { // a reconciler repaired it; the editor did not just revert the edit
		by += " (" + restorer + ")"
	}
	t.noteRepair(child, "RestoredByOther", by)
	if t.wouldRepair != nil {
		t.noteRound(child, changes, ", and "+cmp.Or(restorer, "someone")+" keeps restoring it", "")
	}
}

// noteRound counts a repair, and emits a Conflict event when the object has been repaired rivalRounds times in a row.
func (t *driftTracker) noteRound(child *assess.Child, changes []delta.Change, opponent, consequence string) {
	r := &t.memory.of(child.Key).rivalry
	r.repairs.add(rivalGap)
	if r.repairs.rounds != rivalRounds {
		return
	}
	r.isPersistentReconciler = len(changes) == 0 || changes[0].IsOwnWrite()
	what := "someone keeps deleting it"
	if len(changes) > 0 {
		who := cmp.Or(changes[0].Manager, "someone")
		if changes[0].IsOwnWrite() {
			who = "another reconciler (" + applyset.ChildManager + ")"
		}
		what = phrase.AndMore(who+" keeps changing "+changes[0].Path.String(), len(changes))
	}
	r.message = fmt.Sprintf("%s%s: %d times in %s%s", what, opponent, rivalRounds, phrase.Duration(time.Since(r.repairs.first)), consequence)
	event := childEvent(child, api.EventConflict, "RivalWriter")
	event.Message, event.Changes = r.message, child.Mask(t.mask).Changes(changes)
	t.journal.events.Emit(event)
}
