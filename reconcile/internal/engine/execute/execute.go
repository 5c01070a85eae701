// Package execute carries out an assessment in the fixed order of a pass: inventory, apply, prune,
// status. A real cluster and the in-memory cluster differ only in their [Writer].
package execute

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// A Writer performs the writes of one pass over one instance. An error ends the pass. A failure that
// should not end the pass, such as a rejected delete, is returned as an obstacle.
type Writer interface {
	// Instance returns the instance as the last write left it.
	Instance() *unstructured.Unstructured
	// WriteInventory stores the inventory, unless the instance has it already.
	WriteInventory(context.Context, applyset.Inventory) error
	// Apply applies the children if [assess.Assessment.NeedsApply] is true, and returns an assessment of what is left to do.
	Apply(ctx context.Context, due *assess.Assessment) (done *assess.Assessment, err error)
	// UnansweredCreates returns the children whose create got no response, and which may therefore exist.
	UnansweredCreates() []object.Key
	// Remove lists the members, and deletes or releases those that are due.
	Remove(context.Context, *assess.Assessment, assess.Freshness) (assess.Removal, assess.Obstacles, error)
	// WriteStatus replaces the status, unless fields is nil.
	WriteStatus(ctx context.Context, fields map[string]any) (assess.Obstacles, error)
	// RemoveFinalizer lets the instance be deleted.
	RemoveFinalizer(context.Context) error
}

// A Result is the outcome of [Converge].
type Result struct {
	// Done is the assessment after the applies.
	Done    *assess.Assessment
	Verdict assess.Verdict
	// InventoryShrank is set if the pass dropped a kind or a namespace after the server confirmed that it has no members.
	InventoryShrank bool
}

// Converge carries out the assessment of a converging instance. If the assessment is halted, it writes only the status.
func Converge(ctx context.Context, w Writer, due *assess.Assessment) (r Result, err error) {
	halted := due.Halt.Holds()
	if !halted {
		if err := w.WriteInventory(ctx, inventoryBeforeApply(due, w.Instance())); err != nil {
			return r, err
		}
	}
	if r.Done, err = w.Apply(ctx, due); err != nil {
		return r, err
	}
	obstacles := r.Done.Obstacles
	if !halted {
		var pruning assess.Obstacles
		if pruning, r.InventoryShrank, err = prune(ctx, w, r.Done, due.Owned); err != nil {
			return r, err
		}
		obstacles = slices.Concat(obstacles, pruning)
	}
	status := r.Done.Status(ctx, obstacles)
	unwritten, err := w.WriteStatus(ctx, status.Fields)
	status.Obstacles = append(status.Obstacles, unwritten...)
	r.Verdict = r.Done.Verdict(status, obstacles)
	return r, err
}

// inventoryBeforeApply returns an inventory that covers the children about to be applied, so that a crash loses none. After
// a failed pass it adds nothing: this pass will probably stop just as early, and would only remove the new kinds again.
func inventoryBeforeApply(due *assess.Assessment, instance *unstructured.Unstructured) applyset.Inventory {
	if object.State(instance) == assess.StateError && object.IsReconciled(instance) {
		return due.Owned
	}
	return due.Reach
}

// prune removes the orphans and writes the remaining inventory. owned is the inventory from before the pass.
func prune(ctx context.Context, w Writer, done *assess.Assessment, owned applyset.Inventory) (obstacles assess.Obstacles, shrank bool, err error) {
	applied := done.Walk.Inventory
	for _, key := range w.UnansweredCreates() {
		applied = applied.With(key.Kind, key.Namespace)
	}
	inventory := owned.Union(applied)
	if done.HoldOnPruning(ctx).Holds() {
		return nil, false, w.WriteInventory(ctx, inventory)
	}
	removal, obstacles, err := w.Remove(ctx, done, assess.Cached)
	if err != nil {
		return nil, false, err
	}
	isComplete := func() bool { return len(obstacles) == 0 && !removal.HasHeld() && !removal.Partial }
	// Some versions of kro shrink the inventory only in a pass that finds an orphan.
	mayShrink := removal.HasUnwanted() || done.Instance.Compiled.KroVersion.ExactInventory
	if isComplete() && mayShrink && !inventory.Equal(applied) {
		// A kind that leaves the inventory is never listed again, so the cache is not proof enough.
		if removal, obstacles, err = w.Remove(ctx, done, assess.Fresh); err != nil {
			return nil, false, err
		}
		if shrank = isComplete(); shrank {
			inventory = applied
		}
	}
	for _, kind := range removal.Unserved {
		inventory = inventory.Without(kind).Union(applied)
	}
	return obstacles, shrank, w.WriteInventory(ctx, inventory)
}

// TearDown removes the members of an instance that is being deleted, and then its finalizer. It returns the remaining obstacles.
func TearDown(ctx context.Context, w Writer, due *assess.Assessment) (assess.Obstacles, error) {
	_, obstacles, err := w.Remove(ctx, due, assess.Cached)
	if err == nil && len(obstacles) == 0 { // nothing lists the members again once the finalizer is removed, so confirm with the server
		_, obstacles, err = w.Remove(ctx, due, assess.Fresh)
	}
	if err != nil {
		return nil, err
	}
	// An instance that outlives our finalizer must not read as ready either.
	if instance := w.Instance(); object.IsDeleting(instance) && (len(obstacles) > 0 || len(object.OtherFinalizers(instance)) > 0) {
		if unwritten, err := w.WriteStatus(ctx, due.Status(ctx, obstacles).Fields); err != nil || len(unwritten) > 0 {
			return unwritten, err
		}
	}
	if len(obstacles) > 0 || !object.HasFinalizer(w.Instance()) {
		return obstacles, nil
	}
	return nil, w.RemoveFinalizer(ctx)
}
