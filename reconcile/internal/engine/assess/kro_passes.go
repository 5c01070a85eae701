package assess

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A kroRun follows a release that renders from the live objects, and so takes a pass for each
// level. On the way it goes by states that a pass of ours never sees.
type kroRun struct {
	assessment *Assessment
	members    map[object.Key]Member
	// applied holds the children that earlier passes have brought to their planned state.
	applied map[*Child]bool
}

// MaxKroPasses is how many passes of kro a plan follows. Each renders the whole graph, and a
// change that runs down a chain of nodes takes one pass for each node.
const MaxKroPasses = 50

// A kroPass is what one pass of a kroRun renders.
type kroPass struct {
	walk     *Walk
	rendered map[object.Key]bool
	// applies holds the children that the pass brings to their planned state, and fails says that an apply is refused.
	applies []*Child
	fails   bool
	// twin, if set, is an object that two nodes declare. The pass then ends before any apply.
	twin *Child
}

// departInPasses reports false if it stopped at [MaxKroPasses].
func (a *Assessment) departInPasses(ctx context.Context, r Removal, d divergences) (complete bool) {
	if !a.Walk.NeedsApply() && !r.HasUnwanted() {
		return true
	}
	run := kroRun{assessment: a, members: map[object.Key]Member{}, applied: map[*Child]bool{}}
	for _, m := range r.Members {
		run.members[m.Key()] = m
	}
	for range MaxKroPasses {
		p := run.pass(ctx)
		if stop := p.walk.kroStop(); stop != nil {
			run.noteStop(ctx, p.walk, stop, r, d)
			return true
		}
		if p.twin != nil {
			run.noteRest(ctx, r, d, api.ActionNone, "kro changes nothing while two nodes declare "+p.twin.Ref().String())
			return true
		}
		if !p.fails && p.walk.incomplete() == nil {
			run.notePruned(p, r, d)
		}
		if len(p.applies) == 0 {
			return true
		}
		for _, c := range p.applies {
			run.applied[c] = true
			if a.Halt.Holds() && c.Action.IsChange() {
				d.ofChild(c, c.Action.AsPlanned(), "kro applies what it reaches before the expression fails")
			}
		}
	}
	return false
}

// pass renders all of the graph.
func (run kroRun) pass(ctx context.Context) *kroPass {
	a := run.assessment
	p := &kroPass{rendered: map[object.Key]bool{}}
	p.walk = a.replay(ctx, false, func(rendered graph.Child, s observedChild) graph.Observed {
		key, c := object.KeyOf(object.Wrap(rendered.Object)), s.child
		p.rendered[key] = true
		switch {
		case c == nil:
			return graph.Observed{Object: object.Unwrap(run.members[key].Live), Forecast: true}
		case run.applied[c]:
			return s.justApplied()
		case c.Action == Recreate, c.Action == Unknown:
			return c.AsLive()
		case a.Walk.twins[childID{c.Node(), key}] != nil:
			p.twin = c
		case c.Action == Yield:
			if !a.isTakenByKro(c) {
				p.fails = true
			}
		case !c.Action.NeedsApply():
		case object.Digest(rendered.Object) != object.Digest(c.Rendered.Object) && !field.HasUnknown(c.Rendered.Object):
			// It is rendered from a state that is about to change.
		case s.observed.Err != nil:
			p.fails = true
		default:
			p.applies = append(p.applies, c)
		}
		return c.MarkSimulated(graph.Observed{Object: object.Unwrap(c.Live)})
	})
	return p
}

// notePruned serves a pass that is complete.
func (run kroRun) notePruned(p *kroPass, r Removal, d divergences) {
	for key, m := range run.members {
		switch {
		case p.rendered[key]:
		case m.Unwanted == "":
			d.ofMember(m, api.ActionDelete, "kro renders from the live objects before it applies, so for one pass it does not want this")
		case r.Hold.Holds() || m.Held.Holds():
			d.ofMember(m, api.ActionDelete, "kro renders from the live objects before it applies, so it does not wait")
		}
	}
}

// noteStop serves a pass that ends before any apply, as all later ones will.
func (run kroRun) noteStop(ctx context.Context, w *Walk, stop *graph.Node, r Removal, d divergences) {
	a := run.assessment
	action, why := api.ActionNone, "kro changes nothing until "+w.holdBy(stop.ID).Until
	if !failedWith(*w.Node(stop.ID), errTerminating) {
		if a.Halt.Holds() || a.rehearse(ctx).kroStop() != nil {
			return // we fail too
		}
		action, why = api.ActionFail, "kro gets no further than an expression that the live objects break ("+w.obstacles(a.Mask).Summary()+")"
	}
	run.noteRest(ctx, r, d, action, why)
}

// noteRest notes all that we would do, and the run has not done.
func (run kroRun) noteRest(ctx context.Context, r Removal, d divergences, action api.Action, why string) {
	a := run.assessment
	for _, c := range a.Walk.Children {
		if c.Action.IsChange() && !run.applied[c] && !a.HoldOn(ctx, c.Node().ID).Holds() {
			d.ofChild(c, action, why)
		}
	}
	for _, m := range r.Members {
		if m.Unwanted != "" && !r.Hold.Holds() && !m.Held.Holds() {
			d.ofMember(m, action, why)
		}
	}
}
