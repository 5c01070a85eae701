// Package diagnose interprets what earlier passes have left in the cluster. It finds out why a child
// differs, why the last pass failed, and whether a stored status is out of date.
package diagnose

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// Traces infers why a child differs from managedFields and the stored status, for a command that did not watch it change.
type Traces struct {
	// Instance is the live instance.
	Instance *unstructured.Unstructured
	Compiled *definition.Compiled
	// InForce is set if the RGD in the cluster is known to ask for the same as Compiled.
	InForce bool
}

// Restorer returns the field managers that now own the first of the drifted fields. If drift is empty,
// it returns the manager that applied the object. It returns "" if there is no such manager.
func Restorer(c *assess.Child, drift []delta.Change) string {
	if _, applied := delta.AppliedBy(applyset.ChildManager, c.Live.Object); applied && len(drift) == 0 {
		return applyset.ChildManager
	}
	for _, d := range c.Declared() {
		if d.Change.Overlaps(drift) && len(d.Managers) > 0 {
			return strings.Join(d.Managers, ", ")
		}
	}
	return ""
}

// CauseOf returns the reason why a field of a child differs.
func (t Traces) CauseOf(child *assess.Child, change delta.Change) api.Cause {
	if child.Action == assess.Adopt || child.Live == nil {
		return api.CauseUnknown
	}
	origin, applied := child.Origin(change), object.LastWriteBy(child.Live, applyset.ChildManager)
	switch {
	case change.Manager != "" || change.Ours && isReordering(change):
		return api.CauseDrift
	case !object.IsReconciled(t.Instance) && origin.ReadsInstance:
		return api.CauseInstance
	case !object.IsReconciled(t.Instance), origin.ReadsNodes:
		return api.CauseUnknown
	case origin.ReadsInstance && t.mayHaveUnappliedEdit(applied):
		if _, refused := assess.FailureAt(assess.LastFailure(t.Instance), child.Ref()); refused && !t.InForce || change.Ours && t.definitionUnchangedSince(applied) {
			return api.CauseInstance
		}
		return api.CauseUnknown
	case change.Ours:
		return api.CauseDefinition
	case t.definitionUnchangedSince(applied):
		return api.CauseDrift
	}
	return api.CauseUnknown
}

// isReordering reports whether a list only changed its order. Such a list keeps its field manager, whoever reordered it.
func isReordering(change delta.Change) bool {
	digests := func(value any) (sorted []uint64) {
		items, _ := value.([]any)
		for _, item := range items {
			sorted = append(sorted, object.Digest(item))
		}
		slices.Sort(sorted)
		return sorted
	}
	return !change.IsOwnWrite() && slices.Equal(digests(change.Live), digests(change.Desired))
}

// mayHaveUnappliedEdit reports whether someone has edited the instance since a child was applied, and
// no pass is known to have applied that edit.
func (t Traces) mayHaveUnappliedEdit(applied time.Time) bool {
	managers := []string{applyset.UpdateManager, applyset.LabellerManager, applyset.ParentManager}
	edited := object.LastWrite(t.Instance, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource != "status" && !slices.Contains(managers, entry.Manager)
	})
	// The instance's own labels change without a new generation.
	unseen := t.Compiled.Graph.ReadsOwnMetadata() && edited.After(applied)
	return unseen || assess.StoredVerdict(t.Instance) != api.StateReady && t.Instance.GetGeneration() > 1 && !edited.Before(applied)
}

// WasDeleted reports whether an absent child must have existed after the last pass, so that someone has deleted it.
func (t Traces) WasDeleted(child *assess.Child) bool {
	node := child.Node()
	// Other objects, and the instance's own labels, change without a new generation.
	mayBeNew := t.Compiled.Graph.ReadsOwnMetadata() ||
		len(node.DependsOn) > 0 && (node.Collection || node.Conditional || child.Rendered.Origin(object.MetadataPath("name")).ReadsNodes)
	return assess.StoredVerdict(t.Instance) == api.StateReady && object.IsReconciled(t.Instance) && !mayBeNew && t.StatusIsOfDefinition()
}

// StatusIsOfDefinition reports whether the stored status is known to have been written under the cluster's current RGD.
func (t Traces) StatusIsOfDefinition() bool {
	return t.definitionUnchangedSince(object.LastWriteBy(t.Instance, applyset.UpdateManager))
}

func (t Traces) definitionUnchangedSince(since time.Time) bool {
	return t.InForce && !t.Compiled.IsMoving(t.Instance) && t.Compiled.Definition.UnchangedSince(since)
}
