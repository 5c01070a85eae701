package tree

import (
	"context"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/diagnose"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// addWalk adds each node and object with the state that the walk found, and sets the instance's verdict.
func (b *builder) addWalk(ctx context.Context, removal assess.Removal) {
	a, findings := b.assessment, b.checkHealth(ctx)
	for _, node := range a.Walk.Nodes {
		b.tree.Nodes = append(b.tree.Nodes, b.node(ctx, node))
	}
	// Add the members that the walk did not reach: orphans, and the objects of nodes that are waiting.
	unreached := slices.DeleteFunc(slices.Clone(removal.Members), func(m assess.Member) bool { return a.Walk.Child(object.KeyOf(m.Live)) != nil })
	b.addMembers(ctx, unreached, api.StateWaiting)

	status := a.Status(ctx, a.Obstacles)
	verdict := a.Verdict(status, b.unreadyNodes(removal))
	for _, o := range verdict.Reasons {
		if o.Message != "" { // a node's obstacle has no message, as the node shows its own
			b.explain(o.String())
		}
	}
	if a.Phase == assess.Suspended {
		b.tree.State = verdict.WithHealth(findings).State
		if slices.ContainsFunc(b.tree.Nodes, hasDegraded) { // as in a nested instance
			b.tree.State = api.StateDegraded
		}
		b.explain(loan.WhySuspended(b.instance.Object))
		return
	}
	failures := diagnose.StoredFailures(a)
	for _, failure := range failures {
		b.explainFailure(failure, verdict)
		verdict = verdict.With(assess.Obstacle{State: api.StateFailed})
	}
	verdict, reportHolds := b.addReport(verdict, len(failures) > 0)
	if why := diagnose.WhyStale(a, status, removal); why != "" && !reportHolds {
		b.tree.Stale = true
		if len(a.Due()) > 0 {
			verdict = verdict.With(assess.Obstacle{State: api.StateWaiting})
		}
		b.explain(why + "; " + b.describeReconciler())
	}
	b.tree.State = verdict.WithHealth(findings).State
}

func hasDegraded(node api.NodeTree) bool {
	return slices.ContainsFunc(node.Objects, func(o api.ObjectTree) bool { return o.Nested != nil && o.Nested.State == api.StateDegraded })
}

// unreadyNodes returns an obstacle for each node that is not ready, or has a member whose removal is held.
func (b *builder) unreadyNodes(removal assess.Removal) (obstacles assess.Obstacles) {
	for _, node := range b.tree.Nodes {
		if node.State != api.StateReady && node.State != api.StateExcluded {
			obstacles = append(obstacles, assess.Obstacle{Node: node.ID, State: node.State})
		}
	}
	for _, m := range removal.Members {
		if m.Held.Holds() {
			obstacles = append(obstacles, assess.Obstacle{Node: m.Node(), State: api.StateWaiting})
		}
	}
	return obstacles
}

// explainFailure adds a failure of the last pass. A failure without a child is omitted if the verdict is already failed.
func (b *builder) explainFailure(failure diagnose.StoredFailure, soFar assess.Verdict) {
	switch {
	case failure.Child != nil:
		b.markFailed(failure.Child.Ref(), "its last apply failed: "+failure.Message)
	case soFar.State == api.StateFailed:
	case failure.Message == "":
		b.explain("its last reconcile failed; run kubectl rgd diff to see whether the API server refuses a child")
	default:
		b.explain("its last reconcile reported: " + failure.Message)
	}
}

func (b *builder) markFailed(ref api.ObjectRef, why string) {
	for i, node := range b.tree.Nodes {
		if j := slices.IndexFunc(node.Objects, func(o api.ObjectTree) bool { return o.Object == ref }); j >= 0 {
			b.tree.Nodes[i].State, node.Objects[j].State = api.StateFailed, api.StateFailed
			node.Objects[j].Why = append(node.Objects[j].Why, why)
			return
		}
	}
}

func (b *builder) node(ctx context.Context, result graph.NodeResult) api.NodeTree {
	node := api.NodeTree{NodeShape: definition.ShapeOf(result.Node), State: api.StateWaiting}
	if result.BlockedBy != "" {
		b.evidence.dependents[keyOf(b.tree, node.ID)] = true
	}
	switch unread := b.assessment.Walk.Unread(node.ID); {
	case result.State == graph.Ready:
		node.State = api.StateReady
	case result.State == graph.Excluded:
		node.State, node.Why = api.StateExcluded, []string{result.Why}
	case result.State == graph.Broken:
		node.State, node.Why = api.StateFailed, []string{result.Why}
	case assess.IsKindMissing(unread):
		node.Why = []string{b.assessment.Mask.Error(unread)}
	case unread != nil:
		b.evidence.uncertain = b.evidence.uncertain || !fault.LacksRight(unread)
		node.State, node.Why = api.StateNotVisible, []string{b.assessment.Mask.Error(unread)}
	case b.isBehindHidden(result):
		node.State, node.Why = api.StateNotVisible, []string{"it depends on a node that could not be read"}
	case len(result.Outcomes) == 0:
		node.Why = []string{result.Why}
	}
	for _, outcome := range result.Outcomes {
		if entry, shown := b.outcome(ctx, result, outcome); shown {
			node.Objects = append(node.Objects, entry)
			node.State = assess.WorseState(node.State, entry.State)
		} else if node.Why == nil && result.State != graph.Ready {
			node.Why = []string{result.Why}
		}
	}
	if result.State == graph.Failed && slices.ContainsFunc(node.Objects, func(o api.ObjectTree) bool { return o.State == api.StateNotVisible }) {
		node.State = api.StateNotVisible
	}
	return node
}

// isBehindHidden reports whether a node is stuck only because something that it depends on could not be read.
func (b *builder) isBehindHidden(result graph.NodeResult) bool {
	return result.State == graph.Deferred || result.Undecided || result.BlockedBy != "" &&
		slices.ContainsFunc(b.tree.Nodes, func(n api.NodeTree) bool { return n.ID == result.BlockedBy && n.State == api.StateNotVisible })
}

// outcome returns the entry for one object of a node. shown is false for an externalRef that found nothing.
func (b *builder) outcome(ctx context.Context, node graph.NodeResult, outcome graph.Outcome) (entry api.ObjectTree, shown bool) {
	a := b.assessment
	child := a.Walk.ChildOf(outcome)
	switch {
	case child != nil && child.IsHidden():
		return api.ObjectTree{Object: child.Ref(), State: api.StateNotVisible, Why: []string{a.Mask.Error(child.Err)}}, true
	case outcome.Observed.Object != nil:
		entry = b.object(ctx, object.Wrap(outcome.Observed.Object), api.StateReady)
	case outcome.Child.Object != nil:
		entry = api.ObjectTree{Object: object.Ref(object.Wrap(outcome.Child.Object)), State: api.StateWaiting}
	default:
		return entry, false
	}

	action := assess.Keep
	if child != nil {
		action = child.Action
		if action == assess.Update {
			entry.Changes = child.Mask(a.Mask).Unverified(child.KnownChanges())
		}
		if child.IsDrifted() {
			entry.State = api.StateDrifted
		}
	}
	o, blocked := a.Walk.ObstacleAt(node, outcome, a.Mask)
	switch trouble, _ := object.WorstCondition(outcome.Observed.Object); {
	case action == assess.Create:
		entry.Why = []string{"it does not exist"}
		if b.forest.explainsAll() {
			entry.Fields = b.fields(ctx, child.Key)
		}
	case action == assess.Adopt:
		entry.State, entry.Why = api.StateWaiting, []string{"it exists but belongs to no instance, and will be adopted"}
	case action == assess.Unknown && o.Failed():
		b.evidence.uncertain = true
		entry.State, entry.Why = api.StateNotVisible, []string{o.Message}
	case action == assess.Recreate:
	case blocked && (o.Failed() || trouble.Type == "Failed"):
		entry.State, entry.Why = api.StateFailed, []string{o.Message}
	case blocked:
		entry.State, entry.Why = api.StateWaiting, []string{o.Message}
	case trouble.Type == "Failed" && b.findings[entry.Object].State == "": // an external reference, or a child in a test
		entry.Why = []string{a.Mask.Text(trouble.String())}
	}
	if live := outcome.Observed.Object; live != nil && action != assess.Yield {
		b.addDescendants(ctx, &entry, object.Wrap(live), blocked && outcome.Observed.Err == nil || b.looksBelow(entry.Object))
	}
	if entry.State == api.StateDrifted {
		by := entry.Changes[0].Manager
		b.evidence.problems[entry.Object] = health.Problem{Since: object.LastWriteBy(object.Wrap(outcome.Observed.Object), by)}
	}
	if entry.Nested != nil {
		entry.State = assess.WorseState(entry.State, asChild(entry.Nested.State))
	}
	if child != nil {
		b.addHealth(&entry)
	}
	return entry, true
}

// asChild returns the state that a nested instance gives its parent's node.
func asChild(nested api.State) api.State {
	if nested == api.StateUnserved {
		return api.StateWaiting
	}
	return nested
}
