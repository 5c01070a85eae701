package assess

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/loan"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Walk is the result of rendering the graph for an instance and comparing each child with its live object.
type Walk struct {
	// Nodes and Children are in dependency order. Children has each object once.
	Nodes    []graph.NodeResult
	Children []*Child
	// Inventory covers the children that were reached and could be read. Under some versions of kro, it
	// also has the kinds of the nodes that have not been reached yet.
	Inventory applyset.Inventory

	kroVersion *dialect.Dialect
	result     *graph.Result
	byKey      map[object.Key]*Child
	// duplicates holds the children whose object an earlier node declares too.
	duplicates map[childID]*Child
	// unread maps a node ID to the error from reading its externalRef.
	unread map[string]error
}

// A childID distinguishes the children of different nodes that declare the same object.
type childID struct {
	node *graph.Node
	key  object.Key
}

// Walk renders the graph in any phase, and compares each child with its live object before it calls
// the view's observer. To learn which actions are due, call [Instance.Assess] instead.
func (in Instance) Walk(ctx context.Context, view View) *Walk {
	managed := in.asManaged()
	f := &walkContext{instance: in, id: in.ID(), absence: view.absence}
	f.labels = applyset.ChildLabels(managed, in.Compiled.KroVersion, applyset.Label(managed, applyset.LabelVersion))
	f.labelsDigest = sync.OnceValue(func() uint64 { return object.Digest(f.labels) })
	w := &Walk{kroVersion: in.Compiled.KroVersion, byKey: map[object.Key]*Child{}, duplicates: map[childID]*Child{}, unread: map[string]error{}}
	var mu sync.Mutex

	options := graph.WalkOptions{KroVersion: in.Compiled.KroVersion, Forecast: in.Existence != InCluster, Speculate: view.speculate, Parallel: view.parallel, ShowSecrets: in.BaseMask.ShowsSecrets(), Judged: view.judged}
	options.Reference = func(ctx context.Context, ref graph.Reference) ([]map[string]any, error) {
		found, err := view.reference(ctx, in, ref)
		if err != nil {
			mu.Lock()
			w.unread[ref.Node.ID] = err
			mu.Unlock()
		}
		return found, err
	}
	options.Child = func(ctx context.Context, rendered graph.Child) graph.Observed {
		c := &Child{Rendered: rendered, Key: object.KeyOf(object.Wrap(rendered.Object)), shared: f}
		mu.Lock()
		isFirst := w.add(c)
		mu.Unlock()
		if isFirst {
			c.read(ctx)
		}
		return c.keepsLive(view.observe(ctx, c))
	}
	w.result = in.Compiled.Graph.Walk(ctx, in.asVariable(loan.Without(managed), view), options)

	stored, _ := applyset.ReadInventory(in.Object)
	w.Nodes, w.Inventory = w.result.Nodes, stored.Empty()
	for _, node := range w.Nodes {
		for _, outcome := range node.Outcomes {
			c := w.Child(object.KeyOf(object.Wrap(outcome.Child.Object)))
			if c == nil || c.Node() != node.Node {
				continue
			}
			w.Children = append(w.Children, c)
			if c.Action != Unknown {
				w.Inventory = w.Inventory.With(c.Key.Kind, c.Key.Namespace)
			}
		}
	}
	if w.kroVersion.ExactInventory && w.stoppedEarly() {
		for _, node := range w.Nodes {
			if kind := node.Node.Kind.GVK; !node.Node.External && !node.Rendered && !node.SwitchedOff && !in.Compiled.Lacks(kind) {
				w.Inventory = w.Inventory.With(kind.GroupKind(), "")
			}
		}
	}
	return w
}

// asVariable prunes and defaults a state of the instance for a walk. That copies it, so it first drops the largest
// parts if the walk has no use for them. No expression reads the status, but a walk hides the secrets in it.
func (in Instance) asVariable(content map[string]any, view View) map[string]any {
	if g := in.Compiled.Graph; !view.evaluates && !g.ReadsOwnMetadata() {
		content = object.MetadataPath("managedFields").Without(content)
		if !slices.ContainsFunc(g.Kind().Sensitive, object.StatusPath.Overlaps) {
			content = object.StatusPath.Without(content)
		}
	}
	return in.Compiled.Normalize(content)
}

// add records a child, and reports whether it is the first to declare its object.
func (w *Walk) add(c *Child) bool {
	first := w.byKey[c.Key]
	if first == nil {
		w.byKey[c.Key] = c
		return true
	}
	c.Action, c.Err = Yield, duplicateError{first.Node().ID}
	w.duplicates[childID{c.Node(), c.Key}] = c
	return false
}

// Node returns the node with that id, or nil.
func (w *Walk) Node(id string) *graph.NodeResult { return w.result.Node(id) }

// Child returns the child that declares an object, or nil.
func (w *Walk) Child(key object.Key) *Child { return w.byKey[key] }

// ChildOf returns the child for one of a node's outcomes, or nil if the node is an externalRef.
func (w *Walk) ChildOf(outcome graph.Outcome) *Child {
	key := object.KeyOf(object.Wrap(outcome.Child.Object))
	return cmp.Or(w.duplicates[childID{outcome.Child.Node, key}], w.byKey[key])
}

// Unread returns why a node's reference could not be read, or nil.
func (w *Walk) Unread(id string) error { return w.unread[id] }

// HasUnread reports whether a reference or a child could not be read.
func (w *Walk) HasUnread() bool {
	return len(w.unread) > 0 || slices.ContainsFunc(w.Children, func(c *Child) bool { return c.Action == Unknown })
}

// Redact removes from a text the secrets that the walk has seen.
func (w *Walk) Redact(text string) string { return w.result.Redact(text) }

// NeedsApply reports whether any child needs an apply.
func (w *Walk) NeedsApply() bool {
	return slices.ContainsFunc(w.Children, func(c *Child) bool { return c.Action.NeedsApply() })
}

// FailedWith reports whether a read or an [Observer] returned an error that matches target.
func (w *Walk) FailedWith(target error) bool {
	return slices.ContainsFunc(w.Nodes, func(node graph.NodeResult) bool { return failedWith(node, target) })
}

func failedWith(node graph.NodeResult, target error) bool {
	return slices.ContainsFunc(node.Outcomes, func(outcome graph.Outcome) bool { return errors.Is(outcome.Observed.Err, target) })
}

// IsTerminating reports whether one of a node's children is being deleted.
func IsTerminating(node graph.NodeResult) bool { return failedWith(node, errTerminating) }

// IsDecided reports whether the walk knows all of a node's objects, because the node was rendered or excluded.
func IsDecided(node graph.NodeResult) bool { return node.Rendered || node.State == graph.Excluded }

// stoppedEarly reports whether a node was not reached or has failed.
func (w *Walk) stoppedEarly() bool {
	return slices.ContainsFunc(w.Nodes, func(node graph.NodeResult) bool { return !IsDecided(node) || node.State == graph.Failed })
}

// rootOf returns the ID of the node that this node is waiting for, or its own ID if there is none.
func rootOf(node graph.NodeResult) string { return cmp.Or(node.HeldBy, node.BlockedBy, node.Node.ID) }

// Incomplete returns the first node that makes it unsafe to prune after this walk, or nil. A terminating child and its
// dependents do not count, because an orphan may be what blocks its deletion. Under some versions of kro, only failures count.
func (w *Walk) Incomplete() *graph.NodeResult {
	for i, node := range w.Nodes {
		held := node.HeldBy != "" && node.State != graph.Excluded
		stops := held || node.State == graph.Failed || !IsDecided(node)
		if w.kroVersion.PrunesWhileWaiting {
			stops = node.HeldBy == "" && (node.State == graph.Failed || node.State == graph.Broken)
		}
		if stops && !w.onlyTerminates(rootOf(node)) {
			return &w.Nodes[i]
		}
	}
	return nil
}

// onlyTerminates reports whether a node has failed only because a child is terminating.
func (w *Walk) onlyTerminates(id string) bool {
	node := w.Node(id)
	return failedWith(*node, errTerminating) && !slices.ContainsFunc(node.Outcomes, func(outcome graph.Outcome) bool {
		return outcome.Observed.Err != nil && !errors.Is(outcome.Observed.Err, errTerminating)
	})
}

// Referenced maps each object that an externalRef found to its node. A reference by name wins over a selector.
func (w *Walk) Referenced() map[object.Key]*graph.Node {
	found := map[object.Key]*graph.Node{}
	for _, node := range w.Nodes {
		for _, outcome := range node.Outcomes {
			key := object.KeyOf(object.Wrap(outcome.Observed.Object))
			if known := found[key]; node.Node.External && outcome.Observed.Object != nil && (known == nil || known.Collection) {
				found[key] = node.Node
			}
		}
	}
	return found
}

// MayReadOwnStatus reports whether writing the instance's status can change what the walk has read. That is so if
// the graph reads the instance's metadata, or refers to any instance, which may be this instance or depend on it.
func (w *Walk) MayReadOwnStatus(g *graph.Graph) bool {
	return g.ReadsOwnMetadata() || slices.ContainsFunc(w.Nodes, func(node graph.NodeResult) bool {
		return node.Node.External && slices.ContainsFunc(node.Outcomes, func(o graph.Outcome) bool { return object.HasFinalizer(object.Wrap(o.Observed.Object)) })
	})
}
