package divergence

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A kroRun simulates a version of kro that renders from the live objects, and so needs one pass for
// each level of the graph. On the way, it acts on intermediate states that our passes never see.
type kroRun struct {
	*finder
	members map[object.Key]assess.Member
	// applied holds the children that earlier passes have brought to their planned state.
	applied map[*assess.Child]bool
}

// MaxPasses limits how many passes of kro a plan simulates. Each pass renders the whole graph, and a
// change that propagates down a chain of nodes takes one pass for each node.
const MaxPasses = 50

// A kroPass is what one pass of a kroRun renders.
type kroPass struct {
	walk     *assess.Walk
	rendered map[object.Key]bool
	// applies holds the children that the pass brings to their planned state. fails is set if an apply is rejected.
	applies []*assess.Child
	fails   bool
	// duplicate, if set, is an object that two nodes declare. The pass then ends before any apply.
	duplicate *assess.Child
}

// inPasses simulates kro's passes and records their divergences. It returns false if it stopped at [MaxPasses].
func (f *finder) inPasses(ctx context.Context) (complete bool) {
	if !f.assessment.Walk.NeedsApply() && !f.removal.HasUnwanted() {
		return true
	}
	run := kroRun{finder: f, members: map[object.Key]assess.Member{}, applied: map[*assess.Child]bool{}}
	for _, m := range f.removal.Members {
		run.members[m.Key()] = m
	}
	for range MaxPasses {
		p := run.pass(ctx)
		if stop := p.walk.KroStop(); stop != nil {
			run.noteStop(ctx, p.walk, stop)
			return true
		}
		if p.duplicate != nil {
			run.noteDuplicate(ctx, p.duplicate)
			return true
		}
		if !p.fails && p.walk.Incomplete() == nil {
			run.notePruned(p)
		}
		if len(p.applies) == 0 {
			return true
		}
		for _, c := range p.applies {
			run.applied[c] = true
			if f.assessment.Halt.Holds() && c.Action.IsChange() {
				f.ofChild(c, c.Action.AsPlanned(), "kro still applies the nodes that come before the failing expression")
			}
		}
	}
	return false
}

func (f *kroRun) pass(ctx context.Context) *kroPass {
	p := &kroPass{rendered: map[object.Key]bool{}}
	p.walk = f.assessment.Replay(ctx, false, func(rendered graph.Child, s assess.ObservedChild) graph.Observed {
		key, c := object.KeyOf(object.Wrap(rendered.Object)), s.Child
		p.rendered[key] = true
		switch {
		case c == nil:
			return graph.Observed{Object: object.Unwrap(f.members[key].Live), Forecast: true}
		case f.applied[c]:
			return s.JustApplied()
		case c.Action == assess.Recreate, c.Action == assess.Unknown:
			return c.AsLive()
		case c.IsDuplicate():
			p.duplicate = c
		case c.Action == assess.Yield:
			if !f.isTakenByKro(c) {
				p.fails = true
			}
		case !c.Action.NeedsApply():
		case object.Digest(rendered.Object) != object.Digest(c.Rendered.Object) && !field.HasUnknown(c.Rendered.Object):
			// The child is rendered from a state that is about to change, so this pass does not bring it to its planned state.
		case s.Observed.Err != nil:
			p.fails = true
		default:
			p.applies = append(p.applies, c)
		}
		return c.MarkSimulated(graph.Observed{Object: object.Unwrap(c.Live)})
	})
	return p
}

// notePruned records the members that kro prunes after a complete pass, and that we would keep or hold back.
func (f *kroRun) notePruned(p *kroPass) {
	for key, m := range f.members {
		switch {
		case p.rendered[key]:
		case m.Unwanted == "":
			f.ofMember(m, api.ActionDelete, "kro evaluates expressions before it applies anything, so for one pass they see old values and kro prunes this object")
		case f.isHeld(m):
			f.ofMember(m, api.ActionDelete, "kro evaluates expressions before it applies anything, so it prunes this object without waiting")
		}
	}
}

// noteStop records the divergences of a pass that ends before any apply. All later passes end the same way.
func (f *kroRun) noteStop(ctx context.Context, w *assess.Walk, stop *graph.Node) {
	action, why := api.ActionNone, "kro changes nothing until "+w.HoldBy(stop.ID).Until
	if !assess.IsTerminating(*w.Node(stop.ID)) {
		if f.assessment.Halt.Holds() || f.assessment.NextPassWalk(ctx).KroStop() != nil {
			return // we fail too
		}
		action, why = api.ActionFail, "kro stops at an expression that fails on the live objects ("+w.Obstacles(f.assessment.Mask).Summary()+")"
	}
	f.noteRest(ctx, action, why)
}

// noteDuplicate records the divergences of a pass that ends before any apply, because an earlier node declares a child's object.
func (f *kroRun) noteDuplicate(ctx context.Context, c *assess.Child) {
	f.noteRest(ctx, api.ActionNone, "kro changes nothing while two nodes declare "+c.Ref().String())
}

// noteRest records every action that we would take and that the simulated passes have not taken.
func (f *kroRun) noteRest(ctx context.Context, action api.Action, why string) {
	for _, c := range f.assessment.Walk.Children {
		if c.Action.IsChange() && !f.applied[c] && !f.assessment.HoldOn(ctx, c.Node().ID).Holds() {
			f.note(c.Key, Divergence{Node: c.Node().ID, Object: c.Ref(), Live: c.Live, Held: action == api.ActionNone}, action, why)
		}
	}
	for _, m := range f.removal.Members {
		if m.Unwanted != "" && !f.isHeld(m) && !object.IsDeleting(m.Live) {
			f.note(m.Key(), Divergence{Node: m.Node(), Object: m.Ref(), Live: m.Live, Held: action == api.ActionNone}, action, why)
		}
	}
}
