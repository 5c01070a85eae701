package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

// visitChild predicts a child, and shows dependents the prediction.
func (d *draft) visitChild(ctx context.Context, f *finding) graph.Observed {
	d.meetOthers(f)
	observed := asItIs(ctx, f)
	if f.needsApply() {
		predicted := d.predict(ctx, f)
		d.mu.Lock()
		d.predictions[f] = predicted
		d.mu.Unlock()
		observed = graph.Observed{Object: predicted.after, Err: cmp.Or(predicted.refusal, predicted.failure), Forecast: true}
		observed.Open = f.live == nil && !predicted.verified && (f.kind().Builtin || f.kind().Schema == nil)
	}
	if observed.Err == nil {
		observed = d.lookInto(ctx, f, observed)
	}
	return observed
}

// meetOthers adjusts a finding to what other instances plan for the same object.
func (d *draft) meetOthers(f *finding) {
	if f.verdict == unreadable && d.planner.coming[f.key.kind] && d.blueprint.lacks(f.kind().GVK) {
		d.judge(f, nil) // no CRD, so no object
	}
	if seen := *f; f.verdict == taken && consult(d, func(w world) bool { return w.releases(&seen) }) {
		d.judge(f, nil)
	}
	if f.verdict != absent && f.verdict != unmanaged {
		return
	}
	key, id := f.key, d.reader.id
	if owner := consult(d, func(w world) string { owner, _ := w.rival(key, id); return owner }); owner != "" {
		f.verdict, f.err = taken, fmt.Errorf("%s wants it too, and only the first to get there will have it", owner)
	}
}

func (d *draft) awaitsNamespace(name string) bool {
	key := objectKey{kind: schema.GroupKind{Kind: "Namespace"}, name: name}
	return name == d.key.namespace || consult(d, func(w world) bool {
		return slices.ContainsFunc(w[key], func(e effect) bool { return e.after != nil })
	})
}

// planChild adds what the walk found of a child to the plan.
func (d *draft) planChild(ctx context.Context, w walked, f *finding, held hold, why *causes) {
	predicted, kind := d.predictions[f], f.kind()
	object, changes := actionOn(f, predicted, w.Redact)
	showForeign := d.planner.opts.ShowForeign && f.live != nil && f.verdict != taken
	m := d.childMask(w.Redact, f)
	if f.live != nil && (object.Action != "" || showForeign) {
		m = why.widen(ctx, m, f.live)
	}
	if showForeign {
		object.Foreign = m.changes(childApplier(kind).Foreign(f.desired, f.live.Object))
	}
	switch {
	case object.Action != "":
		if object.Changes = m.changes(changes); !predicted.verified && object.Action != ActionFail {
			object.Changes = m.unverified(changes)
		}
		for i, change := range changes {
			why.explain(ctx, f, change, &object.Changes[i])
		}
		if f.verdict == absent && object.Action == ActionCreate {
			if object.Cause = why.ofCreate(ctx, f); object.Cause == CauseDrift {
				object.Message = "drift: it was deleted"
			}
		}
		if predicted.after != nil {
			object.Before, object.After = m.objects(contentOf(kind, content(f.live)), contentOf(kind, predicted.after), predicted.changes)
		}
		d.add(object, held)
	case len(object.Foreign) > 0:
		d.plan.Untouched = append(d.plan.Untouched, object)
	}

	if happens := held.by == "" && slices.Contains([]Action{ActionCreate, ActionUpdate, ActionAdopt}, object.Action); happens {
		d.effects[f.key] = effect{by: d.reader.id, owner: d.key.kind.Kind + " " + d.key.String(), after: predicted.after, claims: object.Action != ActionUpdate}
	}
	if inner := d.nested[f]; inner != nil {
		d.adoptDraft(inner, held)
	}
}

// actionOn returns what would happen to a child, and the changes worth showing.
// There is no action if it stays as it is.
func actionOn(f *finding, predicted prediction, redact func(string) string) (ObjectPlan, []delta.Change) {
	object, changes := ObjectPlan{Node: f.child.Node.ID, Object: f.ref()}, predicted.changes
	switch {
	case f.verdict == unreadable || predicted.failure != nil:
		object.Action, object.Unreadable, object.Message = ActionUnknown, true, failure(cmp.Or(f.err, predicted.failure), redact).message
	case f.verdict == taken || predicted.refusal != nil:
		object.Action, object.Message = ActionFail, failure(cmp.Or(f.err, predicted.refusal), redact).message
	case f.verdict == terminating:
		object.Action, object.Message = ActionCreate, describeDeletion(f.live)
	case f.verdict == absent:
		object.Action = ActionCreate
		for _, path := range f.child.Unknown {
			changes = append(changes, delta.Change{Path: path, Template: path, Desired: field.Unknown})
		}
	case f.verdict == unmanaged:
		object.Action, object.Message = ActionAdopt, "it belongs to no instance, and would go with this one"
		changes = slices.DeleteFunc(slices.Clone(changes), isOwnLabel)
	case len(changes) > 0:
		object.Action = ActionUpdate
	}
	return object, changes
}
