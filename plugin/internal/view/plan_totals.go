package view

import (
	"fmt"
	"io"
	"slices"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// PlanTotals writes what could not be checked, and the totals with their scope.
func PlanTotals(w io.Writer, style Style, plan *api.Plan) error {
	return write(w, uncheckedLines(style, plan.Unchecked)+style.paragraph(span{totalsText(plan), color.Bold}, span{text: assumedVersionText(plan.KroVersions)}))
}

// totalsText returns the summary line, without the assumed version of kro.
func totalsText(plan *api.Plan) string {
	now, onResume := newTotals(plan, false), newTotals(plan, true)
	return join(" ",
		verdictText(plan, now),
		sentence("kro would differ", now.byKro()),
		sentence("On resume", join(", ", onResume.byReconcile(), when(onResume.byKro() != "", "and by kro "+onResume.byKro()))),
		sentence("Only these causes", causesText(plan.Causes)),
		leftOutText(plan.Scope),
		ReachedBy(plan.Scope.For),
	)
}

func sentence(subject, text string) string { return when(text != "", subject+": "+text+".") }

func causesText(causes []api.Cause) string {
	names := make([]string, len(causes))
	for i, cause := range causes {
		names[i] = string(cause)
	}
	return join(", ", names...)
}

func leftOutText(scope api.Scope) string {
	counted := when(scope.LeftOut > 0, "Left out: "+count(scope.LeftOut, "live instance")+"; to plan "+plural(scope.LeftOut, "it", "them")+", "+scope.Widen+".")
	return join(" ", counted, sentence("What "+when(counted != "", "else ")+"is left out cannot be counted", scope.Uncounted))
}

func verdictText(plan *api.Plan, t totals) string {
	changed, scope := changedInstances(plan), scopeText(plan.Scope)
	switch {
	case t.byReconcile() == "":
		return "No changes to " + scope + when(t.byKro() != "", " by reconcile") + "."
	case changed == 0 && t.unreadable == 0:
		subject := plural(len(plan.CRDs)+len(plan.Definitions), "definition changes", "definitions change")
		if len(plan.Definitions) == 0 {
			subject = plural(len(plan.CRDs), "generated CRD changes", "generated CRDs change")
		}
		return fmt.Sprintf("Only the %s, with %s: %s.", subject, scope, t.byReconcile())
	case t.unreadable > 0:
		return fmt.Sprintf("%d of %s %s known to change: %s.", changed, scope, plural(changed, "is", "are"), t.byReconcile())
	}
	return fmt.Sprintf("%d of %s %s: %s.", changed, scope, plural(changed, "changes", "change"), t.byReconcile())
}

// totals counts either the changes that are due now, or the changes that wait for a suspended instance to be resumed.
type totals struct {
	actions, held, kro            map[api.Action]int
	unreadable, statuses, unready int
}

func newTotals(plan *api.Plan, onResume bool) totals {
	t := totals{actions: map[api.Action]int{}, held: map[api.Action]int{}, kro: map[api.Action]int{}}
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
			if kroDiffers(o) {
				t.kro[o.Kro.Action]++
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

var countedActions = []struct {
	action api.Action
	what   string
}{
	{api.ActionCreate, "to create"}, {api.ActionUpdate, "to update"}, {api.ActionDelete, "to delete"},
	{api.ActionRelease, "to release"}, {api.ActionAdopt, "to adopt"}, {api.ActionFail, "will fail"},
	{api.ActionUnknown, "not known yet"}, {api.ActionNone, "left as is"},
}

func (t totals) byReconcile() string {
	var amounts []amount
	for _, c := range countedActions {
		amounts = append(amounts, amount{t.actions[c.action], c.what + when(t.held[c.action] > 0, fmt.Sprintf(" (%d held back)", t.held[c.action]))})
	}
	return tally(append(amounts,
		amount{t.unreadable, "could not be read or understood"},
		amount{t.statuses - t.unready, "with a new status"},
		amount{t.unready, "no longer ready"},
	)...)
}

func (t totals) byKro() string {
	var amounts []amount
	for _, c := range countedActions {
		amounts = append(amounts, amount{t.kro[c.action], c.what})
	}
	return tally(amounts...)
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
