package reconcile

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
)

// fromWalk gives each node and object the state that a walk of the live objects finds.
func (g *grower) fromWalk(ctx context.Context, w walked, found members) {
	for _, node := range w.Nodes {
		g.tree.Nodes = append(g.tree.Nodes, g.node(ctx, w, node))
	}
	// What exists and was not reached: orphans, and the objects of nodes that wait.
	unreached := slices.DeleteFunc(found.owned(), func(m member) bool { return w.findings[keyOf(m.Unstructured)] != nil })
	g.fromInventory(ctx, unreached, StateWaiting)
	for _, orphan := range found.orphans(w) {
		_, object := g.entryOf(refTo(orphan.Unstructured))
		object.Why = append(object.Why, "to be pruned: "+whyOrphaned(w, orphan))
	}

	for _, node := range g.tree.Nodes {
		g.tree.State = worse(g.tree.State, node.State)
	}
	g.tree.State = worse(g.tree.State, StateReady)
	if g.tree.State == StateDeleting {
		g.tree.State = StateWaiting
	}
	out := outcome{obstacles: w.obstacles(w.Redact)}
	before := len(out.obstacles)
	g.project(w, &out)
	for _, o := range out.obstacles[before:] {
		g.tree.State, g.tree.Why = StateFailed, append(g.tree.Why, o.String())
	}

	switch {
	case applyset.Suspended(g.instance):
		g.tree.State, g.tree.Why = StateSuspended, append(g.tree.Why, "suspended by the annotation kro.run/reconcile")
	case g.instance.Object["status"] == nil && !hasFinalizer(g.instance):
		g.tree.Why = append(g.tree.Why, "no reconciler has picked it up")
	case storedState(g.instance) == stateError && isReconciled(g.instance):
		g.addRefusal(w)
	}
}

// otherObstacles ends a condition's message. The tree shows each in its own place.
var otherObstacles = regexp.MustCompile(` \(and \d+ more\)$`)

// addRefusal tells what the last pass failed at, if an apply is still due. Only
// the reconciler has seen the server's refusal.
func (g *grower) addRefusal(w walked) {
	due := slices.DeleteFunc(slices.Clone(w.ordered), func(f *finding) bool { return !f.needsApply() || f.verdict == differs && len(f.changes) == 0 })
	if len(due) == 0 {
		return
	}
	trouble, _ := ownTrouble(g.instance.Object)
	for _, f := range due {
		if refusal, found := strings.CutPrefix(trouble.Message, failedPrefix+f.ref().String()+": "); found {
			node, object := g.entryOf(f.ref())
			g.tree.State, node.State, object.State = StateFailed, StateFailed, StateFailed
			object.Why = append(object.Why, "its last apply failed: "+w.Redact(otherObstacles.ReplaceAllString(refusal, "")))
			return
		}
	}
	if g.tree.State != StateFailed {
		why := "its last pass failed, and diff will tell if the server refuses a child"
		if trouble.Message != "" {
			why = "its last pass reported: " + w.Redact(trouble.Message)
		}
		g.tree.State, g.tree.Why = StateFailed, append(g.tree.Why, why)
	}
}

// entryOf returns an object that is in the tree, and its node.
func (g *grower) entryOf(ref ObjectRef) (*NodeTree, *ObjectTree) {
	for i, node := range g.tree.Nodes {
		if j := slices.IndexFunc(node.Objects, func(o ObjectTree) bool { return o.Object == ref }); j >= 0 {
			return &g.tree.Nodes[i], &node.Objects[j]
		}
	}
	return &NodeTree{}, &ObjectTree{}
}

func (g *grower) node(ctx context.Context, w walked, result graph.NodeResult) NodeTree {
	node := NodeTree{NodeShape: shapeOf(result.Node)}
	switch result.State {
	case graph.Ready:
		node.State = StateReady
	case graph.Excluded:
		node.State, node.Why = StateExcluded, []string{result.Why}
	case graph.Broken:
		node.State, node.Why = StateFailed, []string{result.Why}
	default:
		node.State = StateWaiting
		if err := w.unread[node.ID]; err != nil {
			node.State, node.Why = StateNotVisible, []string{fault.Describe(err)}
		} else if len(result.Members) == 0 {
			node.Why = []string{result.Why}
		}
	}
	for _, m := range result.Members {
		if object, shown := g.member(ctx, w, result, m); shown {
			node.Objects = append(node.Objects, object)
			node.State = worse(node.State, object.State)
		} else if node.Why == nil && result.State != graph.Ready {
			node.Why = []string{result.Why}
		}
	}
	if result.State == graph.Failed && slices.ContainsFunc(node.Objects, func(o ObjectTree) bool { return o.State == StateNotVisible }) {
		node.State = StateNotVisible
	}
	return node
}

func (g *grower) member(ctx context.Context, w walked, node graph.NodeResult, m graph.Member) (object ObjectTree, shown bool) {
	f := w.findingOf(node.Node, m)
	switch {
	case m.Observed.Object != nil:
		object = g.object(ctx, wrap(m.Observed.Object), StateReady)
	case m.Child.Object != nil:
		object = ObjectTree{Object: refTo(wrap(m.Child.Object)), State: StateWaiting}
	default:
		return object, false
	}

	if f != nil && f.verdict == differs && len(f.changes) > 0 {
		object.Changes = g.childMask(w.Redact, f).unverified(f.changes)
		if slices.ContainsFunc(f.changes, func(c delta.Change) bool { return !isOwnWrite(c) }) {
			object.State = StateDrifted
		}
	}
	o, blocked := w.obstacleOf(node, m, w.Redact)
	switch trouble, _ := ownTrouble(m.Observed.Object); {
	case f != nil && f.verdict == absent:
		object.Why = []string{"it does not exist"}
	case f != nil && f.verdict == unmanaged:
		object.State, object.Why = StateWaiting, []string{"it exists but belongs to no instance: to be adopted"}
	case f != nil && f.verdict == unreadable:
		object.State, object.Why = StateNotVisible, []string{o.message}
	case errors.Is(m.Observed.Err, errTerminating):
	case blocked && (o.failed() || trouble.Type == "Failed"):
		object.State, object.Why = StateFailed, []string{o.message}
	case blocked:
		object.State, object.Why = StateWaiting, []string{o.message}
	case trouble.Type == "Failed": // ready by its readyWhen, and still worth knowing
		object.Why = []string{w.Redact(trouble.String())}
	}
	if object.Nested != nil {
		object.State = worse(object.State, object.Nested.State)
	}
	return object, true
}

// gravity orders the states that a parent takes from its parts.
var gravity = []State{"", StateExcluded, StateReady, StateDrifted, StateWaiting, StateNotVisible, StateDeleting, StateFailed}

func worse(a, b State) State {
	return gravity[max(slices.Index(gravity, a), slices.Index(gravity, b))]
}
