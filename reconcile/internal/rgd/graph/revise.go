package graph

import (
	"reflect"
	"slices"
)

// Revise brings the result up to date, in place, after [WalkOptions.Child] has come to answer otherwise for some
// nodes. It walks those again, and a dependent only if it sees a difference. It calls forget for each node before that.
//
// It reports false if the walk has or had a hard error, whose reach only a whole walk tells. The result is then of no use.
// The words in a revised result may lack the mask of a secret that is new: to tell a reason, walk again.
func (r *Result) Revise(changed []*Node, forget func(*Node)) bool {
	w := r.walk
	due, differs := make([]bool, len(w.results)), make([]bool, len(w.results))
	for _, n := range changed {
		due[n.index] = true
	}
	for _, level := range w.graph.levels {
		var nodes []*Node
		var before []NodeResult
		for _, n := range level {
			if w.results[n.index].endsWalk() {
				return false
			}
			if due[n.index] || slices.ContainsFunc(n.needs, func(d *Node) bool { return differs[d.index] }) {
				forget(n)
				w.scope.Unbind(n.ID)
				nodes, before = append(nodes, n), append(before, w.results[n.index])
				w.results[n.index] = NodeResult{Node: n, State: Pending}
			}
		}
		if len(nodes) > 0 && w.walkLevel(nodes) != nil {
			return false
		}
		for i, n := range nodes {
			differs[n.index] = !w.results[n.index].looksLike(&before[i])
		}
	}
	return true
}

func (r *NodeResult) endsWalk() bool { return r.State == Broken && !r.BreaksLate }

// looksLike compares all that a dependent goes by.
func (r *NodeResult) looksLike(other *NodeResult) bool {
	return r.State == other.State && r.Rendered == other.Rendered && r.SwitchedOff == other.SwitchedOff && r.Undecided == other.Undecided &&
		r.BlockedBy == other.BlockedBy && r.HeldBy == other.HeldBy && r.keepsLive == other.keepsLive &&
		slices.EqualFunc(r.Outcomes, other.Outcomes, func(a, b Outcome) bool { return a.Ready == b.Ready && reflect.DeepEqual(a.Observed, b.Observed) })
}
