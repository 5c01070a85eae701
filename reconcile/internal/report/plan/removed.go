package plan

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/rights"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// This file plans what a GitOps tool prunes, because the base has its document and the head does not.

// whyPruned says why the change deletes a live instance, or returns "".
func (s *source) whyPruned(key object.Key) string {
	switch {
	case s.live[key] == nil || object.IsDeleting(s.live[key]):
		return ""
	case s.set.Selection.Removed[key] != nil:
		return "its file is removed"
	case s.change.Namespace(key.Namespace).Removes():
		return "its Namespace is removed"
	}
	return ""
}

// planPruned returns an instance as it will be once it is deleted, and the entry for that. If the server refuses, the instance stays as it is.
func (p *planner) planPruned(ctx context.Context, rgd *definition.Compiled, live *unstructured.Unstructured, why string) (*unstructured.Unstructured, *api.ObjectPlan) {
	entry := new(deleteEntry(live, api.CauseInstance, why))
	m := p.instanceMask(ctx, rgd, live)
	if err := p.server.refusesDelete(ctx, assess.Member{Live: live, Kind: rgd.Definition.InstanceKind()}, m); err != nil {
		entry.Action, entry.Risk, entry.Message = api.ActionFail, "", "cannot be deleted: "+m.Error(err)
		return live, entry
	}
	if p.source.change.RemovesDefinition(rgd.Definition) {
		entry.Message += "; if its RGD is deleted first, the instance stays Terminating and keeps its children"
	}
	return asDeleted(live), entry
}

func asDeleted(live *unstructured.Unstructured) *unstructured.Unstructured {
	return object.Wrap(object.MetadataPath("deletionTimestamp").With(live.Object, field.Unknown))
}

// addUnserved plans an instance that outlives its RGD.
func (ip *instancePlanner) addUnserved() {
	const why = "its ResourceGraphDefinition is removed, so nothing will reconcile the instance or delete its children"
	if ip.live == nil {
		ip.add(api.ObjectPlan{Action: api.ActionFail, Object: object.Ref(ip.instance.Object), Message: why, Cause: api.CauseDefinition}, assess.Hold{})
		return
	}
	ip.plan.Status = &api.StatusPlan{From: ip.stateNow(), To: api.StateUnserved, Message: why, Cause: api.CauseDefinition}
}

// addPrunedChild adds the delete of a child that had a file of its own, as when a manifest moves into a definition.
func (ip *instancePlanner) addPrunedChild(c *assess.Child) {
	if c.Live != nil && ip.planner.source.change.Edits(c.Key.Kind, c.Kind().Namespaced)[c.Key].Removes() {
		ip.add(api.ObjectPlan{
			Action: api.ActionDelete, Node: c.Node().ID, Object: c.Ref(), Risk: riskWithChildren(c.Live), Before: object.Identity(c.Live).Object,
			Message: "its own file is removed, so the GitOps tool deletes the object and kro creates it again; to keep the object, first turn off pruning for it, and pass --allow",
		}, assess.Hold{})
	}
}

// planRemovedDefinitions returns an entry for each chosen RGD that the change deletes.
func (p *planner) planRemovedDefinitions() (entries []api.ObjectPlan) {
	for _, rgd := range p.source.chosen {
		if d := rgd.Definition; p.source.change.RemovesDefinition(d) {
			entries = append(entries, api.ObjectPlan{
				Action: api.ActionDelete, Object: d.Ref(), Cause: api.CauseDefinition, Before: object.Identity(d.Document.Object).Object,
				Message: "its file is removed; if kro runs with --allow-crd-deletion, it also deletes the CRD " + d.CRDName() + " and every instance",
			})
		}
	}
	return entries
}

// planRemovedContainers returns an entry for each Namespace and CRD that the change deletes, and that holds instances or their children.
func (p *planner) planRemovedContainers() (entries []api.ObjectPlan) {
	s := p.source
	add := func(container *unstructured.Unstructured, holds func(*unstructured.Unstructured, applyset.Inventory) bool) {
		affected := 0
		for _, live := range s.live {
			if inventory, _ := applyset.ReadInventory(live); holds(live, inventory) {
				affected++
			}
		}
		if affected > 0 {
			entries = append(entries, deleteEntry(container, "", "its file is removed, and it contains objects of "+phrase.Count(affected, "instance")))
		}
	}
	for _, namespace := range s.change.Removed(input.NamespaceKind) {
		add(namespace, func(live *unstructured.Unstructured, inventory applyset.Inventory) bool {
			return live.GetNamespace() == namespace.GetName() || slices.Contains(inventory.Namespaces(), namespace.GetName())
		})
	}
	for _, crd := range s.change.Removed(definition.CRDKind.GroupKind()) {
		kind := input.KindOfCRD(crd)
		add(crd, func(live *unstructured.Unstructured, inventory applyset.Inventory) bool {
			own := object.KeyOf(live).Kind
			return own == kind || slices.Contains(inventory.Kinds(), kind) || slices.Contains(s.graphs[own].Definition.Header.RefersTo, kind)
		})
	}
	return entries
}

// planRevokedRights returns an entry for each of kro's aggregated ClusterRoles from which the change takes a right that a graph needs.
func (p *planner) planRevokedRights() (entries []api.ObjectPlan) {
	edits := p.source.change.Edits(schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRole"}, false)
	var kept []rights.Right
	for _, edit := range edits {
		kept = append(kept, rights.OfAggregated(edit.After)...)
	}
	for _, key := range object.SortedKeys(edits) {
		had := rights.OfAggregated(edits[key].Before)
		if len(had) == 0 || !edits[key].Changes() {
			continue
		}
		var lost []rights.Right
		for _, rgd := range p.source.chosen {
			if rgd.Graph != nil && !p.source.change.RemovesDefinition(rgd.Definition) {
				needed := rights.OfGraph(p.kroVersionFor(rgd), rgd.Graph, "")
				lost = append(lost, slices.DeleteFunc(needed, func(r rights.Right) bool { return !r.IsAmong(had) || r.IsAmong(kept) })...)
			}
		}
		if len(lost) > 0 {
			entries = append(entries, api.ObjectPlan{
				Action: api.ActionUnknown, Object: object.Ref(edits[key].Before),
				Message: "kro loses permissions that it needs, unless another role grants them: " + rights.Describe(lost),
			})
		}
	}
	return entries
}

// kroVersionFor returns the newest version of kro that was assumed for a graph's instances.
func (p *planner) kroVersionFor(rgd *definition.Compiled) *dialect.Dialect {
	versions := append([]*dialect.Dialect{rgd.KroVersion}, p.kroVersionsOf(func(kind schema.GroupKind) bool { return kind == rgd.GroupKind() })...)
	return versions[len(versions)-1]
}

// deleteEntry returns the entry for the delete of an object. It shows only the object's identity.
func deleteEntry(live *unstructured.Unstructured, cause api.Cause, message string) api.ObjectPlan {
	return api.ObjectPlan{Action: api.ActionDelete, Object: object.Ref(live), Message: message, Cause: cause, Risk: riskOfDeleting(live), Before: object.Identity(live).Object}
}
