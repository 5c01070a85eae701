package reconcile

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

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

	// status is what a nested instance's status would become, and earlyStatus
	// what it is before any other controller has acted.
	status, earlyStatus map[string]any
	// effects is what the plan does.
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
	d.invented = live == nil || field.HasUnknown(metadataPath("managedFields").Without(instance.Object))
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
	early := d.rehearse(ctx, w)
	holds := holds{forecast: w, early: early, instance: cmp.Or(d.hold, haltOf(w))}

	why := &causes{draft: d}
	for _, node := range w.Nodes {
		held := holds.onNode(node)
		d.planNode(w, node, held)
		for _, m := range node.Members {
			if f := w.findingOf(node.Node, m); f != nil {
				d.planChild(ctx, w, f, held, why)
			} else if _, twin := errors.AsType[twinError](m.Observed.Err); twin {
				d.add(ObjectPlan{Action: ActionFail, Node: node.Node.ID, Object: refTo(wrap(m.Child.Object)), Message: m.Observed.Err.Error()}, held)
			}
		}
	}

	found := d.members(ctx, d.reach(w), d.fromCache)
	_, orphans := lingeringIn(found.orphans(w))
	held := holds.onPruning()
	for _, orphan := range orphans {
		object := ObjectPlan{Message: whyOrphaned(w, orphan), Cause: why.ofDelete(ctx, orphan), Before: why.contentOf(ctx, w, orphan)}
		d.planDelete(ctx, orphan, object, held)
	}
	d.planUnread(found)
	if d.depth > 0 {
		d.status, d.earlyStatus = d.forecastStatus(w), d.forecastStatus(early)
	}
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
