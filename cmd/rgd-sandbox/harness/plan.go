package harness

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// ReconcileAsPlanned runs diff and then reconcile --once on the same selection.
// What diff predicts must be what happens, and afterwards it must have nothing
// to say of a ready instance. A run that is refused must change nothing.
func (s *Sandbox) ReconcileAsPlanned(of Subject, selection ...string) (run Result, after Snapshot) {
	s.T.Helper()
	diffArgs := append([]string{"diff", "-o", "json", "--show-secrets", "--by=reconcile"}, selection...)
	before := s.Snapshot(of)
	diff := s.Run(diffArgs...)
	run = s.Run(append([]string{"reconcile", "--once", "--timeout=20s", "-o", "json"}, selection...)...)
	after = s.Snapshot(of)

	written := WrittenKeys(before, after)
	if run.Code == 2 {
		if len(written) > 0 {
			s.T.Errorf("a refused run changed %v:\n%s", written, run)
		}
		return run, after
	}
	plan := PlanOf(diff)
	o := outcome{before, after}
	if err := errors.Join(o.verify(plan), o.verifyStatuses(plan)); err != nil {
		s.T.Errorf("the plan was not true:\n%v\n%s\n%s", err, diff, run)
	}

	if ready := after.ready(); len(ready) > 0 {
		if len(written) > 0 {
			diff = s.Run(diffArgs...)
		}
		for _, instance := range PlanOf(diff).Instances {
			if ready.Has(instanceKey(instance)) && isDue(instance) && !hasFailingStatus(instance) {
				s.T.Errorf("%s is ready, but diff has more to do:\n%s", instanceKey(instance), diff)
			}
		}
	}
	return run, after
}

// VerifyMerge returns where the plan of a merge differs from what has happened between two snapshots.
func VerifyMerge(plan api.Plan, before, after Snapshot) error {
	plan.Instances = slices.Clone(plan.Instances)
	for i, instance := range plan.Instances {
		if instance.Self != nil {
			plan.Instances[i].Objects = append(slices.Clip(instance.Objects), *instance.Self)
		}
	}
	o := outcome{before, after}
	return errors.Join(o.verify(plan), o.verifyStatuses(plan), o.verifyHolds(plan))
}

// verifyHolds requires that what was held back has happened too, where its instance has ended up ready.
func (o outcome) verifyHolds(plan api.Plan) error {
	var errs []error
	for _, instance := range plan.Instances {
		for _, p := range instance.Objects {
			key, isCertain := KeyOf(p.Object), p.Action == api.ActionCreate || p.Action == api.ActionDelete
			if p.HeldBy != "" && isCertain && o.after.ready().Has(instanceKey(instance)) && instance.Parent == "" && o.happened(key) == "" {
				errs = append(errs, fmt.Errorf("%s, planned as %s once %s: nothing happened", key, p.Action, p.HeldUntil))
			}
		}
	}
	return errors.Join(errs...)
}

// PlanOf reads diff's output, and holds its exit code to it.
func PlanOf(diff Result) api.Plan {
	diff.t.Helper()
	plan := decode[api.Plan](diff)
	byKro := slices.ContainsFunc(plan.Entries(), func(o api.ObjectPlan) bool { return o.Kro != nil && !o.OnResume })
	if len(plan.CRDs)+len(plan.Definitions) > 0 || byKro || slices.ContainsFunc(plan.Instances, isDue) {
		diff.WantCode(1)
	} else {
		diff.WantCode(0)
	}
	return plan
}

// isDue reports whether a plan has something to do that does not wait for a suspension to end.
func isDue(p api.InstancePlan) bool {
	return p.Status != nil && !p.Status.OnResume ||
		slices.ContainsFunc(p.Entries(), func(o api.ObjectPlan) bool { return o.Action != "" && !o.OnResume })
}

func instanceKey(plan api.InstancePlan) string {
	return plan.Kind + "/" + plan.Instance
}

func (s Snapshot) ready() sets.Set[string] {
	ready := sets.New[string]()
	for key, instance := range s.Instances {
		if HasReadyCondition(instance.Object) && instance.GetDeletionTimestamp() == nil {
			ready.Insert(key)
		}
	}
	return ready
}

// WrittenKeys lists the objects that came, went or have another resourceVersion.
func WrittenKeys(before, after Snapshot) []string {
	was, is := before.All(), after.All()
	return Filter(sets.List(sets.KeySet(was).Union(sets.KeySet(is))), func(key string) bool {
		return was[key] == nil || is[key] == nil || was[key].GetResourceVersion() != is[key].GetResourceVersion()
	})
}

// An outcome is the cluster before and after a run.
type outcome struct {
	before, after Snapshot
}

// verify requires that every firm prediction came true, and that nothing else
// happened unless the plan left it open.
func (o outcome) verify(plan api.Plan) error {
	planned := slices.Clone(plan.CRDs)
	for _, instance := range plan.Instances {
		planned = append(planned, instance.Objects...)
	}
	var errs []error
	accounted := sets.New[string]()
	for _, p := range planned {
		key := KeyOf(p.Object)
		accounted.Insert(key)
		if p.OnResume && o.happened(key) != "" && !slices.ContainsFunc(planned, func(other api.ObjectPlan) bool { return other.Object == p.Object && !other.OnResume }) {
			errs = append(errs, fmt.Errorf("%s waits for a resume, but %s", key, o.happened(key)))
		}
		if isOpen(p) || isStatusFailure(p) || o.givesWay(key, p, planned) {
			continue
		}
		if err := o.verifyObject(key, p, planned); err != nil {
			errs = append(errs, fmt.Errorf("%s, planned as %s: %w", key, p.Action, err))
		}
	}
	for _, key := range WrittenKeys(o.before, o.after) {
		if what := o.happened(key); what != "" && !accounted.Has(key) && !o.leftOpen(key, plan) {
			errs = append(errs, fmt.Errorf("%s is not in the plan, but %s", key, what))
		}
	}
	return errors.Join(errs...)
}

func isOpen(p api.ObjectPlan) bool {
	return p.Action == api.ActionUnknown || p.HeldBy != ""
}

// givesWay reports whether another instance's plan decides what becomes of the
// object: this one fails to get it, or has deleted it before the other creates it.
func (o outcome) givesWay(key string, p api.ObjectPlan, planned []api.ObjectPlan) bool {
	return slices.ContainsFunc(planned, func(other api.ObjectPlan) bool {
		handedOver := p.Action == api.ActionDelete && other.Action == api.ActionCreate && o.happened(key) == replaced
		return other.Object == p.Object && (handedOver || p.Action == api.ActionFail && other.Action != api.ActionFail)
	})
}

func (o outcome) verifyObject(key string, p api.ObjectPlan, planned []api.ObjectPlan) error {
	was, is := o.before.All()[key], o.after.All()[key]
	var ok bool
	switch p.Action {
	case api.ActionCreate:
		// A replaced object is new, if the plan also has its deletion.
		if o.happened(key) == replaced && slices.ContainsFunc(planned, func(other api.ObjectPlan) bool {
			return other.Object == p.Object && other.Action == api.ActionDelete
		}) {
			was = nil
		}
		ok = was == nil && is != nil
	case api.ActionUpdate, api.ActionAdopt:
		ok = was != nil && is != nil && was.GetUID() == is.GetUID() && (len(p.Changes) > 0 || p.Action == api.ActionAdopt)
	case api.ActionDelete:
		ok = was != nil && (is == nil || is.GetDeletionTimestamp() != nil)
	case api.ActionFail:
		ok = o.happened(key) == ""
	}
	switch {
	case !ok && o.happened(key) == "":
		return errors.New("nothing happened")
	case !ok:
		return errors.New(o.happened(key))
	case p.Action == api.ActionDelete || p.Action == api.ActionFail:
		return nil
	case o.after.CRDs[key] != nil:
		// A CRD's changes are named by the instance's fields, not by its own.
		if was != nil && o.happened(key) == "" {
			return errors.New("nothing happened")
		}
		return nil
	}
	return verifyChanges(p, o.content(key, was), o.content(key, is))
}

const replaced = "it was replaced"

// happened says what became of an object, or nothing if it is as it was.
func (o outcome) happened(key string) string {
	was, is := o.before.All()[key], o.after.All()[key]
	switch {
	case was == nil && is == nil:
		return ""
	case was == nil:
		return "it was created"
	case is == nil && was.GetDeletionTimestamp() != nil && o.isInstance(key):
		return "" // its teardown ended, which the plan tells through its children
	case is == nil || is.GetDeletionTimestamp() != nil && was.GetDeletionTimestamp() == nil:
		return "it was deleted"
	case was.GetUID() != is.GetUID():
		return replaced
	}
	paths := differingPaths(nil, o.content(key, was), o.content(key, is))
	if o.isInstance(key) && was.GetGeneration() == is.GetGeneration() {
		// Nobody wrote the spec: the server reads it through a changed CRD.
		paths = Filter(paths, func(p fieldPath) bool { return p[0] != "spec" })
	}
	if len(paths) > 0 {
		return fmt.Sprint("it changed at ", paths)
	}
	return ""
}

func (o outcome) isInstance(key string) bool {
	return o.before.Instances[key] != nil || o.after.Instances[key] != nil
}

// content leaves out what a plan does not list: the server's bookkeeping, the
// stamps, and on an instance the reconciler's.
func (o outcome) content(key string, original *Object) map[string]any {
	if original == nil {
		return nil
	}
	content := original.DeepCopy().Object
	metadata := content["metadata"].(map[string]any)
	for _, name := range Bookkeeping {
		delete(metadata, name)
	}
	if o.isInstance(key) || original.GroupVersionKind() == crdKind {
		delete(content, "status")
	}
	if o.isInstance(key) {
		delete(metadata, "finalizers")
	}
	for _, name := range []string{"labels", "annotations"} {
		entries, _ := metadata[name].(map[string]any)
		maps.DeleteFunc(entries, func(entry string, _ any) bool {
			return isStamp(entry) || o.isInstance(key) && isReconcilerKey(entry)
		})
		if len(entries) == 0 {
			delete(metadata, name)
		}
	}
	return content
}

// isStamp reports whether an annotation is kro's private record, of which a plan never tells.
func isStamp(key string) bool { return strings.HasPrefix(key, "internal.kro.run/") }

// isReconcilerKey reports whether the reconciler sets this label or annotation.
func isReconcilerKey(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return prefix == "kro.run" || prefix == "applyset.kubernetes.io" || key == "app.kubernetes.io/managed-by"
}

// leftOpen reports whether the object belongs to a node whose members the plan
// could not name, or lies below a nested instance whose own change it could not tell.
func (o outcome) leftOpen(key string, plan api.Plan) bool {
	child := o.after.All()[key]
	if child == nil {
		child = o.before.All()[key]
	}
	labels := child.GetLabels()
	if labels["kro.run/instance-name"] == "" {
		return false
	}
	owner := KeyOf(api.ObjectRef{Kind: labels["kro.run/instance-kind"], Namespace: labels["kro.run/instance-namespace"], Name: labels["kro.run/instance-name"]})
	for _, instance := range plan.Instances {
		for _, p := range instance.Objects {
			unnamed := instanceKey(instance) == owner && p.Node == labels["kro.run/node-id"] && p.Object.Name == ""
			if isOpen(p) && (unnamed || KeyOf(p.Object) == owner) {
				return true
			}
		}
	}
	return o.isInstance(owner) && o.leftOpen(owner, plan)
}

// ChangedPaths lists the fields in which two states of a child differ, the
// server's bookkeeping and the stamps aside.
func ChangedPaths(was, is *Object) (paths []string) {
	for _, path := range differingPaths(nil, outcome{}.content("", was), outcome{}.content("", is)) {
		paths = append(paths, strings.Join(path, "."))
	}
	return paths
}
