package plan

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/divergence"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// An assessment has our safeguards. This file decides whether kro, which lacks them, is the one who acts, and then rewrites the entries.

// findDivergences records where kro will not do what the assessment says.
func (ip *instancePlanner) findDivergences(ctx context.Context, a *assess.Assessment, removal assess.Removal) {
	if !ip.instance.ByKro || ip.instance.Hold.Holds() {
		return
	}
	var complete bool
	if ip.divergences, complete = divergence.Find(ctx, a, removal); !complete {
		ip.planner.server.noteCheckable("what kro prunes after the limit of %d passes: rolling this change out in %s takes more passes", divergence.MaxPasses, ip.plan.Graph)
	}
}

// kroDeletes reports whether kro deletes a member at once, whatever keeps us from doing so.
func (ip *instancePlanner) kroDeletes(m assess.Member) bool {
	return ip.divergences[m.Key()].Kro.Action == api.ActionDelete
}

// kroMisses reports whether kro's teardown does not find a member.
func (ip *instancePlanner) kroMisses(m assess.Member) bool {
	d := ip.divergences[m.Key()]
	return d.Kro.Action == api.ActionNone && !d.Held
}

// followKro gives each object with a divergence the action that kro takes.
func (ip *instancePlanner) followKro(ctx context.Context, a *assess.Assessment, why *causes) {
	if len(ip.divergences) == 0 {
		return
	}
	entries, positions := slices.Concat(ip.plan.Objects, ip.plan.Untouched), map[api.ObjectRef]int{}
	for i, entry := range slices.Backward(entries) {
		positions[entry.Object] = i
	}
	for _, key := range object.SortedKeys(ip.divergences) {
		d := ip.divergences[key]
		i, found := positions[d.Object]
		if !found {
			i, entries = len(entries), append(entries, api.ObjectPlan{Node: d.Node, Object: d.Object})
		}
		entry := &entries[i]
		if entry.Action == "" || entry.Action == api.ActionUpdate && d.Kro.Action != api.ActionUpdate && d.Kro.Action != api.ActionNone {
			entry.Cause, entry.Existing = why.ofDivergence(ctx, d.Node, key, a.Walk != nil && a.Walk.Child(key) != nil)
		}
		asKro(entry, d)
		if entry.Action == "" && ip.baseline != nil && !object.IsDeleting(ip.live) {
			entry.Action, entry.Risk = api.ActionUnknown, riskWithChildren(d.Live)
			entry.Message = "it is deleted or left behind, depending on when kro sees the new RGD"
		}
		switch {
		case entry.Action == "" || entry.Action == api.ActionFail:
			delete(ip.effects, key)
		case d.Needed:
			ip.turnUnready(api.StateWaiting, "kro deletes "+d.Object.String()+", which an externalRef still needs", entry)
		}
		if d.Kro.Action == api.ActionFail {
			ip.turnUnready(api.StateFailed, d.Object.String()+": "+d.Kro.Message, entry)
		}
	}
	isUntouched := func(entry api.ObjectPlan) bool { return entry.Action == "" }
	ip.plan.Untouched = slices.DeleteFunc(slices.Clone(entries), func(entry api.ObjectPlan) bool { return !isUntouched(entry) })
	ip.plan.Objects = slices.DeleteFunc(entries, isUntouched)
}

// asKro replaces our action in an entry with kro's.
func asKro(entry *api.ObjectPlan, d divergence.Divergence) {
	entry.Kro = &d.Kro
	switch action := d.Kro.Action; {
	case d.Held: // the action is still due, and follows once kro can go on
		entry.HeldBy = cmp.Or(entry.HeldBy, "kro")
	case action == api.ActionNone: // a teardown misses the object
	case entry.Action == api.ActionFail: // taking another instance's object ends in a fight, which is a failure too
	case action == api.ActionDelete && entry.Action != action:
		*entry = api.ObjectPlan{
			Action: action, Node: entry.Node, Object: entry.Object, Cause: entry.Cause, Existing: entry.Existing, Kro: entry.Kro,
			Risk: riskOfDeleting(d.Live), Before: object.Identity(d.Live).Object,
		}
	case action == api.ActionFail:
		entry.Action, entry.Message, entry.Risk, entry.HeldBy, entry.HeldUntil = action, d.Kro.Message, "", "", ""
	default:
		entry.HeldBy, entry.HeldUntil = "", ""
	}
}

// turnUnready plans a worse state for a live instance, because of an entry.
func (ip *instancePlanner) turnUnready(to api.State, message string, entry *api.ObjectPlan) {
	if ip.live == nil || object.IsDeleting(ip.instance.Object) {
		return
	}
	status := cmp.Or(ip.plan.Status, &api.StatusPlan{From: ip.stateNow()})
	if status.From == api.StateReady && !status.TurnsUnready() {
		status.To, status.Message = to, message
		status.Cause, status.Existing, ip.plan.Status = entry.Cause, entry.Existing, status
	}
}

// addKrosRewrites adds a failure for a child that kro would update without end.
func (ip *instancePlanner) addKrosRewrites(ctx context.Context, c *assess.Child, held assess.Hold, why *causes) {
	if !ip.instance.ByKro {
		return
	}
	entry := api.ObjectPlan{Action: api.ActionFail, Node: c.Node().ID, Object: c.Ref(), Message: c.WhyKroRewrites(ctx)}
	if entry.Message == "" {
		return
	}
	entry.Kro = &api.KroPlan{Action: api.ActionFail, Message: entry.Message}
	entry.Cause, entry.Existing = why.finalCause(why.blame(ctx, func(w *assess.Walk) bool {
		earlier := w.Child(c.Key)
		return earlier == nil || earlier.WhyKroRewrites(ctx) == ""
	}), "")
	ip.add(entry, held)
}

// actsByKro reports whether kro is the one who will reconcile a graph's instances.
func (p *planner) actsByKro(rgd *definition.Compiled) bool {
	byKro, _ := p.actors.Get(rgd.GroupKind(), func() (bool, error) {
		if p.opts.By != "" {
			return p.opts.By == api.ActorKro, nil
		}
		d := rgd.Definition
		return p.opts.IsMerge() || d.MayBeKros(rgd.CRDState.CRDLabels()) ||
			slices.ContainsFunc(p.source.selected(d), func(live *unstructured.Unstructured) bool { return d.MayBeKros(live.GetLabels()) }), nil
	})
	return byKro
}
