package memcluster

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/execute"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/nesting"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

func (sim *Cluster) pass(ctx context.Context, r *record) (err error) {
	key := object.KeyOf(r.live)
	if sim.records[key] != r {
		return nil
	}
	instance, _ := sim.Instance(key)
	w := writer{cluster: sim, record: r, instance: instance}
	if phase := instance.Phase(); phase == assess.Converging || phase == assess.Suspended {
		stored, _ := applyset.ReadInventory(r.live)
		w.mark(stored)
		instance.Object = r.live
	}
	due := instance.Assess(ctx, assess.ForReconcile())
	r.mask = due.Mask
	switch due.Phase {
	case assess.Converging:
		for _, c := range due.Walk.Children {
			if why := c.WhyKroRewrites(ctx); why != "" {
				return fmt.Errorf("%s: %s", c.Ref(), why)
			}
		}
		_, err = execute.Converge(ctx, w, due)
	case assess.TearingDown:
		_, err = execute.TearDown(ctx, w, due)
	}
	return err
}

// A writer is the [execute.Writer] of one instance's record.
type writer struct {
	cluster  *Cluster
	record   *record
	instance assess.Instance
}

// mark gives the instance its finalizer, its labels and an inventory.
func (w writer) mark(inventory applyset.Inventory) {
	w.instance.Object = object.Wrap(w.record.stored)
	w.cluster.write(w.record, w.instance.Marked(inventory).Object)
}

func (w writer) Instance() *unstructured.Unstructured { return w.record.live }

func (w writer) WriteInventory(_ context.Context, inventory applyset.Inventory) error {
	if stored, _ := applyset.ReadInventory(w.record.live); !stored.Equal(inventory) {
		w.mark(inventory)
	}
	return nil
}

func (w writer) Apply(ctx context.Context, due *assess.Assessment) (*assess.Assessment, error) {
	if !due.NeedsApply() {
		return due, nil
	}
	done := due.Apply(ctx, w.record.live, 1, func(ctx context.Context, c *assess.Child) graph.Observed { return w.cluster.apply(ctx, w.record, c) })
	w.record.mask = done.Mask
	return done, w.cluster.err
}

func (writer) UnansweredCreates() []object.Key { return nil }

func (w writer) Remove(ctx context.Context, a *assess.Assessment, from assess.Freshness) (assess.Removal, assess.Obstacles, error) {
	removal := a.Removal(ctx, from)
	return removal, removal.Carry(w.cluster.removeWave), nil
}

func (w writer) WriteStatus(_ context.Context, fields map[string]any) (assess.Obstacles, error) {
	if fields == nil {
		return nil, nil
	}
	for i := range field.At[[]any](fields, "conditions") {
		fields = field.Keys("conditions").Index(i).Key("lastTransitionTime").With(fields, epoch)
	}
	stored := w.instance.Compiled.Normalize(object.StatusPath.With(object.Identity(w.record.live).Object, fields))
	w.cluster.write(w.record, object.StatusPath.With(w.record.stored, stored["status"]))
	return nil, nil
}

func (w writer) RemoveFinalizer(context.Context) error {
	finalized := object.Wrap(w.record.stored).DeepCopy()
	finalized.SetFinalizers(object.OtherFinalizers(finalized))
	w.cluster.write(w.record, finalized.Object)
	return nil
}

// apply simulates a server-side apply, and returns the response with the caller's patches merged in.
func (sim *Cluster) apply(ctx context.Context, owner *record, c *assess.Child) graph.Observed {
	if !c.Action.NeedsApply() {
		return c.AsLive()
	}
	r, old := sim.records[c.Key], object.Unwrap(c.Live)
	if r != nil {
		old = r.stored
	}
	merged, violations := sim.fixture.Admit(ctx, c, old)
	if err := assess.Refusal(violations); err != nil {
		return graph.Observed{Err: err}
	}
	if r == nil {
		if sim.err = sim.checkLimits(owner, c.Key); sim.err != nil {
			return graph.Observed{Err: sim.err}
		}
		r = &record{}
		sim.records[c.Key] = r
	}
	if old == nil {
		sim.changes.Created = append(sim.changes.Created, c.Ref())
	}
	sim.setOwner(r, owner, c)

	sim.write(r, c.Applier().Record(c.Desired(), merged))
	if len(sim.given[r.path]) > 0 {
		if undone := c.Applier().Compare(c.Desired(), r.live.Object).Changes; len(undone) > 0 {
			sim.err = fmt.Errorf("given changes %s of %s, which its template declares: a reconciler would keep reverting the change", undone[0].Path, c.Ref())
		}
	}
	return graph.Observed{Object: r.live.Object}
}

func (sim *Cluster) checkLimits(owner *record, key object.Key) error {
	switch {
	case sim.fixture.Graph(key.Kind) != nil && !sim.descent.Enters(owner.depth, false):
		return fmt.Errorf("the instance %w", nesting.ErrLimit)
	case len(sim.records) >= maxObjects:
		return fmt.Errorf("the case is past the limit of %d objects", maxObjects)
	}
	return sim.err
}

func (sim *Cluster) setOwner(r, owner *record, c *assess.Child) {
	r.kind, r.node, r.rendered, r.index, r.released = c.Kind(), c.Node(), c.Rendered.Object, c.Rendered.Index, false
	if c.Key == sim.root { // the instance declares itself
		return
	}
	r.owner, r.path, r.depth = owner, owner.pathOf(c.Node()), owner.depth+1
	id := object.KeyOf(owner.live).ApplySet()
	if sim.members[id] == nil {
		sim.members[id] = map[object.Key]*record{}
	}
	sim.members[id][c.Key] = r
}

func (sim *Cluster) removeWave(wave []assess.Member, held assess.Hold) []assess.Deletion {
	if held.Holds() {
		return nil
	}
	deletions := make([]assess.Deletion, len(wave))
	for i, m := range wave {
		if r := sim.records[m.Key()]; m.Release != "" {
			sim.release(r)
		} else {
			deletions[i].Left = sim.remove(r)
		}
	}
	return deletions
}

func (sim *Cluster) release(r *record) {
	content := r.stored
	labels, annotations := applyset.Marks(r.live)
	for section, keys := range map[string][]string{"labels": labels, "annotations": annotations} {
		for _, key := range keys {
			content = object.MetadataPath(section, key).Without(content)
		}
	}
	r.released = true
	sim.write(r, content)
}
