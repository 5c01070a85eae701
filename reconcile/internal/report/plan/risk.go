package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

var kindsWithData = []schema.GroupKind{
	{Kind: "PersistentVolumeClaim"}, {Kind: "PersistentVolume"}, {Kind: "Secret"}, {Kind: "Namespace"},
	{Group: "apps", Kind: "StatefulSet"}, definition.CRDKind.GroupKind(),
}

// riskOfDeleting returns the risk of deleting an object. Another controller's finalizer on a
// custom resource usually means that something outside the cluster is deleted with it.
func riskOfDeleting(live *unstructured.Unstructured) api.Risk {
	_, isBuiltin := kinds.Builtin(live.GroupVersionKind())
	if slices.Contains(kindsWithData, object.KeyOf(live).Kind) || !isBuiltin && len(object.OtherFinalizers(live)) > 0 {
		return api.RiskDataLoss
	}
	return ""
}

// riskOfDeletingKind is riskOfDeleting for objects that cannot be named.
func riskOfDeletingKind(kind *kinds.Kind) api.Risk {
	some := &unstructured.Unstructured{}
	some.SetGroupVersionKind(kind.GVK)
	return riskOfDeleting(some)
}

// markRestarts marks the entries that change a Pod template.
func markRestarts(plan *api.Plan) {
	isInTemplate := func(c api.Change) bool {
		return c.Path == "spec.template" || strings.HasPrefix(c.Path, "spec.template.")
	}
	for _, instance := range plan.Instances {
		for i, entry := range instance.Objects {
			_, runsPods := field.Keys("spec", "template", "spec", "containers").Get(entry.Before)
			if runsPods && (entry.Action == api.ActionUpdate || entry.Action == api.ActionAdopt) && slices.ContainsFunc(entry.Changes, isInTemplate) {
				instance.Objects[i].Risk = api.RiskRestart
			}
		}
	}
}

// markMoves explains each delete of an object that another instance creates.
func markMoves(plan *api.Plan) {
	keyOf := func(ref api.ObjectRef) object.Key {
		return object.Key{Kind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind(), Namespace: ref.Namespace, Name: ref.Name}
	}
	creators := map[object.Key]string{}
	for _, instance := range plan.Instances {
		for _, entry := range instance.Objects {
			if entry.Action == api.ActionCreate || entry.Action == api.ActionFail {
				creators[keyOf(entry.Object)] = instance.Kind + "/" + instance.Instance
			}
		}
	}
	for _, instance := range plan.Instances {
		for i, entry := range instance.Objects {
			creator := creators[keyOf(entry.Object)]
			if entry.Action == api.ActionDelete && entry.Object.Name != "" && creator != "" && creator != instance.Kind+"/"+instance.Instance {
				instance.Objects[i].MovesTo = creator
				instance.Objects[i].Message = fmt.Sprintf("it moves to %s, so it is deleted and created again; to keep it, %s", creator, howToKeep(instance))
			}
		}
	}
}

// howToKeep says how to take an object from an instance without deleting it, so that another instance adopts it.
func howToKeep(from api.InstancePlan) string {
	kro, _ := dialect.Named(from.KroVersion)
	if isDeleted := from.Self != nil && from.Self.Action == api.ActionDelete; !isDeleted || !kro.TearsDownByName {
		return "pause the sync, suspend this instance and remove the object's label " + applyset.LabelPartOf + " before the merge"
	}
	target := from.Graph + "/" + from.Self.Object.Name
	if from.Self.Object.Namespace != "" {
		target += " -n " + from.Self.Object.Namespace
	}
	return "pause the sync, stop kro and run kubectl rgd delete " + target + " --cascade=orphan before the merge"
}

// riskWithChildren is riskOfDeleting for a member whose own children, if it is a nested instance, get no entries.
func riskWithChildren(live *unstructured.Unstructured) api.Risk {
	inventory, _ := applyset.ReadInventory(live)
	if slices.ContainsFunc(inventory.Kinds(), func(kind schema.GroupKind) bool { return slices.Contains(kindsWithData, kind) }) {
		return api.RiskDataLoss
	}
	return riskOfDeleting(live)
}
