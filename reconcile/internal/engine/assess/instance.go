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

// An Instance is one instance, with the means to read what it declares and owns.
type Instance struct {
	Object *unstructured.Unstructured
	// Compiled comes from [definition.Compiled.For].
	Compiled *definition.Compiled
	Store    Store
	// Recall may be nil.
	Recall Recall
	// Known holds where a run has seen or sent children, whatever the inventory says now,
	// and Secrets the secret values that it has seen.
	Known   []object.Key
	Secrets []any

	Existence Existence
	// Resumed takes a suspended instance for one that is not.
	Resumed bool
	// Borrower names a run that serves the instance while it is lent to that run.
	Borrower string
	// PlanDeletion takes the instance for one whose teardown is due, and Orphans has that release every member.
	PlanDeletion, Orphans bool
	// AssumeCRDs takes the graph's kinds for served, as they will be when a plan is carried out.
	AssumeCRDs bool
	// Hold, if set, keeps back all that is due, and PruneHold only the pruning.
	Hold, PruneHold Hold
	// BaseMask is the command's mask, which knows none of this instance's secrets yet.
	BaseMask mask.Mask
}

// Existence says where an instance and its objects exist.
type Existence int

// The kinds of existence, each less real than the one before.
const (
	// InCluster says that the instance is as a server holds it.
	InCluster Existence = iota
	// NotInCluster says that no server holds the instance in this form, so it may have unknown values.
	NotInCluster
	// SimulatedStore says the same of the objects in its store too. They count as ready unless they are known not to be.
	SimulatedStore
)

// ExistenceOf takes the live state of an instance, or nil if it has none.
func ExistenceOf(live *unstructured.Unstructured) Existence {
	if live == nil {
		return NotInCluster
	}
	return InCluster
}

// Recall is what earlier passes have learnt from the server about the children.
type Recall interface {
	// DigestOf returns [Child.Digest] if the child's recipe and live object are as they were when it was last in sync, or else 0.
	DigestOf(*Child) uint64
	// Confirms reports whether the child is as it was when it was last in sync.
	Confirms(*Child) bool
	// IsRewrite recognises a difference that the server makes on the way in.
	IsRewrite(*Child, delta.Change) bool
	// Managed reports whether this very object has been the instance's.
	Managed(*Child) bool
}

// A Phase says what sort of work is due for an instance.
type Phase int

// The phases.
const (
	// Converging: its children are applied and pruned.
	Converging Phase = iota
	// Suspended: it is marked as managed, and otherwise left alone.
	Suspended
	// Blocked: its graph cannot run, or [Instance.Newer].
	Blocked
	// TearingDown: its children are deleted, and then its finalizer.
	TearingDown
	// Finalized: it is being deleted, and no finalizer of ours asks for a teardown.
	Finalized
)

// Phase needs no read.
func (in Instance) Phase() Phase {
	switch deleting := object.IsDeleting(in.Object); {
	case in.PlanDeletion, deleting && object.HasFinalizer(in.Object):
		return TearingDown
	case deleting:
		return Finalized
	case in.Compiled.Graph == nil, in.Newer() != "", !in.AssumeCRDs && !in.Compiled.Servable():
		return Blocked
	case applyset.Suspended(in.Object) && !in.Resumed && !loan.IsLentTo(in.Object, in.Borrower):
		return Suspended
	}
	return Converging
}

// Newer says why we cannot tell what is due, if a later kro has a say in that. It is empty otherwise.
func (in Instance) Newer() string {
	if why := in.Compiled.NewerFor(in.Object); why != "" {
		return "could not tell: " + why
	}
	return ""
}

// Key identifies the instance.
func (in Instance) Key() object.Key { return object.KeyOf(in.Object) }

// ID is the instance's ApplySet id.
func (in Instance) ID() string { return in.Key().ApplySet() }

// OwnerLabels returns the labels that the instance must have.
func (in Instance) OwnerLabels() map[string]string { return in.Compiled.OwnerLabels(in.Object) }

// asManaged returns the instance as it is once a pass has marked it.
func (in Instance) asManaged() *unstructured.Unstructured {
	managed := object.Wrap(object.WithLabels(in.Object.Object, in.OwnerLabels(), map[string]string{applyset.LabelID: in.ID()}))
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

// LostMarks returns what a pass would put back on an instance that has been served: its
// finalizer, its labels and its inventory.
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
	if _, found := applyset.ReadInventory(in.Object); !found && StoredVerdict(in.Object) == api.StateReady && !applyset.Suspended(in.Object) {
		lost = append(lost, delta.Change{Path: object.MetadataPath("annotations", applyset.AnnotationKinds), Desired: field.Unknown})
	}
	return lost
}

// lacks returns why a node's objects cannot be read, if the cluster does not serve their kind.
func (in Instance) lacks(kind *kinds.Kind) (missing bool, err error) {
	err = in.Compiled.ErrLacks(kind.GVK)
	if err != nil && in.AssumeCRDs { // no CRD, so no object
		return true, nil
	}
	return err != nil, err
}

// handlesSecrets reports whether the graph has a secret, or the instance still owns one.
func (in Instance) handlesSecrets() bool {
	return slices.ContainsFunc(in.nodes(), func(n *graph.Node) bool { return len(n.Sensitive) > 0 }) || slices.Contains(in.inventory().Kinds(), secretKind)
}

// nodes is empty if there is no graph.
func (in Instance) nodes() []*graph.Node {
	if in.Compiled.Graph == nil {
		return nil
	}
	return in.Compiled.Graph.Nodes()
}

// nodeOf returns the node on a member's label, or nil if the graph has none for that kind.
func (in Instance) nodeOf(m Member) *graph.Node {
	if in.Compiled.Graph == nil {
		return nil
	}
	if node := in.Compiled.Graph.Node(m.Node()); node != nil && node.Kind.GVK.GroupKind() == m.Key().Kind {
		return node
	}
	return nil
}
