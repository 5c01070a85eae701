package harness

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// VerdictOf reads an instance's status as a person would.
func VerdictOf(instance *Object) api.State {
	state, _, _ := unstructured.NestedString(instance.Object, "status", "state")
	denied := slices.ContainsFunc(MapsAt(instance.Object, "status", "conditions"), func(c map[string]any) bool { return c["type"] == "Ready" && c["status"] != "True" })
	switch {
	case state == "ERROR":
		return api.StateFailed
	case state == "ACTIVE" && !denied:
		return api.StateReady
	}
	return api.StateWaiting
}

// verifyStatuses requires of each instance that stays that its verdict and its status fields are as planned.
func (o outcome) verifyStatuses(plan api.Plan) error {
	planned := map[string]api.InstancePlan{}
	for _, instance := range plan.Instances {
		planned[instanceKey(instance)] = instance
	}
	var errs []error
	for key, was := range o.before.Instances {
		is := o.after.Instances[key]
		if is == nil || is.GetUID() != was.GetUID() || is.GetDeletionTimestamp() != nil || o.statusLeftOpen(key, planned) {
			continue
		}
		if err := verifyStatus(planned[key], was, is); err != nil {
			errs = append(errs, fmt.Errorf("the status of %s: %w", key, err))
		}
	}
	return errors.Join(errs...)
}

// statusLeftOpen reports whether the plan says that only the rollout will tell. Of an
// instance that was not ready, it says so by what it holds back or cannot name.
func (o outcome) statusLeftOpen(key string, planned map[string]api.InstancePlan) bool {
	p := planned[key]
	switch {
	case p.Status != nil:
		return p.Status.To == api.StateUnknown || p.Status.To == api.StateUnserved || p.Status.HeldUntil != "" && !p.Status.OnResume
	case VerdictOf(o.before.Instances[key]) == api.StateReady:
		return false
	}
	return slices.ContainsFunc(p.Objects, func(o api.ObjectPlan) bool { return o.Action != api.ActionFail })
}

func verifyStatus(p api.InstancePlan, was, is *Object) error {
	status := api.StatusPlan{From: VerdictOf(was), To: VerdictOf(was)}
	if p.Status != nil && !p.Status.OnResume {
		status = *p.Status
	} else if p.Status != nil { // a field that leaves the CRD is not served from then on, suspended or not
		status.Changes = Filter(p.Status.Changes, func(c api.Change) bool { return c.Desired == nil && parsePath(c.Path).valueIn(is.Object) == nil })
	}
	// With a status field that fails, one release writes no status at all.
	stays := hasFailingStatus(p) && JSON(was.Object["status"]) == JSON(is.Object["status"])
	if got := VerdictOf(is); status.From != VerdictOf(was) || status.To != got && !stays {
		return fmt.Errorf("it went from %s to %s, not from %s to %s", VerdictOf(was), got, status.From, status.To)
	}
	changes := Filter(status.Changes, func(c api.Change) bool { return parsePath(c.Path)[1] != "conditions" })
	return verifyChanges(api.ObjectPlan{Changes: changes}, projected(was), projected(is))
}

func hasFailingStatus(p api.InstancePlan) bool {
	return slices.ContainsFunc(p.Objects, isStatusFailure)
}

func isStatusFailure(o api.ObjectPlan) bool {
	return o.Action == api.ActionFail && o.Node == "status"
}

func projected(instance *Object) map[string]any {
	stored, _ := instance.Object["status"].(map[string]any)
	status := map[string]any{}
	maps.Copy(status, stored)
	delete(status, "state")
	delete(status, "conditions")
	return map[string]any{"status": status}
}
