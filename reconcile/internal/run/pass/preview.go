package pass

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
)

// An Edit is a state of a child from a watch event. A read-only pass replays edits, and so sees drift that kro has already undone.
type Edit struct {
	// Old is the state before, or nil for a child that is new to the cache.
	Object, Old *unstructured.Unstructured
	Removed     bool
}

// preview reports what a writing pass would do, as pending events.
func (p *pass) preview(ctx context.Context, due *assess.Assessment, drift *driftTracker) (out outcome) {
	edits := map[object.Key][]Edit{}
	for _, e := range p.request.Edits {
		key := object.KeyOf(e.Object)
		edits[key] = append(edits[key], e)
	}
	// Before calling a removal drift, confirm the instance: a reconciler that has seen a newer version may have removed it rightly.
	if slices.ContainsFunc(due.Walk.Children, func(c *assess.Child) bool { return drift.hasUnattributedRemoval(c, edits[c.Key]) }) {
		if err := p.writer.confirm(ctx); err != nil {
			return p.failedWith(err)
		}
	}

	if p.instance.Existence == assess.NotInCluster {
		p.journal.events.EmitOnce("create", api.Event{Type: api.EventCreate, Object: object.Ref(p.instance.Object), Reason: "Missing", Pending: true})
		out.pending = append(out.pending, pending{obstacle: assess.Obstacle{Type: api.EventWait, Message: "the instance would be created"}})
	}
	isDue := func(child *assess.Child) bool { return !due.HoldOn(ctx, child.Node().ID).Holds() }
	drift.wouldRepair = isDue
	for _, child := range due.Walk.Children {
		p.noteUnwatched(child)
		drift.replay(child, edits[child.Key])
		if child.Action == assess.Create {
			drift.noteDeleted(child)
		}
		drift.observe(child)
		if child.Action.NeedsApply() && isDue(child) {
			out.pending = append(out.pending, p.wouldApply(child, drift.memory.of(child.Key).drift)...)
		}
	}

	out.obstacles = due.Obstacles
	if !due.HoldOnPruning(ctx).Holds() {
		removal := p.removal(ctx, due, assess.Cached)
		if !removal.Partial {
			drift.memory.keepOnly(due.Walk)
		}
		p.wouldRemove(due.Phase, removal, &out)
	}
	out.obstacles = p.withReport(ctx, due, due.Verdict(due.Status(ctx, out.obstacles), out.obstacles)).Reasons
	return out
}

// learnRewrites sends a dry run for each child that may differ only because a webhook rewrites it, once the stored status says that
// nothing is due. It reports whether one has proved to be in sync, so that the assessment is out of date.
func (p *pass) learnRewrites(ctx context.Context, due *assess.Assessment) (learnt bool) {
	if in := p.instance; assess.StoredVerdict(in.Object) != api.StateReady || in.Compiled.IsMoving(in.Object) {
		return false
	}
	for _, child := range due.Walk.Children {
		if child.Action != assess.Update || child.IsDrifted() || field.HasUnknown(child.Desired()) {
			continue
		}
		known, stored := p.request.Memory.children.of(child.Key), contentDigest(child.Kind(), child.Live)
		if known.tried == [2]uint64{child.Digest(), stored} {
			continue
		}
		dryRun := kube.WriteOptions{Manager: applyset.ChildManager, Force: true, DryRun: true}
		if reply, err := p.recorder.client.Apply(ctx, cluster.At(child.Kind(), child.Key), child.Desired(), dryRun); err == nil {
			if known.tried = [2]uint64{child.Digest(), stored}; contentDigest(child.Kind(), reply) == stored {
				known.recordApplied(child, child.Live)
				known.tried, learnt = [2]uint64{}, true
			}
		}
	}
	return learnt
}

// noteUnwatched reports, once for each node, a child that is an instance of a graph that the run does not watch.
func (p *pass) noteUnwatched(child *assess.Child) {
	inner := cmp.Or(applyset.GraphOf(child.Live), p.instance.Compiled.NestedGraph(child.Key.Kind))
	if inner == "" || p.request.Snapshot.Serves(child.Key.Kind) {
		return
	}
	event := childEvent(child, api.EventGraph, "NestedNotWatched")
	event.Message = "an instance of the RGD " + inner + ", which is not watched: to see its children, name " + inner + " too, or add its file with -f"
	p.journal.events.EmitOnce(event.Reason+event.Node, event)
}

func (p *pass) previewTeardown(ctx context.Context, due *assess.Assessment) (out outcome) {
	removal := p.removal(ctx, due, assess.Cached)
	if p.reader.Syncing() {
		return outcome{unfinished: true}
	}
	p.wouldRemove(due.Phase, removal, &out)
	if len(out.obstacles)+len(out.pending) == 0 {
		instance := p.instance.Object
		event := api.Event{Type: api.EventDelete, Object: object.Ref(instance), Reason: "Finalized", Message: "no children are left"}
		out.pending = append(out.pending, p.wouldDelete(instance, event))
	}
	return out
}

func (p *pass) wouldApply(child *assess.Child, drift *openDrift) []pending {
	changes := slices.DeleteFunc(slices.Clone(child.Changes), drift.covers)
	action := pending{obstacle: assess.Obstacle{Type: api.EventWait, Node: child.Node().ID, Object: child.Ref()}}
	var event api.Event
	switch {
	case drift != nil && len(changes) == 0:
		action.repair, action.obstacle.Message = true, "has drifted"
		return []pending{action}
	case child.Action == assess.Create:
		event, action.obstacle.Message = childEvent(child, api.EventCreate, "Missing"), "would be created"
	case child.Action == assess.Adopt:
		event, action.obstacle.Message = childEvent(child, api.EventAdopt, "Unmanaged"), "would be adopted"
	case child.Action == assess.Update:
		event, action.obstacle.Message = childEvent(child, api.EventUpdate, "Differs"), "would be updated"
	default:
		return nil
	}
	changes = child.Shown(changes)
	event.Pending, event.Changes = true, child.Mask(p.mask).Unverified(changes)
	p.journal.events.EmitOnce(fmt.Sprint(event.Type, child.Key.Kind, child.Key, object.Digest(changes)), event)
	return []pending{action}
}

func (p *pass) wouldRemove(phase assess.Phase, removal assess.Removal, out *outcome) {
	obstacles := removal.Carry(func(wave []assess.Member, held assess.Hold) []assess.Deletion {
		p.reportHeld(wave, held)
		for _, m := range wave {
			if !held.Holds() && !object.IsDeleting(m.Live) {
				out.pending = append(out.pending, p.wouldDelete(m.Live, removalEvent(deleteReason(phase), m)))
			}
		}
		return assess.Undeleted(wave)
	})
	out.obstacles = append(out.obstacles, obstacles...)
}

func (p *pass) wouldDelete(live *unstructured.Unstructured, event api.Event) pending {
	event.Pending = true
	p.journal.events.EmitOnce(string(event.Type)+string(live.GetUID()), event)
	message := "would be " + strings.ToLower(string(event.Type)) + "d"
	return pending{obstacle: assess.Obstacle{Type: api.EventWait, Node: event.Node, Object: event.Object, Message: message}}
}

// hasUnattributedRemoval reports whether the child, or one of its fields, has been removed by an unknown writer.
func (t *driftTracker) hasUnattributedRemoval(child *assess.Child, edits []Edit) bool {
	known := t.memory.of(child.Key)
	if known.uid == "" || known.drift != nil {
		return false
	}
	return child.Action == assess.Create || slices.ContainsFunc(edits, func(e Edit) bool { return e.Removed }) ||
		slices.ContainsFunc(child.Changes, func(c delta.Change) bool { return c.Manager == "" && !c.Ours && !known.expected.has(c) })
}

// replay looks for drift in each state that the child had before its current state.
func (t *driftTracker) replay(child *assess.Child, edits []Edit) {
	for _, e := range edits {
		switch stillThere := child.Live != nil && child.Live.GetUID() == e.Object.GetUID(); {
		case !e.Removed && object.Version(e.Object) == object.Version(child.Live):
			return
		case !e.Removed:
			earlier := *child
			earlier.Compare(e.Object)
			t.observe(&earlier)
		case !stillThere:
			t.noteDeleted(child)
		case child.Action == assess.Keep:
			t.noteDrift(child, "Unlabelled", unlabelledNote, nil)
		}
	}
}
