package assess

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// This file judges a blocked instance, for which there is no graph to walk.

// reasonRevisionUnavailable means that an instance is pinned to a revision that kro cannot run. It is kro's own reason.
const reasonRevisionUnavailable = "GraphRevisionUnavailable"

// RevisionFailure returns the failure of an instance that is pinned to a revision that kro cannot run.
func (in Instance) RevisionFailure() (_ Obstacle, found bool) {
	why := in.Compiled.WhyRevisionUnavailable()
	return Obstacle{Type: api.EventError, Reason: reasonRevisionUnavailable, Message: why}, why != ""
}

// StatusAfter returns the status of an instance with a [Instance.RevisionFailure]. The fields of its last pass stay.
func (in Instance) StatusAfter(failure Obstacle) map[string]any {
	message := conditionMessage(Obstacles{failure})
	conditions := builtinConditions("False", failure.Reason, message)
	for i, c := range conditions {
		switch c.Type {
		case "GraphResolved":
			conditions[i].Status, conditions[i].Reason, conditions[i].Message = "False", failure.Reason, message
		case "ResourcesReady":
			conditions[i].Status = "Unknown"
		}
	}
	status := map[string]any{}
	stored, _ := in.Object.Object["status"].(map[string]any)
	maps.Copy(status, stored)
	status["state"], status["conditions"] = StateError, conditionUpdate{conditions: conditions, builtin: conditions, state: StateError}.mergedInto(in.Object)
	return status
}

// ObservedVerdict returns the verdict that the stored status and the inventory give, for an instance whose graph only
// kro can run. It cannot show drift, nor a missing child unless that was the last of its kind.
func (a *Assessment) ObservedVerdict(members Removal) Verdict {
	in := a.Instance
	if applyset.Suspended(in.Object) {
		return VerdictOf(Suspended, nil)
	}
	waits := func(why string) Verdict {
		return VerdictOf(Converging, Obstacles{{Type: api.EventWait, Reason: reasonReported, Message: why}})
	}
	inventory, hasInventory := applyset.ReadInventory(in.Object)
	switch reported, isReported := a.reportOf(in.Object, "kro"); {
	case isReported:
		return VerdictOf(Converging, Obstacles{reported})
	case object.State(in.Object) == "" || object.IsForEarlierSpec(in.Object):
		return waits("kro has not reconciled its current spec yet")
	case !hasInventory:
		return VerdictOf(Converging, Obstacles{{Type: api.EventWait, State: api.StateNotVisible, Message: "it has no ApplySet inventory annotations, so its children cannot be found"}})
	case len(members.Unread) > 0:
		return VerdictOf(Converging, Obstacles{{Type: api.EventWait, State: api.StateNotVisible}})
	}
	for _, kind := range inventory.Kinds() {
		hasKind := func(m Member) bool { return m.Key().Kind == kind && !object.IsDeleting(m.Live) }
		if in.Compiled.KroVersion.ExactInventory && !slices.ContainsFunc(slices.Concat(members.Members, members.Spared), hasKind) {
			return waits("its ApplySet inventory lists the kind " + kind.Kind + ", but it has no child of that kind")
		}
	}
	return VerdictOf(Converging, nil)
}

// ObservedChanges masks the changes to a member of an instance whose graph is not known. Nothing then says
// which values are computed from a secret, so all are masked if a secret may reach the member at all.
func (a *Assessment) ObservedChanges(member *unstructured.Unstructured, changes []delta.Change) []api.Change {
	in, shown := a.Instance, a.Mask.Changes(changes)
	if in.handlesSecrets() || applyset.Label(in.Object, applyset.LabelPartOf) != "" || applyset.GraphOf(member) != "" {
		for i := range shown {
			shown[i].Live, shown[i].Desired = a.Mask.Secret(shown[i].Live), a.Mask.Secret(shown[i].Desired)
		}
	}
	return shown
}
