package plan

import (
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/divergence"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// holdAll holds back the finished plan if the instance is suspended or if its CRD is refused and kro does not go on regardless.
func (ip *instancePlanner) holdAll(phase assess.Phase) {
	switch rgd := ip.instance.Compiled; {
	case phase == assess.Converging && applyset.Suspended(ip.instance.Object):
		ip.plan.Message = "suspended: nothing changes until " + assess.Suspension.Until
		if ip.plan.Borrowed = loan.Describe(ip.instance.Object); ip.plan.Borrowed != nil {
			ip.plan.Message = ip.plan.Borrowed.String() + ": nothing changes until it is handed back"
		}
		ip.hold(assess.Suspension)
	case ip.crdRefused:
		for i, entry := range ip.plan.Objects {
			if entry.Kro == nil && entry.HeldBy == "" && entry.Action != api.ActionUnknown && phase == assess.Converging {
				ip.plan.Objects[i].Kro = divergence.DespiteRefusedCRD(entry.Action)
			}
		}
	case ip.planner.refused[ip.key.Kind]:
		ip.hold(assess.Hold{By: "schema", Until: "the CRD " + rgd.Definition.CRDName() + " can be updated"})
	}
}

// hold holds back a whole plan, and the changes that it causes in nested plans.
func (ip *instancePlanner) hold(held assess.Hold) {
	changed := map[api.ObjectRef]bool{}
	for _, entry := range ip.plan.Objects {
		changed[entry.Object] = true
	}
	for _, inner := range ip.inner {
		if changed[object.Ref(inner.instance.Object)] {
			inner.holdBehindParent(held)
		}
	}
	clear(ip.effects)
	for _, list := range [][]api.ObjectPlan{ip.plan.Objects, ip.plan.Untouched} {
		for i := range list {
			holdEntry(&list[i], held)
		}
	}
	holdStatus(ip.plan.Status, held)
}

// holdBehindParent holds back a nested plan, except for drift, which is repaired regardless of the parent.
func (ip *plannedInstance) holdBehindParent(held assess.Hold) {
	for _, ip := range withNested(ip) {
		clear(ip.effects)
		for i, entry := range ip.plan.Objects {
			isDrift := entry.Cause == api.CauseDrift || commonCause(entry.Changes) == api.CauseDrift
			if !isDrift && (entry.HeldBy == "" || held == assess.Suspension) {
				holdEntry(&ip.plan.Objects[i], held)
			}
		}
		holdStatus(ip.plan.Status, held)
	}
}

func holdEntry(entry *api.ObjectPlan, held assess.Hold) {
	entry.OnResume = held == assess.Suspension && (entry.Action != "" || entry.Kro != nil)
	if entry.Action != "" {
		entry.HeldBy, entry.HeldUntil = held.By, held.Until
	}
}

func holdStatus(status *api.StatusPlan, held assess.Hold) {
	if status != nil {
		status.HeldUntil, status.OnResume = held.Until, held == assess.Suspension
	}
}
