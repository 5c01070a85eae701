package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

// A hold keeps a planned action from happening.
type hold struct{ by, until string }

// A draft is the plan of one instance in the making.
type draft struct {
	*subject
	planner *planner
	world   world
	// live is the instance in the cluster, or nil.
	live  *unstructured.Unstructured
	depth int
	// hold, if set, keeps back the whole instance.
	hold hold
	plan InstancePlan

	// status is what the instance's status would become, and effects what the plan does.
	status  map[string]any
	effects map[objectKey]effect
	inner   []*draft

	mu          sync.Mutex
	predictions map[*finding]prediction
	nested      map[*finding]*draft
	questions   []question
}

func (p *planner) newDraft(b *blueprint, instance, live *unstructured.Unstructured, known world) *draft {
	d := &draft{
		subject: p.subject(b, instance), planner: p, world: known, live: live,
		effects: map[objectKey]effect{}, predictions: map[*finding]prediction{}, nested: map[*finding]*draft{},
	}
	d.invented = live == nil || holdsUnknown(metadataPath("managedFields").Without(instance.Object))
	d.planned = func(ref graph.Reference, found []map[string]any) []map[string]any {
		return consult(d, func(w world) []map[string]any { return w.overlay(ref, found) })
	}
	d.plan = InstancePlan{Graph: b.Name, Kind: b.GVK.Kind, Instance: d.key.String(), Objects: []ObjectPlan{}}
	return d
}

// visit calls do for the draft and then for those nested in it.
func (d *draft) visit(do func(*draft)) {
	do(d)
	for _, inner := range d.inner {
		inner.visit(do)
	}
}

func (d *draft) make(ctx context.Context) {
	switch {
	case isDeleting(d.instance):
		d.plan.Message = "being deleted"
		d.planTeardown(ctx)
	case applyset.Suspended(d.instance):
		d.plan.Message = "suspended: nothing changes until the annotation kro.run/reconcile goes"
	default:
		if d.live == nil {
			d.plan.Message = "new"
		}
		d.planWalk(ctx)
	}
}

func (d *draft) planWalk(ctx context.Context) {
	w := d.walk(ctx, walkOptions{visit: d.visitChild, speculate: true, parallel: true})
	all := d.hold
	if blocker := w.blocker(); blocker != nil {
		all = cmp.Or(all, holdOf(w, blocker.Node.ID))
	} else if i := slices.IndexFunc(w.ordered, func(f *finding) bool { return f.verdict == terminating && f.child.HeldBy == "" }); i >= 0 {
		all = cmp.Or(all, holdOf(w, w.ordered[i].child.Node.ID))
	}

	why := &causes{draft: d}
	for _, node := range w.Nodes {
		held := cmp.Or(all, holdOf(w, cmp.Or(node.HeldBy, node.BlockedBy)))
		d.planNode(w, node, held)
		for _, m := range node.Members {
			if f := w.findingOf(node.Node, m); f != nil {
				d.planChild(ctx, w, f, held, why)
			} else if _, twin := errors.AsType[twinError](m.Observed.Err); twin {
				d.add(ObjectPlan{Action: ActionFail, Node: node.Node.ID, Object: refTo(wrap(m.Child.Object)), Message: m.Observed.Err.Error()}, held)
			}
		}
	}

	if blocked := w.incomplete(); blocked != nil {
		all = cmp.Or(all, holdOf(w, cmp.Or(blocked.HeldBy, blocked.BlockedBy, blocked.Node.ID)))
	}
	found := d.members(ctx, d.inventory(), d.fromCache)
	_, orphans := lingeringIn(found.orphans(w))
	for _, orphan := range orphans {
		d.planDelete(ctx, orphan, whyOrphaned(w, orphan), all)
	}
	d.planUnread(found)
	d.forecastStatus(w)
}

// holdOf says what has to happen to a node for those behind it to proceed.
func holdOf(w walked, id string) hold {
	node := w.Node(id)
	if node == nil || node.State == graph.Excluded {
		return hold{}
	}
	what, err := id, w.unread[id]
	for _, m := range node.Members {
		if !m.Ready && m.Child.Object != nil {
			if what, err = refTo(wrap(m.Child.Object)).String(), m.Observed.Err; err != nil {
				break
			}
		}
	}
	switch {
	case errors.Is(err, errTerminating):
		return hold{id, what + " is gone"}
	case w.unread[id] != nil:
		return hold{id, what + " can be read"}
	case err != nil:
		return hold{id, what + " applies"}
	case node.State == graph.Broken:
		return hold{id, "the expression in " + id + " is fixed"}
	case !node.Rendered:
		return hold{id, id + " can be rendered"}
	case node.Node.External && len(node.Members) == 0:
		return hold{id, "the reference " + id + " exists"}
	}
	return hold{id, what + " is ready"}
}

func (d *draft) add(object ObjectPlan, held hold) {
	if held.by != object.Node || object.Action == ActionDelete || object.Action == ActionCreate {
		object.HeldBy, object.HeldUntil = held.by, held.until
	}
	d.plan.Objects = append(d.plan.Objects, object)
}

// planNode tells of a node that yields no object to tell of.
func (d *draft) planNode(w walked, node graph.NodeResult, held hold) {
	object := ObjectPlan{Action: ActionUnknown, Node: node.Node.ID, Object: refToKind(node.Node.Kind), Message: node.Why}
	switch err := w.unread[node.Node.ID]; {
	case node.State == graph.Broken:
		object.Action = ActionFail
	case err != nil:
		object.Unreadable, object.Message = true, failure(err, w.Redact).message
	case node.Node.External || node.Rendered || node.State == graph.Excluded:
		return
	}
	d.add(object, held)
}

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

// lookInto plans a child that is an instance of another graph, and gives it the
// status that it would come to have.
func (d *draft) lookInto(ctx context.Context, f *finding, observed graph.Observed) graph.Observed {
	b := d.planner.graphs[f.key.kind]
	if b == nil || b.graph == nil || d.depth >= maxNesting || d.planner.unobtainable(b) != "" {
		return observed
	}
	inner := d.nest(b, wrap(observed.Object), f.live)
	inner.make(ctx)
	d.mu.Lock()
	d.nested[f] = inner
	d.mu.Unlock()
	if inner.status != nil {
		observed.Object, observed.Forecast = statusPath.With(observed.Object, inner.status), true
	}
	return observed
}

func (d *draft) nest(b *blueprint, instance, live *unstructured.Unstructured) *draft {
	inner := d.planner.newDraft(b, instance, live, d.world)
	inner.depth, inner.plan.Parent = d.depth+1, d.key.kind.Kind+"/"+d.key.String()
	return inner
}

// adoptDraft takes in a nested plan, which waits for whatever its instance waits for.
func (d *draft) adoptDraft(inner *draft, held hold) {
	d.inner = append(d.inner, inner)
	if held.by == "" {
		return
	}
	inner.visit(func(inner *draft) {
		clear(inner.effects)
		for i, object := range inner.plan.Objects {
			if object.HeldBy == "" {
				inner.plan.Objects[i].HeldBy, inner.plan.Objects[i].HeldUntil = held.by, held.until
			}
		}
	})
}

func (d *draft) forecastStatus(w walked) {
	out := outcome{obstacles: w.obstacles(w.Redact)}
	status := d.project(w, &out)
	if status == nil {
		return
	}
	if slices.ContainsFunc(w.Nodes, func(n graph.NodeResult) bool { return n.Undecided || n.State == graph.Deferred }) {
		status["state"], status["conditions"] = field.Unknown, field.Unknown
	} else if conditions, _ := status["conditions"].([]any); d.live == nil || storedState(d.live) != status["state"] {
		for i := range conditions {
			status = field.Keys("conditions").Index(i).Key("lastTransitionTime").With(status, field.Unknown)
		}
	}
	d.status, _ = d.blueprint.normalized(wrap(statusPath.With(d.identityOnly(), status)))["status"].(map[string]any)
}

func (d *draft) identityOnly() map[string]any {
	return map[string]any{"apiVersion": d.instance.GetAPIVersion(), "kind": d.instance.GetKind()}
}

func (d *draft) planChild(ctx context.Context, w walked, f *finding, held hold, why *causes) {
	predicted, kind := d.predictions[f], f.kind()
	object := ObjectPlan{Node: f.child.Node.ID, Object: f.ref()}
	changes := predicted.changes
	switch {
	case f.verdict == unreadable || predicted.failure != nil:
		object.Action, object.Unreadable, object.Message = ActionUnknown, true, failure(cmp.Or(f.err, predicted.failure), w.Redact).message
	case f.verdict == taken || predicted.refusal != nil:
		object.Action, object.Message = ActionFail, failure(cmp.Or(f.err, predicted.refusal), w.Redact).message
	case f.verdict == terminating:
		object.Action, object.Message = ActionCreate, describeDeletion(f.live)
	case f.verdict == absent:
		object.Action = ActionCreate
	case f.verdict == unmanaged:
		object.Action, object.Message = ActionAdopt, "it belongs to no instance, and would go with this one"
		changes = slices.DeleteFunc(slices.Clone(changes), isOwnLabel)
	case len(changes) > 0:
		object.Action = ActionUpdate
	}

	m := d.mask(w.Redact, f.child.Node.Sensitive)
	if object.Action != "" && f.live != nil {
		m = why.widen(ctx, m, f)
	}
	if d.planner.opts.ShowForeign && f.live != nil && f.verdict != taken {
		object.Foreign = m.changes(delta.Foreign(kind, f.desired, f.live.Object))
	}
	switch {
	case object.Action != "":
		if object.Changes = m.changes(changes); !predicted.verified {
			object.Changes = m.unverified(changes)
		}
		for i, change := range changes {
			why.explain(ctx, f, change, &object.Changes[i])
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
