package view

import (
	"fmt"
	"slices"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// totalsLines returns what could not be checked, and the totals with their scope.
func totalsLines(style Style, plan *api.Plan) string {
	return uncheckedLines(style, uncheckedOf(plan)) + style.paragraph(span{totalsText(plan), color.Bold}, span{text: assumedVersionText(plan.KroVersions)}) +
		when(plan.Gate != nil, style.paragraph(span{gateText(plan.Gate), color.Bold}))
}

// uncheckedOf returns what a plan could not check. What fails its gate comes first, and is marked.
func uncheckedOf(plan *api.Plan) []string {
	if plan.Gate == nil || !slices.Contains(plan.Gate.Tripped, "unchecked") {
		return plan.Unchecked
	}
	lines := withFirst(plan.Unchecked, func(what string) bool { return slices.Contains(plan.Checkable, what) })
	for i := range plan.Checkable {
		lines[i] += " (fails the gate)"
	}
	return lines
}

// gateText returns the verdict of a gate, which may be nil.
func gateText(gate *api.Gate) string {
	switch {
	case gate == nil:
		return ""
	case len(gate.Tripped) == 0:
		return "The gate passes."
	}
	return "The gate fails on: " + join(", ", gate.Tripped...) + "."
}

// totalsText returns the summary line, without the assumed version of kro.
func totalsText(plan *api.Plan) string {
	atMerge, promoted := *plan, &api.Plan{}
	atMerge.Instances = nil
	for _, p := range plan.Instances {
		if p.OnPromotion {
			promoted.Instances = append(promoted.Instances, p)
		} else {
			atMerge.Instances = append(atMerge.Instances, p)
		}
	}
	return join(" ",
		verdictText(&atMerge, newTotals(&atMerge, false)),
		sentence("Once resumed", newTotals(&atMerge, true).text()),
		sentence("Once promoted", newTotals(promoted, false).text()),
		sentence("Once promoted and resumed", newTotals(promoted, true).text()),
		sentence("Causes shown", causesText(plan.Causes)),
		leftOutText(plan.Scope),
		ReachedBy(plan.Scope.For),
	)
}

func sentence(subject, text string) string { return when(text != "", subject+": "+text+".") }

func causesText(causes []api.Cause) string {
	return join(", ", mapped(causes, func(cause api.Cause) string { return string(cause) })...)
}

func leftOutText(scope api.Scope) string {
	counted := when(scope.LeftOut > 0, "Left out: "+count(scope.LeftOut, "live instance")+"; to plan "+plural(scope.LeftOut, "it", "them")+", "+scope.Widen+".")
	return join(" ", counted, sentence("Cannot count the "+when(counted != "", "other ")+"instances that are left out", scope.Uncounted))
}

func verdictText(plan *api.Plan, t totals) string {
	changed, scope := changedInstances(plan), scopeText(plan.Scope)
	switch {
	case t.text() == "":
		return "No changes to " + scope + "."
	case changed == 0 && t.unreadable == 0 && len(plan.Others) == 0:
		subject := plural(len(plan.CRDs)+len(plan.Definitions), "RGD changes", "RGDs change")
		if len(plan.Definitions) == 0 {
			subject = plural(len(plan.CRDs), "generated CRD changes", "generated CRDs change")
		}
		return fmt.Sprintf("Only the %s (checked %s): %s.", subject, scope, t.text())
	case t.unreadable > 0:
		return fmt.Sprintf("%d of %s %s known to change: %s.", changed, scope, plural(changed, "is", "are"), t.text())
	}
	return fmt.Sprintf("%d of %s %s: %s.", changed, scope, plural(changed, "changes", "change"), t.text())
}

// totals counts either the changes that are due now, or the changes that wait for a suspended instance to be resumed.
type totals struct {
	actions, held, dataLoss       map[api.Action]int
	unreadable, statuses, unready int
}

func newTotals(plan *api.Plan, onResume bool) totals {
	t := totals{actions: map[api.Action]int{}, held: map[api.Action]int{}, dataLoss: map[api.Action]int{}}
	for _, o := range plan.Entries() {
		switch {
		case o.Unreadable && !onResume:
			t.unreadable++
		case o.Unreadable || o.OnResume != onResume:
		default:
			t.actions[o.Action]++
			if o.HeldBy != "" && !onResume {
				t.held[o.Action]++
			}
			if losesData(o) {
				t.dataLoss[o.Action]++
			}
		}
	}
	for _, p := range plan.Instances {
		if p.Status != nil && p.Status.OnResume == onResume {
			t.statuses++
			if p.Status.TurnsUnready() {
				t.unready++
			}
		}
	}
	return t
}

func (t totals) text() string {
	var amounts []amount
	for _, c := range actionStyles {
		details := tally(amount{t.dataLoss[c.action], "with data loss"}, amount{t.held[c.action], "held back"})
		amounts = append(amounts, amount{t.actions[c.action], c.counted + when(details != "", " ("+details+")")})
	}
	return tally(append(amounts,
		amount{t.unreadable, "could not be read or understood"},
		amount{t.statuses - t.unready, "with a new status"},
		amount{t.unready, "no longer ready"},
	)...)
}

// changedInstances counts the instances in scope that change now, themselves or in a nested graph.
func changedInstances(plan *api.Plan) int {
	parents := map[string]string{}
	for _, p := range plan.Instances {
		parents[p.Kind+"/"+p.Instance] = p.Parent
	}
	roots := map[string]bool{}
	for _, p := range plan.Instances {
		changes := slices.ContainsFunc(p.Entries(), func(o api.ObjectPlan) bool { return o.Action != "" && !o.Unreadable && !o.OnResume })
		if !changes && (p.Status == nil || p.Status.OnResume) {
			continue
		}
		root := p.Kind + "/" + p.Instance
		for steps := 0; parents[root] != "" && steps < len(parents); steps++ {
			root = parents[root]
		}
		roots[root] = true
	}
	return min(len(roots), plan.Scope.Instances)
}
