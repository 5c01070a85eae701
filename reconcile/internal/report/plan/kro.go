package plan

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/divergence"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// planDefinitions returns an entry for each given RGD that kro would reject or fail on, and notes required feature gates.
func (p *planner) planDefinitions(ctx context.Context) (entries []api.ObjectPlan) {
	for _, d := range p.source.set.Given() {
		rgd := p.source.graphs[d.GroupKind()]
		if rgd == nil || rgd.Graph == nil {
			continue
		}
		isEdit := rgd.IsDraft() || slices.ContainsFunc(p.source.selected(d), func(live *unstructured.Unstructured) bool { return d.IsDraft(live.GetLabels()) })
		if isEdit || d.IsInactive() {
			for _, need := range rgd.Gates() {
				p.server.noteUnchecked("%s needs a feature gate, which cannot be seen: %s", rgd.Name(), need)
			}
		}
		entry := api.ObjectPlan{Object: d.Ref(), Cause: api.CauseDefinition}
		if entry.Message, entry.Kro = divergence.OfDefinition(p.asServed(ctx, rgd), isEdit); entry.Message != "" {
			entry.Action = api.ActionFail
		}
		if entry.Kro != nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// asServed returns rgd for each version of kro that reconciles its planned instances, or else for that of a new instance.
func (p *planner) asServed(ctx context.Context, rgd *definition.Compiled) (serving []*definition.Compiled) {
	for _, kro := range p.kroVersionsOf(func(kind schema.GroupKind) bool { return kind == rgd.GroupKind() }) {
		serving = append(serving, rgd.As(kro))
	}
	switch {
	case serving != nil:
		return serving
	case rgd.Definition.Differs && p.source.session != nil:
		rgd = rgd.ForNew(ctx, p.source.session.Catalog, p.opts.Namespace)
	}
	return []*definition.Compiled{rgd}
}

// addDivergences adds what kro would do to each object's entry, or as an entry of its own.
func (ip *instancePlanner) addDivergences(ctx context.Context, a *assess.Assessment, removal assess.Removal, why *causes) {
	divergences, complete := divergence.Find(ctx, a, removal)
	if !complete {
		ip.planner.server.noteUnchecked("kro needs more than the limit of %d passes to roll this change out in %s, so what it prunes in the later passes was not predicted", divergence.MaxPasses, ip.plan.Graph)
	}
	if len(divergences) == 0 {
		return
	}
	entries := map[api.ObjectRef]*api.ObjectPlan{}
	for _, list := range [][]api.ObjectPlan{ip.plan.Untouched, ip.plan.Objects} {
		for i := range list {
			entries[list[i].Object] = &list[i]
		}
	}
	var added []api.ObjectPlan
	for _, key := range object.SortedKeys(divergences) {
		d := divergences[key]
		entry := entries[d.Object]
		if entry == nil {
			added = append(added, api.ObjectPlan{Node: d.Node, Object: d.Object})
			entry = &added[len(added)-1]
		}
		entry.Kro = &d.Kro
		if entry.Action == "" {
			entry.Cause, entry.Existing = why.ofDivergence(ctx, d.Node, key, a.Walk != nil && a.Walk.Child(key) != nil)
		}
		if d.Needed && ip.live != nil {
			ip.waitForKrosDelete(d, entry)
		}
	}
	ip.plan.Untouched = append(ip.plan.Untouched, added...)
}

// waitForKrosDelete plans a ready instance as waiting, because kro deletes an object that an externalRef needs.
func (ip *instancePlanner) waitForKrosDelete(d divergence.Divergence, entry *api.ObjectPlan) {
	status := cmp.Or(ip.plan.Status, &api.StatusPlan{From: assess.StoredVerdict(ip.live)})
	if status.From == api.StateReady && !status.TurnsUnready() {
		status.To, status.Message = api.StateWaiting, "kro would delete "+d.Object.String()+", which a reference then misses"
		status.Cause, status.Existing, ip.plan.Status = entry.Cause, entry.Existing, status
	}
}
