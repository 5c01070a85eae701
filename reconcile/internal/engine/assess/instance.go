package assess

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// An Instance is an instance of an RGD, together with its compiled RGD and the store that holds its live objects.
type Instance struct {
	Object *unstructured.Unstructured
	// Compiled comes from [definition.Compiled.For].
	Compiled *definition.Compiled
	Store    Store
	// Recall may be nil.
	Recall Recall
	// Known holds the children that this run has seen or applied, even if the inventory no longer covers
	// them. Secrets holds the secret values that this run has seen.
	Known   []object.Key
	Secrets []any

	Existence Existence
	// ByKro predicts kro's requests: one forced apply for each child, without the patches that we send before some applies.
	ByKro bool
	// Resumed assesses a suspended instance as if it were not suspended.
	Resumed bool
	// Restores assesses a borrowed instance for its hand-back, which removes the draft's marks from the children.
	Restores bool
	// Borrower is the ID of the current run. An instance that is lent to this run does not count as suspended.
	Borrower string
	// PlanDeletion assesses the instance as if it were being deleted. With Orphans, a teardown releases every member.
	PlanDeletion, Orphans bool
	// AssumeCRDs assumes that the cluster serves all of the graph's kinds, as it will once a plan is carried out.
	AssumeCRDs bool
	// Hold, if set, holds back every action. PruneHold holds back only pruning.
	Hold, PruneHold Hold
	Guards          Guards
	// BaseMask is the command's mask, which knows none of this instance's secrets yet.
	BaseMask mask.Mask
}

// Existence says where an instance and its objects exist.
type Existence int

// The values of Existence, from the most real to the least.
const (
	// InCluster means that the instance was read from an API server.
	InCluster Existence = iota
	// NotInCluster means that no server stores the instance in this form, so it may have unknown values.
	NotInCluster
	// SimulatedStore means that the store's objects are simulated too. They count as ready unless they are known not to be.
	SimulatedStore
)

// ExistenceOf returns InCluster if there is a live instance, and NotInCluster if live is nil.
func ExistenceOf(live *unstructured.Unstructured) Existence {
	if live == nil {
		return NotInCluster
	}
	return InCluster
}

// Recall is what earlier passes have learnt from the server about the children.
type Recall interface {
	// DigestOf returns [Child.Digest] if the recipe and the live object are unchanged since the child was last in sync, or else 0.
	DigestOf(*Child) uint64
	// Confirms reports whether the child is unchanged since it was last in sync.
	Confirms(*Child) bool
	// IsRewrite reports whether a difference comes from the server or a webhook rewriting the applied value.
	IsRewrite(*Child, delta.Change) bool
	// Managed reports whether this same object has belonged to the instance before.
	Managed(*Child) bool
}

// A Phase says what sort of work is due for an instance.
type Phase int

const (
	// Converging means that children are applied and pruned.
	Converging Phase = iota
	// Suspended means that the instance gets its finalizer and labels, and is otherwise left alone.
	Suspended
	// Blocked means that the graph cannot run, or that the instance needs a newer plugin (see [Instance.WhyUnsupported]).
	Blocked
	// TearingDown means that the children are deleted, and then the finalizer is removed.
	TearingDown
	// Finalized means that the instance is being deleted and no longer has kro's finalizer.
	Finalized
)

// Phase returns the instance's phase. It reads nothing from the store.
func (in Instance) Phase() Phase {
	switch deleting := object.IsDeleting(in.Object); {
	case in.PlanDeletion, deleting && object.HasFinalizer(in.Object):
		return TearingDown
	case deleting:
		return Finalized
	case in.Compiled.Graph == nil, in.WhyUnsupported() != "", !in.AssumeCRDs && !in.Compiled.Servable():
		return Blocked
	case applyset.Suspended(in.Object) && !in.Resumed && !loan.IsLentTo(in.Object, in.Borrower):
		return Suspended
	}
	return Converging
}

// WhyUnsupported returns why the instance cannot be assessed if it depends on a newer kro than this plugin knows, and otherwise "".
func (in Instance) WhyUnsupported() string {
	if why := in.Compiled.WhyUnsupported(); why != "" {
		return "cannot be checked: " + why
	}
	return ""
}

// Key identifies the instance.
func (in Instance) Key() object.Key { return object.KeyOf(in.Object) }

// ID is the instance's ApplySet id.
func (in Instance) ID() string { return in.Key().ApplySet() }

// OwnerLabels returns the labels that the instance must have.
func (in Instance) OwnerLabels() map[string]string { return in.Compiled.OwnerLabels(in.Object) }

// asManaged returns the instance with the finalizer and the labels that a pass adds.
func (in Instance) asManaged() *unstructured.Unstructured {
	managed := object.Wrap(object.WithLabels(in.Object.Object, in.OwnerLabels(), map[string]string{applyset.LabelID: in.ID()}))
	if gvk := in.Compiled.Definition.Header.GVK; managed.GroupVersionKind().Version != gvk.Version { // kro reads an instance in the API version of its revision
		managed.SetAPIVersion(gvk.GroupVersion().String())
	}
	if !object.HasFinalizer(managed) {
		managed.SetFinalizers(append(managed.GetFinalizers(), applyset.Finalizer))
	}
	return managed
}

// Marked returns the instance with its finalizer, its labels and an inventory.
func (in Instance) Marked(inventory applyset.Inventory) *unstructured.Unstructured {
	marked := in.asManaged()
	return object.Wrap(object.WithAnnotations(marked.Object, inventory.Annotations(marked, in.ID(), in.Compiled.KroVersion, applyset.Label(marked, applyset.LabelVersion))))
}

// LostMarks returns the changes that restore the finalizer, labels and inventory of an instance that was reconciled before.
func (in Instance) LostMarks() (lost []delta.Change) {
	if phase := in.Phase(); in.Existence != InCluster || in.Object.Object["status"] == nil || phase != Converging && phase != Suspended {
		return nil
	}
	if !object.HasFinalizer(in.Object) {
		lost = append(lost, delta.Change{Path: object.MetadataPath("finalizers").Index(len(in.Object.GetFinalizers())), Desired: applyset.Finalizer})
	}
	owner := in.OwnerLabels()
	for _, key := range []string{applyset.LabelOwned, applyset.LabelGraphName, applyset.LabelVersion} {
		if path := object.MetadataPath("labels", key); applyset.Label(in.Object, key) != owner[key] {
			live, _ := path.Get(in.Object.Object)
			lost = append(lost, delta.Change{Path: path, Live: live, Desired: owner[key]})
		}
	}
	if !in.hasInventory() && StoredVerdict(in.Object) == api.StateReady && !applyset.Suspended(in.Object) {
		lost = append(lost, delta.Change{Path: object.MetadataPath("annotations", applyset.AnnotationKinds), Desired: field.Unknown})
	}
	return lost
}

// lacks reports whether the cluster does not serve a kind. With AssumeCRDs, a missing kind is not an error.
func (in Instance) lacks(kind *kinds.Kind) (missing bool, err error) {
	err = in.Compiled.ErrLacks(kind.GVK)
	if err != nil && in.AssumeCRDs { // no CRD, so no object
		return true, nil
	}
	return err != nil, err
}

// handlesSecrets reports whether the graph uses Secrets or has a sensitive field, or the inventory still lists Secrets.
func (in Instance) handlesSecrets() bool {
	return in.Compiled.Definition.Header.UsesKind(secretKind) ||
		slices.ContainsFunc(in.nodes(), func(n *graph.Node) bool { return len(n.Sensitive) > 0 }) || slices.Contains(in.inventory().Kinds(), secretKind)
}

// nodes returns the graph's nodes, or nil if there is no graph.
func (in Instance) nodes() []*graph.Node {
	if in.Compiled.Graph == nil {
		return nil
	}
	return in.Compiled.Graph.Nodes()
}

// nodeOf returns the node that a member's label names, or nil if the graph has no such node of the member's kind.
func (in Instance) nodeOf(m Member) *graph.Node {
	if in.Compiled.Graph == nil {
		return nil
	}
	if node := in.Compiled.Graph.Node(m.Node()); node != nil && node.Kind.GVK.GroupKind() == m.Key().Kind {
		return node
	}
	return nil
}
