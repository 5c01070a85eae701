package view

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// PlanTotals writes what could not be checked, and the totals with their scope.
func PlanTotals(w io.Writer, style Style, plan *reconcile.Plan) error {
	var b strings.Builder
	for _, what := range plan.Unchecked {
		b.WriteString(style.paint(color.FgYellow, "Not checked: "+what) + "\n")
	}
	return write(w, b.String()+style.paint(color.Bold, totalsText(plan))+assumption(plan.KroVersions)+"\n")
}

// PlanObjects returns every object that the plan has an action for.
func PlanObjects(plan *reconcile.Plan) []reconcile.ObjectPlan {
	objects := slices.Clone(plan.CRDs)
	for i := range plan.Instances {
		objects = append(objects, plannedObjects(&plan.Instances[i])...)
	}
	return objects
}

func totalsText(plan *reconcile.Plan) string {
	held := map[reconcile.Action]int{}
	for _, o := range PlanObjects(plan) {
		if o.HeldBy != "" {
			held[o.Action]++
		}
	}
	of := func(action reconcile.Action, n int, what string) amount {
		return amount{n, what + when(held[action] > 0, fmt.Sprintf(" (%d held back)", held[action]))}
	}
	s := plan.Summary
	totals := tally(
		of(reconcile.ActionCreate, s.Create, "to create"),
		of(reconcile.ActionUpdate, s.Update, "to update"),
		of(reconcile.ActionDelete, s.Delete, "to delete"),
		of(reconcile.ActionRelease, s.Release, "to release"),
		of(reconcile.ActionAdopt, s.Adopt, "to adopt"),
		of(reconcile.ActionFail, s.Fail, "will fail"),
		of(reconcile.ActionUnknown, s.Unknown-s.Unreadable, "not known yet"),
		amount{s.Unreadable, "could not be read or understood"},
	)
	if totals == "" {
		return "No changes to " + scopeText(plan.Scope) + "."
	}
	changed := changedInstances(plan)
	verb := agree(changed, "changes", "change")
	if s.Unreadable > 0 {
		verb = agree(changed, "is", "are") + " known to change"
	}
	return fmt.Sprintf("%d of %s %s: %s.", changed, scopeText(plan.Scope), verb, totals)
}

// changedInstances counts the instances in scope that change, themselves or in a nested graph.
func changedInstances(plan *reconcile.Plan) int {
	parents := map[string]string{}
	for _, p := range plan.Instances {
		parents[p.Kind+"/"+p.Instance] = p.Parent
	}
	roots := map[string]bool{}
	for i, p := range plan.Instances {
		if !slices.ContainsFunc(plannedObjects(&plan.Instances[i]), func(o reconcile.ObjectPlan) bool { return !o.Unreadable }) {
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
