package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

var conditionsPath = object.StatusPath.Key("conditions")

// addStatus adds the predicted verdict and status changes of a converging instance.
func (ip *instancePlanner) addStatus(ctx context.Context, a *assess.Assessment, removing assess.Obstacles, why *causes) {
	o := a.Outlook(ctx, removing)
	ip.outlook = o
	for _, failure := range o.Failures {
		entry := api.ObjectPlan{Action: api.ActionFail, Node: failure.Node, Object: object.Ref(ip.instance.Object), Message: failure.Message}
		entry.Cause, entry.Existing = why.ofOutlook(ctx, func(earlier *assess.Outlook) bool { return len(earlier.Failures) < len(o.Failures) })
		ip.add(entry, ip.instance.Hold)
	}
	if ip.live == nil || ip.instance.Hold.Holds() || slices.ContainsFunc(ip.plan.Objects, func(o api.ObjectPlan) bool { return o.Unreadable }) {
		return
	}

	status := &api.StatusPlan{From: ip.stateNow(), To: o.Verdict, Message: o.Why, Changes: ip.statusChanges(ctx, a, why)}
	// The stored status does not tell if it lacks the Ready condition, or if kro has marked a suspended instance unready.
	if o.LacksReady || applyset.Suspended(ip.live) && status.From != api.StateReady {
		status.From = why.liveVerdict(ctx)
	}
	if object.State(ip.live) == field.Unknown {
		status.From = api.StateReady
		if status.To == api.StateUnknown {
			status.To, status.Message = api.StateReady, ""
		}
	}
	if reported, holds := ip.lastingReport(ctx, a); holds && assess.CompareStates(status.To, status.From) < 0 {
		ip.planner.server.noteUnchecked("%s %s stays %s, because nothing in this plan changes it: %s", ip.live.GetKind(), ip.key, status.From, reported.Message)
		status.To, status.Message, status.Changes = status.From, "", nil
	}
	if status.HasNewVerdict() {
		status.Cause, status.Existing = ip.causeOfVerdict(ctx, why)
	}
	if status.HasNewVerdict() || len(status.Changes) > 0 {
		ip.plan.Status = status
	}
}

// stateNow returns the live instance's state. A simulated instance counts as ready until it is known not to be.
func (ip *instancePlanner) stateNow() api.State {
	if object.State(ip.live) == field.Unknown {
		return api.StateReady
	}
	return assess.StoredVerdict(ip.live)
}

// lastingReport returns the error or wait that the instance's reconciler reports, if the plan gives that reconciler no new input.
func (ip *instancePlanner) lastingReport(ctx context.Context, a *assess.Assessment) (reported assess.Obstacle, holds bool) {
	session := ip.planner.source.session
	writes := slices.ContainsFunc(ip.plan.Objects, func(o api.ObjectPlan) bool { return o.Action != api.ActionUnknown && o.Action != api.ActionFail })
	isUnchanged := session != nil && a.Instance.Compiled.Definition.IsAsStored() && !a.Instance.Compiled.IsMoving(ip.live) && !writes && !ip.readsChanges() && a.Instance.Object.GetGeneration() == ip.live.GetGeneration()
	reported, found := a.Reported()
	return reported, found && isUnchanged && ip.outlook.Verdict != assess.StoredVerdict(ip.live) && session.Reconcilers(ctx).VouchFor(a.Instance)
}

// causeOfVerdict returns the cause of a new verdict. It also uses the plan's entries, as only they have the server's rejections.
func (ip *instancePlanner) causeOfVerdict(ctx context.Context, why *causes) (api.Cause, bool) {
	failures := slices.DeleteFunc(slices.Clone(ip.plan.Objects), func(o api.ObjectPlan) bool { return o.Action != api.ActionFail })
	if ip.outlook.Verdict != api.StateFailed || len(failures) == 0 {
		cause, existing := why.ofOutlook(ctx, func(earlier *assess.Outlook) bool { return earlier.Verdict != ip.outlook.Verdict })
		if cause == "" && why.lastPassStoppedShort() {
			return why.finalCause(why.anyInput(ctx), "")
		}
		return cause, existing
	}
	failure := failures[max(slices.IndexFunc(failures, func(o api.ObjectPlan) bool { return !o.Existing && o.Cause != api.CauseDrift }), 0)]
	return failure.Cause, failure.Existing
}

func (ip *instancePlanner) statusChanges(ctx context.Context, a *assess.Assessment, why *causes) (shown []api.Change) {
	stored, _ := ip.live.Object["status"].(map[string]any)
	stored, planned := ip.instance.Compiled.WithoutRevisions(stored), ip.instance.Compiled.WithoutRevisions(ip.outlook.Status)
	if planned == nil {
		return nil
	}
	changes := slices.Concat(fieldChanges(stored, planned), ip.recomputedInStatus(stored, planned), conditionChanges(stored, planned, ip.instance.Compiled.Graph.HasConditions()))
	if len(changes) == 0 {
		return nil
	}

	m, dueBefore := why.extendStatusMask(ctx, a.StatusMask()), map[*assess.Outlook]map[string]uint64{}
	for i, change := range m.Changes(changes) {
		at := changes[i].Path
		change.Cause, change.Existing = why.ofOutlook(ctx, func(earlier *assess.Outlook) bool {
			if dueBefore[earlier] == nil {
				dueBefore[earlier] = digests(slices.Concat(fieldChanges(stored, earlier.Status), conditionChanges(stored, earlier.Status, true)))
			}
			return earlier.Status == nil || dueBefore[earlier][change.Path] != object.Digest(changes[i].Desired)
		})
		change.Aspect = m.Text(conditionType(stored, at))
		// kro drops status fields from a suspended instance, and writes its own condition messages.
		mayBeKros := applyset.Suspended(ip.live) && (change.Live == nil || at.HasPrefix(conditionsPath)) ||
			at.HasPrefix(conditionsPath) && at[len(at)-1].Key == "message"
		if change.Cause != "" && change.Cause != api.CauseUnknown || !mayBeKros {
			change.Cause = cmp.Or(change.Cause, api.CauseUnknown)
			shown = append(shown, change)
		}
	}
	return shown
}

// conditionType returns the type of the stored condition that a path points into, or "".
func conditionType(stored map[string]any, at field.Path) string {
	if !at.HasPrefix(conditionsPath) || len(at) != len(conditionsPath)+2 {
		return ""
	}
	value, _ := at[1 : len(at)-1].Key("type").Get(stored)
	name, _ := value.(string)
	return name
}

// digests maps the path of each change to a hash of its new value.
func digests(changes []delta.Change) map[string]uint64 {
	byPath := make(map[string]uint64, len(changes))
	for _, change := range changes {
		byPath[change.Path.String()] = object.Digest(change.Desired)
	}
	return byPath
}

// fieldChanges compares the fields that the definition projects.
func fieldChanges(stored, planned map[string]any) []delta.Change {
	projected := func(status map[string]any) map[string]any {
		fields := map[string]any{}
		maps.Copy(fields, status)
		delete(fields, "state")
		delete(fields, "conditions")
		return map[string]any{"status": fields}
	}
	changes := delta.Applier{Kind: &kinds.Kind{}}.Between(nil, projected(stored), projected(planned))
	for i := range changes {
		changes[i].Ours = true
	}
	return changes
}

// conditionChanges returns the conditions that are added or removed and, if the RGD defines them, the changes to the others.
func conditionChanges(stored, planned map[string]any, authored bool) (changes []delta.Change) {
	before, after := object.ConditionEntries(map[string]any{"status": stored}), object.ConditionEntries(map[string]any{"status": planned})
	if len(before) == 0 || len(after) == 0 {
		return nil
	}
	find := func(among []map[string]any, entry map[string]any) int {
		return slices.IndexFunc(among, func(other map[string]any) bool { return other["type"] == entry["type"] })
	}
	brief := func(entry map[string]any) any {
		return map[string]any{"type": entry["type"], "status": entry["status"]}
	}
	for i, was := range before {
		j := find(after, was)
		if j < 0 {
			changes = append(changes, delta.Change{Path: conditionsPath.Index(i), Live: brief(was)})
			continue
		}
		for _, name := range []string{"status", "reason", "message"} {
			if authored && was[name] != after[j][name] {
				changes = append(changes, delta.Change{Path: conditionsPath.Index(i).Key(name), Live: was[name], Desired: after[j][name]})
			}
		}
	}
	for j, is := range after {
		if find(before, is) < 0 {
			changes = append(changes, delta.Change{Path: conditionsPath.Index(j), Desired: brief(is)})
		}
	}
	return changes
}
