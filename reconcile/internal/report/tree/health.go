package tree

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
)

// checkHealth reads the members' own health. A nested instance of a known graph gets a tree of its own instead.
func (b *builder) checkHealth(ctx context.Context) assess.Findings {
	isKnown := func(kind schema.GroupKind) bool { return b.forest.fleet.Graphs[kind] != nil }
	kroServes := func() bool { return b.forest.reconcilers != nil && b.forest.reconcilers.KroServes(b.instance) }
	findings := b.assessment.Health(ctx, assess.HealthScope{IsAssessed: isKnown, Descends: true, KroServes: kroServes})
	b.findings = map[api.ObjectRef]assess.Finding{}
	for _, f := range findings {
		b.findings[f.Object] = f
		// kro does not judge a workload's health, so its status cannot stand in for Pods that may not be read.
		b.evidence.uncertain = b.evidence.uncertain || f.State == api.StateNotVisible && (f.Object.Name != "" || isWorkload(f.Object))
	}
	return findings
}

func isWorkload(ref api.ObjectRef) bool {
	return health.IsWorkload(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
}

// looksBelow reports whether a member's failure should be traced down to its Pods and their events.
func (b *builder) looksBelow(ref api.ObjectRef) bool {
	return b.findings[ref].State == api.StateDegraded && !b.forest.onlyCauses
}

// addHealth adds a member's own health to its entry, once its descendants have been added.
func (b *builder) addHealth(entry *api.ObjectTree) {
	f, found := b.findings[entry.Object]
	switch {
	case !found:
		return
	case f.State == api.StateDegraded:
		b.evidence.failures[entry.Object] = cause{text: f.Message, groupKey: f.Problem.Reason, since: f.Problem.Since, specific: true}
	case f.State == "" && (!f.Started || entry.State != api.StateReady):
		return
	}
	entry.State = assess.WorseState(entry.State, f.State)
	if !mentions(*entry, b.assessment.Mask.Text(f.Problem.Text)) || f.Final && len(entry.Why) == 0 || f.State == api.StateNotVisible {
		entry.Why = append(entry.Why, f.Message)
	}
}

// mentions reports whether an entry or one of its descendants already shows a text.
func mentions(entry api.ObjectTree, text string) bool {
	return text != "" && (slices.ContainsFunc(entry.Why, func(why string) bool { return strings.Contains(why, text) }) ||
		slices.ContainsFunc(entry.Owned, func(owned api.ObjectTree) bool { return mentions(owned, text) }))
}

// addReport adds the error or the wait that the instance's reconciler reports, unless that reconciler is known to be gone.
func (b *builder) addReport(verdict assess.Verdict, isExplained bool) (_ assess.Verdict, holds bool) {
	reported, found := b.assessment.Reported()
	if !found || b.forest.reconcilers == nil {
		return verdict, false
	}
	worse := verdict.WithReport(reported)
	addsNothing := worse.State == verdict.State && (isExplained || assess.HasOurMessage(b.instance.Object))
	if addsNothing || !b.forest.reconcilers.VouchFor(b.instance) {
		return verdict, false
	}
	b.explain(reported.Message)
	if worse.State != verdict.State {
		b.evidence.reports[keyOf(b.tree, "")] = reported
	}
	return worse, true
}
