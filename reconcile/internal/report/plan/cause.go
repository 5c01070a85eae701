package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/diagnose"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/mask"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// causes tells why the children of one instance differ, by assessing it again
// with one input at a time as it was.
type causes struct {
	instance assess.Instance
	// live is the instance in the cluster and baseline the cluster's graph, if
	// that is another. Either may be nil.
	live     *unstructured.Unstructured
	baseline *definition.Compiled
	traces   diagnose.Traces
	// hasDocuments says that the user has given some.
	hasDocuments, withOrigins bool

	// others is the cause of what other plans change and this instance reads, if they do.
	others api.Cause

	// earlier is made on first use.
	earlier []*earlierWalk
	walked  bool
	changes map[*assess.Child]*localChanges
}

func (ip *instancePlanner) causes() *causes {
	p, rgd := ip.planner, ip.instance.Compiled
	baseline := p.baselines[ip.key.Kind]
	return &causes{
		instance: ip.instance, live: ip.live, baseline: baseline, hasDocuments: len(p.subject.brings()) > 0, withOrigins: p.opts.Explain,
		others: ip.causeInOthers(), changes: map[*assess.Child]*localChanges{},
		traces: diagnose.Traces{Instance: ip.live, Compiled: rgd, InForce: rgd.Definition.InCluster() && rgd.Definition.Differs == (baseline != nil)},
	}
}

// finalCause returns the input that was blamed or else another cause, which may be empty, and
// whether that is known to be at work without the documents too.
func (c *causes) finalCause(input, otherwise api.Cause) (cause api.Cause, existing bool) {
	switch {
	case input != "":
		return input, false
	case otherwise == api.CauseDrift:
		return otherwise, false
	}
	return otherwise, c.hasDocuments && (c.traces.InForce || otherwise == api.CauseInstance)
}

// ofDelete tells why a node's object is no longer wanted.
func (c *causes) ofDelete(ctx context.Context, node string, key object.Key, held assess.Hold) (api.Cause, bool) {
	if object.IsDeleting(c.instance.Object) {
		return api.CauseInstance, c.hasDocuments && c.live != nil && object.IsDeleting(c.live)
	}
	input := c.blame(ctx, func(earlier *assess.Walk) bool { return earlier.MayWant(node, key) })
	if input == "" && !held.Holds() && c.lastPassStoppedShort() {
		input = c.anyInput(ctx)
	}
	return c.finalCause(input, "")
}

// lastPassStoppedShort reports whether something held that pass up. An earlier walk need not show
// what, as it does not ask the server. So if that is over now, it is the documents' doing.
func (c *causes) lastPassStoppedShort() bool {
	return object.IsReconciled(c.live) && assess.StoredVerdict(c.live) != api.StateReady
}

// anyInput is empty if none has changed, and unknown if several have.
func (c *causes) anyInput(ctx context.Context) api.Cause {
	if len(c.walkEarlier(ctx)) > 1 {
		return api.CauseUnknown
	}
	return c.blame(ctx, func(*assess.Walk) bool { return true })
}

// ofKroAlone tells why kro would touch an object that we leave alone. Any changed input may be why.
func (c *causes) ofKroAlone(ctx context.Context, node string, key object.Key, wanted bool) (api.Cause, bool) {
	if !wanted {
		return c.ofDelete(ctx, node, key, assess.Hold{})
	}
	return c.finalCause(c.anyInput(ctx), "")
}

// ofNode tells why a node is broken, or cannot be rendered.
func (c *causes) ofNode(ctx context.Context, node graph.NodeResult) (api.Cause, bool) {
	return c.finalCause(c.blame(ctx, func(w *assess.Walk) bool {
		earlier := w.Node(node.Node.ID)
		return earlier == nil || earlier.State != node.State || !slices.Equal(earlier.Path[min(len(earlier.Path), nodeDepth):], node.Path[min(len(node.Path), nodeDepth):])
	}), "")
}

// nodeDepth is the length of a node's path in its definition: spec.resources[i].
const nodeDepth = 3

// ofChild tells why a child is created, adopted or fails. An update has only the causes of its changes.
func (c *causes) ofChild(ctx context.Context, child *assess.Child, entry api.ObjectPlan) (api.Cause, bool) {
	isNew := func(earlier *assess.Walk) bool { return earlier.Child(child.Key) == nil }
	switch {
	case entry.Action == api.ActionUpdate || entry.Unreadable:
		return "", false
	case entry.Action == api.ActionFail:
		input := c.blame(ctx, func(w *assess.Walk) bool {
			if earlier := w.Node(child.Node().ID); child.Action == assess.Yield {
				return isNew(w) || earlier == nil || earlier.State != graph.Failed
			}
			return isNew(w) || !rendersAlike(w.Child(child.Key), child)
		})
		return c.finalCause(input, commonCause(entry.Changes))
	}
	input := c.blame(ctx, isNew)
	if input == "" && child.Action == assess.Create && c.traces.WasDeleted(child) {
		return api.CauseDrift, false
	}
	return c.finalCause(input, "")
}

// rendersAlike takes a value that is unknown in one for the same.
func rendersAlike(a, b *assess.Child) bool {
	one, other := field.Draft{Object: a.Rendered.Object}, field.Draft{Object: b.Rendered.Object}
	for _, path := range slices.Concat(a.Rendered.Unknown, b.Rendered.Unknown) {
		one.Set(path, field.Unknown)
		other.Set(path, field.Unknown)
	}
	return object.Digest(one.Object) == object.Digest(other.Object)
}

// commonCause is empty unless all the changes have one that can be told.
func commonCause(changes []api.Change) api.Cause {
	if len(changes) == 0 || slices.ContainsFunc(changes, func(c api.Change) bool { return c.Cause != changes[0].Cause || c.Cause == api.CauseUnknown }) {
		return ""
	}
	return changes[0].Cause
}

// explain gives a shown change its cause and, if asked for, its origin.
func (c *causes) explain(ctx context.Context, m mask.Mask, child *assess.Child, change delta.Change, shown *api.Change) {
	input, otherwise := c.inputBehind(ctx, child, change), api.CauseUnknown
	if input == "" && c.instance.Existence == assess.SimulatedStore { // the past has no drift
		input = c.blameEarlier(ctx, func(e *earlierWalk) bool { return e == c.earlier[len(c.earlier)-1] })
	}
	// An unverified one may as well be a webhook's doing.
	shown.Unverified = shown.Unverified && input == ""
	if input == "" && !shown.Unverified {
		otherwise = c.traces.CauseOf(child, change)
	}
	shown.Cause, shown.Existing = c.finalCause(input, otherwise)
	if c.withOrigins {
		shown.Origin = child.Explain(change, m)
	}
}

// inputBehind returns the input without whose change the field would be left as
// it is or set otherwise, if there is one.
func (c *causes) inputBehind(ctx context.Context, child *assess.Child, change delta.Change) api.Cause {
	return c.blame(ctx, func(w *assess.Walk) bool {
		earlier := w.Child(child.Key)
		return earlier == nil || !c.changesOf(earlier).has(change, c.changesOf(child).wantedAt(change))
	})
}

func (c *causes) changesOf(child *assess.Child) *localChanges {
	if c.changes[child] == nil {
		c.changes[child] = newLocalChanges(child.Changes)
	}
	return c.changes[child]
}

// ofOutlook tells why something in an outlook is as it is, given a test for an earlier one that differs in that.
func (c *causes) ofOutlook(ctx context.Context, differs func(*assess.Outlook) bool) (api.Cause, bool) {
	return c.finalCause(c.blameEarlier(ctx, func(e *earlierWalk) bool {
		if e.outlook == nil {
			e.outlook = new(outlookOf(ctx, e.instance, assess.ForComparison()))
		}
		return differs(e.outlook)
	}), "")
}
