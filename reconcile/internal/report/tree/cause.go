package tree

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
)

// evidence holds the facts that were seen while building a tree, and that the tree only has as text.
type evidence struct {
	problems map[api.ObjectRef]health.Problem
	// failures holds the cause for each child that reports its own failure.
	failures map[api.ObjectRef]cause
	// reports holds what the reconciler of an instance reports, if that is worse than what its nodes show.
	reports map[nodeKey]assess.Obstacle
	// dependents holds the nodes that only wait for another node.
	dependents map[nodeKey]bool
	// uncertain is set if something is not visible, and the stored status cannot stand in for it.
	uncertain bool
}

// A nodeKey identifies a node of an instance or, without node, the instance.
type nodeKey struct{ kind, instance, node string }

func keyOf(t api.InstanceTree, node string) nodeKey { return nodeKey{t.Kind, t.Instance, node} }

func newEvidence() *evidence {
	return &evidence{
		problems: map[api.ObjectRef]health.Problem{}, failures: map[api.ObjectRef]cause{}, reports: map[nodeKey]assess.Obstacle{}, dependents: map[nodeKey]bool{},
	}
}

// A cause is a one-line reason why an instance is unhealthy.
type cause struct {
	// state is the state of the node at fault. It is set only on the causes of a whole instance.
	state api.State
	text  string
	// groupKey is equal for instances that have the same problem, once their own names are removed from it.
	groupKey string
	// since is zero if the object at fault does not record when the problem began.
	since time.Time
	// specific is set if the cause says more than the ordinary wait of a rollout.
	specific bool
	// isFromBelow is set once the text names the descendant of a child that it is about.
	isFromBelow bool
}

func plainCause(text string) cause { return cause{text: text, groupKey: text} }

func (c cause) under(label, groupKey string) cause {
	c.text, c.groupKey = label+": "+c.text, groupKey+": "+c.groupKey
	return c
}

// mostSpecific returns the first specific cause, or else the first cause. causes must not be empty.
func mostSpecific(causes []cause) cause {
	return causes[max(slices.IndexFunc(causes, func(c cause) bool { return c.specific }), 0)]
}

// causeOf returns the main root cause of an instance's state.
func (s *evidence) causeOf(t api.InstanceTree) cause { return s.causesOf(t)[0] }

// causesOf returns the root causes in an instance, beginning with the main cause of its state.
// Nodes are in dependency order, so an earlier cause is preferred.
func (s *evidence) causesOf(t api.InstanceTree) []cause {
	var candidates, roots []cause
	for _, node := range t.Nodes {
		if !t.Deleted.IsZero() || t.State == api.StateUnserved || node.State == api.StateUnserved {
			break
		}
		for _, c := range s.causesIn(node, s.dependents[keyOf(t, node.ID)]) {
			if c.state == t.State {
				candidates = append(candidates, c)
			}
			// Only a failure counts in a suspended instance, and a part that is not visible is no cause of another state.
			counts := c.state == api.StateDegraded || t.State != api.StateDegraded && c.state != api.StateNotVisible || c.state == api.StateDrifted
			if counts && (c.state == api.StateDegraded || !s.dependents[keyOf(t, node.ID)]) {
				roots = append(roots, c)
			}
		}
	}
	main := plainCause(strings.Join(t.Why, "; "))
	if reported, found := s.reports[keyOf(t, "")]; found {
		main = plainCause(reported.Message)
	} else if len(candidates) > 0 && (!t.Stale || t.State != api.StateWaiting || mostSpecific(candidates).specific || hasObjects(t)) {
		main = mostSpecific(candidates)
	} else if t.Stale {
		roots = nil // nothing has been done for the instance yet
	}
	main.state = t.State
	causes, listed := []cause{main}, map[string]bool{main.groupKey: true}
	for _, c := range roots {
		if !listed[c.groupKey] {
			causes, listed[c.groupKey] = append(causes, c), true
		}
	}
	return causes
}

// causesIn returns a cause for each of a node's objects that is unhealthy, followed by the node's own cause.
func (s *evidence) causesIn(node api.NodeTree, isDependent bool) (causes []cause) {
	add := func(c cause, state api.State, label string) {
		if c.text == "" || state == api.StateReady || state == api.StateExcluded {
			return
		}
		if c.state = state; state == api.StateDeleting {
			c.state = api.StateWaiting
		}
		causes = append(causes, c.under(label, node.ID))
	}
	for _, o := range node.Objects {
		label := node.ID
		if node.Collection {
			label += ": " + o.Object.String()
		}
		// A failure counts even if the object's node only waits for another node.
		if failure, isFailing := s.failures[o.Object]; isFailing && (isDependent || o.State == api.StateDegraded) {
			add(failure, api.StateDegraded, label)
		} else {
			add(s.causeIn(o), o.State, label)
		}
	}
	if len(node.Why) > 0 {
		add(plainCause(node.Why[0]), node.State, node.ID)
	}
	return causes
}

func hasObjects(t api.InstanceTree) bool {
	return slices.ContainsFunc(t.Nodes, func(n api.NodeTree) bool {
		return !n.External && slices.ContainsFunc(n.Objects, func(o api.ObjectTree) bool { return !o.Created.IsZero() })
	})
}

// causeIn returns the deepest specific cause among an object and its descendants.
func (s *evidence) causeIn(o api.ObjectTree) cause {
	if o.Nested != nil && asChild(o.Nested.State) == o.State && o.Deleted.IsZero() {
		return s.causeOf(*o.Nested).under(o.Object.String(), o.Object.Kind)
	}
	problem := s.problems[o.Object]
	own := cause{since: cmp.Or(o.Deleted, problem.Since), specific: problem.Text != "" && !problem.Transient}
	switch {
	case len(o.Why) > 0:
		own.text = o.Why[len(o.Why)-1]
	case len(o.Changes) > 0:
		own.text = phrase.AndMore(strings.TrimSuffix(o.Changes[0].Path+" was changed by "+o.Changes[0].Manager, " by "), len(o.Changes))
	}
	own.groupKey = own.text
	if own.specific {
		own.groupKey = problem.Reason
	} else if o.Warning != nil {
		own.text, own.groupKey, own.specific = own.text+"; "+o.Warning.Reason+": "+o.Warning.Message, o.Warning.Reason, true
	}

	var deeper []cause
	for _, owned := range o.Owned {
		c := s.causeIn(owned)
		if !c.isFromBelow {
			c = c.under(owned.Object.String(), owned.Object.Kind)
		}
		c.isFromBelow = true
		deeper = append(deeper, c)
	}
	if len(deeper) > 0 && mostSpecific(deeper).specific && o.State != api.StateDrifted {
		return mostSpecific(deeper)
	}
	return own
}
