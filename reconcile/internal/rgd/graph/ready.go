package graph

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// evaluateReadiness sets a node's state after its callbacks have run.
func (w *walk) evaluateReadiness(r *NodeResult) {
	unread := r.Node.External && len(r.Outcomes) > 0 && r.Outcomes[0].Observed.Err != nil
	r.State, r.Rendered = Ready, !unread && w.ctx.Err() == nil
	run := w.evaluator(r)
	run.held = false // evaluate the object as it is now, even if the node is held
	var worst *halt
	var culprit *Outcome
	unready := 0
	for i := range r.Outcomes {
		m := &r.Outcomes[i]
		stop := run.readiness(m, r.reference)
		if m.Ready = stop == nil; m.Ready {
			continue
		}
		unready, m.Why = unready+1, stop.why
		if worst == nil || severity[stop.state] > severity[worst.state] {
			worst, culprit = stop, m
		}
	}
	if worst == nil {
		return
	}
	r.stop(worst)
	r.Undecided, r.BreaksLate = worst.state == Deferred, worst.state == Broken
	r.keepsLive = worst.state == Failed && !slices.ContainsFunc(r.Outcomes, func(m Outcome) bool { return !m.Ready && !run.liveIsReady(m) })
	if worst.state == Pending || worst.state == Deferred {
		r.State = NotReady
	}
	if r.Node.Collection && worst.state != Failed {
		r.Why = collectionWhy(r, culprit, unready)
	}
}

// liveIsReady reports whether a member that failed still has a live object that is ready.
func (e *evaluator) liveIsReady(m Outcome) bool {
	m.Observed.Err = nil
	return m.Observed.KeepsLive && e.readiness(&m, Reference{}) == nil
}

// severity ranks states. A collection reports the state of its most severe member.
var severity = map[State]int{Deferred: 1, Pending: 2, Broken: 3, Failed: 4}

func collectionWhy(r *NodeResult, culprit *Outcome, unready int) string {
	why := culprit.Why
	if object := culprit.Observed.Object; object != nil {
		why = describeObject(r.Node, object) + ": " + why
	}
	if unready > 1 {
		why += fmt.Sprintf("; %d of %d are not ready", unready, len(r.Outcomes))
	}
	return why
}

// readiness returns why a member is not ready, or nil if it is ready.
func (e *evaluator) readiness(m *Outcome, ref Reference) *halt {
	n := e.node
	switch {
	case m.Observed.Err != nil:
		return &halt{state: Failed} // explainFailures adds the message
	case m.Observed.Object == nil && n.External:
		return &halt{state: Pending, why: describe(n, ref.Namespace, ref.Name) + " not found", path: e.pathOf(namePath)}
	case m.Observed.Object == nil:
		return &halt{state: Pending, why: describeObject(n, m.Child.Object) + " not found"}
	case len(n.readyWhen) == 0:
		return nil
	}
	view, scope := viewOf(n, m.Observed), new(expr.Scope).Child()
	view.Plain = true
	switch {
	case !n.Collection:
		scope.Bind(n.ID, view.Of(m.Observed.Object))
	case !n.External: // for a selector, kro binds nothing
		scope.Bind(memberVariable, view.Of(m.Observed.Object))
	}
	if stop := e.readyWhen(scope); stop != nil && (stop.state != Deferred || !m.Observed.Presumed) {
		return stop
	}
	return nil
}

func (e *evaluator) readyWhen(scope *expr.Scope) *halt {
	var undecided *halt
	for _, test := range e.node.readyWhen {
		result, stop := e.evalTest(test, scope, !e.node.Collection)
		switch {
		case stop != nil && stop.state != Pending:
			return cmp.Or(undecided, stop)
		case stop != nil && e.node.selects():
			return &halt{state: Pending, why: "readyWhen never holds for a selector with matches", path: test.path}
		case result.Unknown:
			undecided = cmp.Or(undecided, deferred(test.path, brief(test.expression.Code())))
		case stop != nil || result.JSON != true:
			e.reportTest(test, false)
			return &halt{state: Pending, why: e.explainTest(test, scope, stop), path: test.path}
		default:
			e.reportTest(test, true)
		}
	}
	return undecided
}

// FailsReadyWhen reports whether a state of the child is known not to pass its node's readyWhen.
func (c Child) FailsReadyWhen(ctx context.Context, state Observed) bool {
	w := c.source.walk
	run := &evaluator{walk: w, ctx: ctx, node: c.Node, budget: expr.Budget{Limit: w.graph.costLimit}}
	stop := run.readiness(&Outcome{Child: c, Observed: state}, Reference{})
	return stop != nil && stop.state != Deferred
}
