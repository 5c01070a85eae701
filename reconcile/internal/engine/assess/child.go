package assess

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// An Action is what a pass must do with a child.
type Action int

const (
	// Keep means that the child is certainly in sync.
	Keep Action = iota
	// Verify means that no difference is visible, but only the server can confirm that, or an annotation of kro's is missing.
	Verify
	// Update means that the child belongs to the instance and differs from its template.
	Update
	// Create means that the object does not exist.
	Create
	// Adopt means that the object exists and belongs to no instance.
	Adopt
	// Recreate means that the object is terminating, and will be created again once it is gone.
	Recreate
	// Yield means that the object is left alone, usually because another instance or node owns it.
	Yield
	// Unknown means that the object could not be read.
	Unknown
)

// NeedsApply reports whether the action is carried out with an apply.
func (a Action) NeedsApply() bool { return a == Verify || a.IsChange() }

// IsChange reports whether an apply is expected to make a difference.
func (a Action) IsChange() bool { return a == Update || a == Create || a == Adopt }

// AsPlanned converts Update, Create and Adopt to the public API's actions. It returns "" for the others.
func (a Action) AsPlanned() api.Action {
	return map[Action]api.Action{Update: api.ActionUpdate, Create: api.ActionCreate, Adopt: api.ActionAdopt}[a]
}

// IsManaged reports whether the object exists, belongs to the instance and is not terminating.
func (a Action) IsManaged() bool { return a == Keep || a == Verify || a == Update }

var errTerminating = errors.New("it is being deleted")

type ownedByOtherError struct{ owner string }

func (e ownedByOtherError) Error() string { return "belongs to " + e.owner }

// A duplicateError means that two nodes render the same object, and would overwrite each other for ever.
type duplicateError struct{ other string }

func (e duplicateError) Error() string {
	return fmt.Sprintf("the node %s declares the same object", e.other)
}

// A Child is an object that the graph declares, compared with the live one.
type Child struct {
	Rendered graph.Child
	Key      object.Key
	// Live is nil if the object does not exist or could not be read.
	Live   *unstructured.Unstructured
	Action Action
	// Changes holds what an apply would change, according to the local comparison.
	Changes []delta.Change
	// Err explains Recreate, Yield and Unknown.
	Err error
	// JustApplied is the object as its apply returns it, before any other controller acts. An [Observer]
	// sets it when it returns a later state of the object to the dependents.
	JustApplied *graph.Observed
	// AfterControllers is the object once other controllers have acted, if the [Observer] can predict that.
	AfterControllers *graph.Observed

	shared *walkContext
	// These are computed on first use. A child that is known to be in sync needs only the recipe.
	desired map[string]any
	digest  uint64
	recipe  Recipe
}

// A Recipe identifies every input of [Child.Desired] except the live object. Recipes can be compared with ==.
type Recipe struct {
	node             *graph.Node
	kroVersion       *dialect.Dialect
	index, size      int
	rendered, labels uint64
}

// A walkContext holds what all the children of one walk share.
type walkContext struct {
	instance Instance
	id       string
	absence  Freshness
	// labels are the labels that every child gets.
	labels       map[string]string
	labelsDigest func() uint64
}

// Node is the node that declares the child.
func (c *Child) Node() *graph.Node { return c.Rendered.Node }

// Kind returns the kind of the child's node.
func (c *Child) Kind() *kinds.Kind { return c.Rendered.Node.Kind }

// Applier returns the applier of whoever will write the child.
func (c *Child) Applier() delta.Applier {
	applier := ChildApplier(c.Kind())
	applier.ApplyOnly = c.shared.instance.ByKro
	return applier
}

// Ref names the child in a result.
func (c *Child) Ref() api.ObjectRef { return object.Ref(object.Wrap(c.Rendered.Object)) }

// Desired returns exactly what an apply would send, except for preconditions.
func (c *Child) Desired() map[string]any {
	if c.desired == nil {
		c.desired = c.desiredGiven(c.Live)
	}
	return c.desired
}

// Recipe returns the child's recipe. It is cheaper than Desired, and an equal recipe shows that Desired has not changed.
func (c *Child) Recipe() Recipe {
	if c.recipe.node == nil {
		r, f := c.Rendered, c.shared
		c.recipe = Recipe{r.Node, f.instance.Compiled.KroVersion, r.Index, r.Size, object.Digest(r.Object), f.labelsDigest()}
	}
	return c.recipe
}

// Digest returns a hash of [Child.Desired].
func (c *Child) Digest() uint64 {
	if c.digest == 0 {
		c.digest = object.Digest(c.Desired())
	}
	return c.digest
}

// IsDrifted reports whether a declared field differs and the reconciler was not the last to write it.
func (c *Child) IsDrifted() bool {
	return c.Action == Update && slices.ContainsFunc(c.KnownChanges(), func(change delta.Change) bool { return !change.IsOwnWrite() })
}

// KnownChanges returns the changes whose desired value is known. A value that is known only after an apply may not change.
func (c *Child) KnownChanges() []delta.Change {
	return slices.DeleteFunc(slices.Clone(c.Changes), func(change delta.Change) bool { return field.HasUnknown(change.Desired) })
}

// IsTaken reports whether another instance owns the object.
func (c *Child) IsTaken() bool { return isError[ownedByOtherError](c.Err) }

// IsDuplicate reports whether an earlier node declares the same object.
func (c *Child) IsDuplicate() bool { return isError[duplicateError](c.Err) }

// IsHidden reports whether the user lacks the permission to read the child.
func (c *Child) IsHidden() bool { return c.Action == Unknown && fault.LacksRight(c.Err) }

// Mask returns base, extended to hide the secret fields of this child.
func (c *Child) Mask(base mask.Mask) mask.Mask {
	return base.WithTemplate(mask.Template{Rendered: c.Rendered.Object, Sensitive: c.Node().Sensitive, HideDropped: c.shared.instance.handlesSecrets()})
}

// Shown returns the changes without the bookkeeping labels that every adoption adds.
func (c *Child) Shown(changes []delta.Change) []delta.Change {
	if c.Action != Adopt {
		return changes
	}
	return slices.DeleteFunc(slices.Clone(changes), func(change delta.Change) bool { return change.Live == nil && isOwnLabel(change.Path) })
}

// Foreign returns the fields that others have added to the live child. What a reconciler writes on a nested instance is not foreign.
func (c *Child) Foreign() []delta.Change {
	return slices.DeleteFunc(c.Applier().Foreign(c.Desired(), c.Live.Object), func(change delta.Change) bool {
		return applyset.GraphOf(c.Live) != "" && IsInstanceMark(change)
	})
}

// Lingering returns the fields that the template has dropped and an apply would keep, because another manager also owns them.
func (c *Child) Lingering() []delta.Change {
	if c.Action != Update && c.Action != Verify {
		return nil
	}
	return c.Applier().Lingering(c.Desired(), c.Live.Object)
}

// StaleKeys returns the keys of a Secret that the template has dropped from stringData, and that kro's apply would keep.
func (c *Child) StaleKeys() []field.Path {
	if c.Action != Update && c.Action != Verify {
		return nil
	}
	return c.Applier().StaleKeys(c.Desired(), c.Live.Object)
}

// IsInstanceMark reports whether a field is the finalizer, a label or an annotation that a reconciler puts on an instance.
func IsInstanceMark(change delta.Change) bool {
	switch path := change.Path; {
	case path.HasPrefix(object.MetadataPath("finalizers")):
		return change.Live == applyset.Finalizer || change.Desired == applyset.Finalizer
	case path.HasPrefix(annotationsPath):
		return applyset.IsBookkeeping(path[len(path)-1].Key)
	}
	return isOwnLabel(change.Path)
}

// isOwnLabel reports whether path is a label that the reconciler adds to children, as opposed to the template.
func isOwnLabel(path field.Path) bool {
	key := keyIn(labelsPath, path)
	return applyset.IsBookkeeping(key) || key == applyset.LabelManagedBy
}

func (c *Child) read(ctx context.Context) {
	var live *unstructured.Unstructured
	missing, err := c.shared.instance.lacks(c.Kind())
	if !missing {
		live, err = c.shared.instance.Store.Child(ctx, c.Kind(), c.Key, c.shared.absence)
	}
	if err != nil {
		c.Action, c.Err, c.desired = Unknown, err, c.desiredGiven(nil)
		return
	}
	c.Decide(ctx, live)
}

// Decide is [Child.Compare] for the object that an apply would meet. It also asks the guards, and follows an object that is not ours.
func (c *Child) Decide(ctx context.Context, live *unstructured.Unstructured) {
	c.Compare(live)
	if err := c.shared.instance.Guards.check(ctx, c); isError[guardError](err) {
		c.Action, c.Err = Yield, err
	} else if err != nil {
		c.Action, c.Err = Unknown, err
	}
	if taking := c.shared.absence == Cached && c.Action.NeedsApply(); !taking { // a pass that is about to adopt it need not watch it
		c.FollowUntaken(ctx)
	}
}

// FollowUntaken watches an object that does not belong to the instance, after an apply has failed. A change to it may let the next apply succeed.
func (c *Child) FollowUntaken(ctx context.Context) {
	if c.Live != nil && !applyset.IsPartOf(c.Live, c.shared.id) {
		c.shared.instance.Store.Follow(ctx, c.Kind(), c.Live)
	}
}

// OwnHold returns a hold if the child must wait for its terminating object to be gone. It ignores other nodes.
func (c *Child) OwnHold() Hold {
	if c.Action != Recreate {
		return Hold{}
	}
	return Hold{c.Node().ID, c.Ref().String() + " is deleted"}
}

// Compare sets the action from the live object, which may be nil. Call it again when a newer state of the object is seen.
func (c *Child) Compare(live *unstructured.Unstructured) {
	c.Live, c.Changes, c.Err, c.desired, c.digest = live, nil, nil, nil, 0
	owner, recall := applyset.Label(live, applyset.LabelPartOf), c.shared.instance.Recall
	if recall != nil && live != nil {
		c.digest = recall.DigestOf(c)
	}
	if c.digest == 0 {
		c.desired = c.desiredGiven(live)
	}
	switch {
	case live == nil:
		c.Action = Create
	case owner != "" && owner != c.shared.id:
		c.Action, c.Err = Yield, ownedByOtherError{applyset.Owner(live)}
	case object.IsDeleting(live):
		c.Action, c.Err = Recreate, errTerminating
	case recall != nil && recall.Confirms(c):
		c.Action = Keep
	default:
		c.Action = c.compareContent(recall)
		if _, applied := delta.AppliedBy(applyset.ChildManager, live.Object); owner == "" && (!applied || c.wasReleased()) && (recall == nil || !recall.Managed(c)) {
			c.Action = Adopt
		}
	}
	if c.Action == Keep && c.needsStamp() {
		c.Action = Verify
	}
}

func (c *Child) compareContent(recall Recall) Action {
	applier, comparison := c.Applier(), c.compareAs(c.Desired(), c.Live)
	differences := len(comparison.Changes)
	c.Changes = slices.DeleteFunc(comparison.Changes, func(change delta.Change) bool { return recall != nil && recall.IsRewrite(c, change) })
	switch {
	case len(c.Changes) > 0:
		return Update
	case comparison.InSync, differences > 0 && applier.Fixup(c.Desired(), c.Live.Object) == nil:
		return Keep
	}
	return Verify
}

// AsLive returns the live object as the child's dependents see it.
func (c *Child) AsLive() graph.Observed {
	if c.Action == Yield {
		return graph.Observed{Err: c.Err}
	}
	return c.MarkSimulated(graph.Observed{Object: object.Unwrap(c.Live), Err: c.Err})
}

// MarkSimulated marks observed as a forecast if it is based on a simulated live object.
func (c *Child) MarkSimulated(observed graph.Observed) graph.Observed {
	if c.shared.instance.Existence == SimulatedStore && c.Live != nil {
		observed.Forecast, observed.Open, observed.Presumed = true, hasUnknownDefaults(c.Kind()), true
	}
	return observed
}

// keepsLive gives dependents the live object of a child that cannot be changed, as kro does. It makes
// an exception for another instance's object that has sensitive fields.
func (c *Child) keepsLive(observed graph.Observed) graph.Observed {
	refused := c.Action.NeedsApply() && observed.Err != nil && fault.IsRefusal(observed.Err)
	if c.Live != nil && (refused || c.Action == Yield && len(c.Kind().Sensitive) == 0) {
		return graph.Observed{Object: c.Live.Object, Err: observed.Err, KeepsLive: true}
	}
	return observed
}
