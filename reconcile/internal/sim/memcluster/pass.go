package memcluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// pass carries out what is due for one instance.
func (sim *Cluster) pass(ctx context.Context, r *record) {
	key := object.KeyOf(r.live)
	if sim.records[key] != r {
		return
	}
	instance, _ := sim.Instance(key)
	if phase := instance.Phase(); phase == assess.Converging || phase == assess.Suspended {
		instance.Object = object.Wrap(r.stored)
		stored, _ := applyset.ReadInventory(r.live)
		sim.write(r, instance.Marked(stored).Object)
		instance.Object = r.live
	}
	a := instance.Assess(ctx, assess.View{Observe: assess.AsForecast})
	r.mask = a.Mask
	switch a.Phase {
	case assess.Converging:
		sim.converge(ctx, r, instance, a)
	case assess.TearingDown:
		if obstacles := a.Removal(ctx, assess.Fresh).Carry(sim.removeWave); len(obstacles) > 0 {
			sim.writeStatus(r, instance, a.Status(ctx, obstacles))
		} else {
			finalized := object.Wrap(r.stored).DeepCopy()
			finalized.SetFinalizers(object.OtherFinalizers(finalized))
			sim.write(r, finalized.Object)
		}
	}
}

func (sim *Cluster) converge(ctx context.Context, r *record, instance assess.Instance, a *assess.Assessment) {
	halted := a.Halt.Holds()
	if !halted && a.Walk.NeedsApply() {
		a = a.Apply(ctx, r.live, 1, func(ctx context.Context, c *assess.Child) graph.Observed { return sim.apply(ctx, r, c) })
		r.mask = a.Mask
	}
	obstacles := a.Obstacles
	if !halted {
		instance.Object = object.Wrap(r.stored)
		sim.write(r, instance.Marked(a.Reach).Object)
	}
	if !a.HoldOnPruning(ctx).Holds() {
		obstacles = slices.Concat(obstacles, a.Removal(ctx, assess.Fresh).Carry(sim.removeWave))
	}
	sim.writeStatus(r, instance, a.Status(ctx, obstacles))
}

func (sim *Cluster) writeStatus(r *record, instance assess.Instance, status assess.Status) {
	if status.Fields == nil {
		return
	}
	fields := status.Fields
	conditions, _ := fields["conditions"].([]any)
	for i := range conditions {
		fields = field.Keys("conditions").Index(i).Key("lastTransitionTime").With(fields, epoch)
	}
	stored := instance.Compiled.Normalize(object.StatusPath.With(object.Identity(r.live).Object, fields))
	sim.write(r, object.StatusPath.With(r.stored, stored["status"]))
}

// apply answers as a server does, with what is given laid over the reply.
func (sim *Cluster) apply(ctx context.Context, owner *record, c *assess.Child) graph.Observed {
	if !c.Action.NeedsApply() {
		return c.AsLive()
	}
	r, old := sim.records[c.Key], object.Unwrap(c.Live)
	if r != nil {
		old = r.stored
	}
	merged, violations := sim.fixture.Admit(ctx, c, old)
	if len(violations) > 0 {
		reasons := make([]string, len(violations))
		for i, v := range violations {
			reasons[i] = v.String()
		}
		return graph.Observed{Err: apierrors.NewBadRequest(strings.Join(reasons, "; "))}
	}
	if r == nil {
		if sim.trouble = sim.makeRoom(owner, c.Key); sim.trouble != nil {
			return graph.Observed{Err: sim.trouble}
		}
		r = &record{}
		sim.records[c.Key] = r
	}
	if old == nil {
		sim.changes.Created = append(sim.changes.Created, c.Ref())
	}
	sim.place(r, owner, c)

	sim.write(r, assess.ChildApplier(c.Kind()).Record(c.Desired(), merged))
	if len(sim.given[r.path]) > 0 {
		if undone := assess.ChildApplier(c.Kind()).Compare(c.Desired(), r.live.Object).Changes; len(undone) > 0 {
			sim.trouble = fmt.Errorf("given changes %s of %s, which its template declares: a reconciler would undo that for ever", undone[0].Path, c.Ref())
		}
	}
	return graph.Observed{Object: r.live.Object}
}

func (sim *Cluster) makeRoom(owner *record, key object.Key) error {
	if sim.fixture.Graph(key.Kind) != nil {
		sim.nested++
	}
	switch {
	case sim.nested > maxNested:
		return fmt.Errorf("it is past the limit of %d nested instances in one case", maxNested)
	case len(sim.records) >= maxObjects:
		return fmt.Errorf("it is past the limit of %d objects in one case", maxObjects)
	case owner.depth > assess.MaxNesting:
		return fmt.Errorf("its graphs are nested past the limit of %d levels", assess.MaxNesting)
	}
	return sim.trouble
}

// place makes a record the child of an instance.
func (sim *Cluster) place(r, owner *record, c *assess.Child) {
	r.kind, r.node, r.rendered, r.index, r.released = c.Kind(), c.Node(), c.Rendered.Object, c.Rendered.Index, false
	if c.Key == sim.root { // it declares itself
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
