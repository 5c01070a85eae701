package graph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// shouldRender reports whether a node can be rendered now. If not, it records the reason in r.
func (w *walk) shouldRender(r *NodeResult) bool {
	if w.options.KroVersion.InclusionWaits {
		r.SwitchedOff = w.isSwitchedOff(r)
		present := slices.DeleteFunc(slices.Clone(r.Node.needs), func(d *Node) bool {
			return w.results[d.index].State == Excluded && w.results[d.index].HeldBy == ""
		})
		if !w.checkDependencies(r, present) {
			return false
		}
	}
	for _, d := range r.Node.needs {
		if dependency := &w.results[d.index]; dependency.State == Excluded {
			r.State, r.BlockedBy, r.HeldBy = Excluded, cmp.Or(dependency.BlockedBy, d.ID), cmp.Or(r.HeldBy, dependency.HeldBy)
			r.Why = fmt.Sprintf("depends on %s, which is excluded", d.ID)
			return false
		}
	}
	if err := w.ctx.Err(); err != nil {
		r.State, r.Why = Failed, err.Error()
		return false
	}
	return w.checkDependencies(r, r.Node.gates) && w.included(r) && w.checkDependencies(r, r.Node.needs)
}

// checkDependencies reports whether the dependencies let a node proceed. It records in r which node blocks or holds it.
func (w *walk) checkDependencies(r *NodeResult, dependencies []*Node) bool {
	var blocker *NodeResult
	for _, d := range dependencies {
		dependency := &w.results[d.index]
		if (dependency.State == Ready || dependency.keepsLive) && dependency.HeldBy == "" {
			continue
		}
		if blocker == nil || blocker.readinessUnknown() && !dependency.readinessUnknown() {
			blocker = dependency
		}
	}
	if blocker == nil {
		return true
	}
	cause := cmp.Or(blocker.HeldBy, blocker.BlockedBy, blocker.Node.ID)
	if w.options.Speculate {
		r.HeldBy = cmp.Or(r.HeldBy, cause)
		return true
	}
	r.BlockedBy, r.Why = cause, "waits for "+cause
	if blocker.readinessUnknown() {
		r.State, r.Why = Deferred, fmt.Sprintf("waits for %s, whose readiness is known after apply", cause)
	}
	return false
}

// readinessUnknown reports whether the node's readiness will be known only after an apply.
func (r *NodeResult) readinessUnknown() bool { return r.Undecided || r.State == Deferred }

func (w *walk) included(r *NodeResult) bool {
	run := w.evaluator(r)
	var unknown *slot
	for _, test := range r.Node.includeWhen {
		result, stop := run.evalTest(test, w.scope, true)
		switch {
		case stop != nil && unknown != nil:
		case stop != nil:
			if test.readsOnlyInstance() && stop.state == Pending {
				stop.why = "includeWhen " + stop.why
				if !w.options.KroVersion.InclusionWaits {
					stop.state = Broken
				}
			}
			return r.stop(stop)
		case result.Unknown:
			unknown = &test
		case result.JSON != true:
			w.reportTest(test, false)
			r.State, r.Path, r.Why = Excluded, test.path, run.explainExclusion(test)
			return false
		default:
			w.reportTest(test, true)
		}
	}
	return unknown == nil || r.stop(deferred(unknown.path, "includeWhen "+brief(unknown.expression.Code())))
}

// isSwitchedOff reports whether the instance alone excludes a node, whatever the state of its dependencies.
func (w *walk) isSwitchedOff(r *NodeResult) bool {
	return slices.ContainsFunc(r.Node.needs, func(d *Node) bool { return w.results[d.index].SwitchedOff }) ||
		slices.ContainsFunc(r.Node.includeWhen, func(test slot) bool {
			if !test.readsOnlyInstance() {
				return false
			}
			result, stop := w.evaluator(r).eval(test, w.scope)
			return stop == nil && (result.JSON == false || result.JSON == nil)
		})
}

func (s slot) readsOnlyInstance() bool {
	return !slices.ContainsFunc(s.expression.Variables, func(m expr.Mention) bool { return m.Name != instanceVariable })
}
