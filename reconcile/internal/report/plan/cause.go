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

// causes finds out why an instance's children differ. It assesses the instance again, undoing one changed input at a time.
type causes struct {
	instance assess.Instance
	// live is the instance in the cluster. baseline is the cluster's RGD if it differs from the planned RGD. Either may be nil.
	live     *unstructured.Unstructured
	baseline *definition.Compiled
	traces   diagnose.Traces
	// hasDocuments is set if the user has given an RGD or an instance to apply.
	hasDocuments, withOrigins bool

	// others is the cause of the changes that other plans make to what this instance reads, or "" if there are none.
	others api.Cause

	// earlier is computed on first use, which sets walked.
	earlier []*earlierWalk
	walked  bool
	// unblocking is the input without whose change the instance has no revision to run, so that it causes every change. It is set with earlier.
	unblocking api.Cause
	changes    map[*assess.Child]*localChanges
}

func (ip *instancePlanner) causes() *causes {
	p, rgd, baseline := ip.planner, ip.instance.Compiled, ip.baseline
	return &causes{
		instance: ip.instance, live: ip.live, baseline: baseline, hasDocuments: len(p.documentCauses()) > 0, withOrigins: p.opts.Explain,
		others: ip.causeInOthers(), changes: map[*assess.Child]*localChanges{},
		traces: diagnose.Traces{Instance: ip.live, Compiled: rgd, InForce: rgd.Definition.InCluster() && rgd.Newest().Definition.Differs == (baseline != nil)},
	}
}

// finalCause returns the Cause and Existing of a change, by which --cause filters a plan. changedInput is the input that this plan
// changes and that explains the change, if any. Otherwise the cause is fromCluster, which was inferred from the live objects and
// may be empty. existing is true only if the change is known to be due without the user's documents too.
func (c *causes) finalCause(changedInput, fromCluster api.Cause) (cause api.Cause, existing bool) {
	if changedInput != "" {
		return changedInput, false
	}
	if !c.hasDocuments {
		return fromCluster, false
	}
	switch fromCluster {
	case api.CauseDrift: // never marked as existing, so that --cause drift always selects it
		return fromCluster, false
	case api.CauseInstance: // an edit that is already in the cluster has not been rolled out
		return fromCluster, true
	default: // the documents are only ruled out if the cluster's RGD was there to compare with
		return fromCluster, c.traces.InForce
	}
}

// ofDelete returns why a node's object is no longer wanted.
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

// lastPassStoppedShort reports whether the last pass left the instance unready. An earlier walk may not show why,
// as it sends no dry run. So if the plan gets further than that pass, the changed inputs are taken to be the cause.
func (c *causes) lastPassStoppedShort() bool {
	return object.IsReconciled(c.live) && assess.StoredVerdict(c.live) != api.StateReady
}

// anyInput returns the one input that has changed. It returns "" if none has, and unknown if several have.
func (c *causes) anyInput(ctx context.Context) api.Cause {
	if len(c.walkEarlier(ctx)) > 1 {
		return api.CauseUnknown
	}
	return c.blame(ctx, func(*assess.Walk) bool { return true })
}

// ofDivergence returns why kro would touch an object that we leave alone. Any changed input may be the cause.
func (c *causes) ofDivergence(ctx context.Context, node string, key object.Key, wanted bool) (api.Cause, bool) {
	if !wanted {
		return c.ofDelete(ctx, node, key, assess.Hold{})
	}
	return c.finalCause(c.anyInput(ctx), "")
}

// ofNode returns why a node is broken or cannot be rendered.
func (c *causes) ofNode(ctx context.Context, node graph.NodeResult) (api.Cause, bool) {
	return c.finalCause(c.blame(ctx, func(w *assess.Walk) bool {
		earlier := w.Node(node.Node.ID)
		return earlier == nil || earlier.State != node.State || !slices.Equal(earlier.Path[min(len(earlier.Path), nodeDepth):], node.Path[min(len(node.Path), nodeDepth):])
	}), "")
}

// nodeDepth is the length of a node's path in its definition: spec.resources[i].
const nodeDepth = 3

// ofChild returns why a child is created, is adopted or fails. An update has no cause of its own: each changed field has one.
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

// rendersAlike reports whether two children render the same object, ignoring fields that are unknown in either.
func rendersAlike(a, b *assess.Child) bool {
	one, other := field.Draft{Object: a.Rendered.Object}, field.Draft{Object: b.Rendered.Object}
	for _, path := range slices.Concat(a.Rendered.Unknown, b.Rendered.Unknown) {
		one.Set(path, field.Unknown)
		other.Set(path, field.Unknown)
	}
	return object.Digest(one.Object) == object.Digest(other.Object)
}

// commonCause returns the cause that all changes share, or "" if they differ or the cause is unknown.
func commonCause(changes []api.Change) api.Cause {
	if len(changes) == 0 || slices.ContainsFunc(changes, func(c api.Change) bool { return c.Cause != changes[0].Cause || c.Cause == api.CauseUnknown }) {
		return ""
	}
	return changes[0].Cause
}

// explain sets the cause of a shown change and, if requested, its origin.
func (c *causes) explain(ctx context.Context, m mask.Mask, child *assess.Child, change delta.Change, shown *api.Change) {
	input, fromCluster := c.inputBehind(ctx, child, change), api.CauseUnknown
	if input == "" && c.instance.Existence == assess.SimulatedStore { // a simulated prior state has no drift
		input = c.blameEarlier(ctx, func(e *earlierWalk) bool { return e == c.earlier[len(c.earlier)-1] })
	}
	// An unverified change that no input explains may just be a webhook rewriting the value, so its cause stays unknown.
	shown.Unverified = shown.Unverified && input == ""
	if input == "" && !shown.Unverified {
		fromCluster = c.traces.CauseOf(child, change)
	}
	shown.Cause, shown.Existing = c.finalCause(input, fromCluster)
	if c.withOrigins {
		shown.Origin = child.Explain(change, m)
	}
}

// inputBehind returns the input without whose change the field would stay as it is or get another value, or "".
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

// ofOutlook returns the cause of some part of the outlook. differs reports whether that part differs in an earlier outlook.
func (c *causes) ofOutlook(ctx context.Context, differs func(*assess.Outlook) bool) (api.Cause, bool) {
	return c.finalCause(c.blameEarlier(ctx, func(e *earlierWalk) bool {
		if e.outlook == nil {
			e.outlook = new(outlookOf(ctx, e.instance, assess.ForComparison()))
		}
		return differs(e.outlook)
	}), "")
}
