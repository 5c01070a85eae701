package reconcile

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// A member is an object that belongs to the instance, and so may be deleted.
type member struct {
	*unstructured.Unstructured
	kind *kinds.Kind
	node string
	// rank is its node's place in dependency order. A node that the graph
	// lacks comes last, and so is deleted first.
	rank int
}

// members is what the inventory leads to.
type members struct {
	// list has dependents before their dependencies.
	list []member
	// unserved holds the kinds that the server definitely does not have.
	unserved []schema.GroupKind
	// unread holds what could not be read, so that list may be incomplete.
	unread []unreadKind
}

type unreadKind struct {
	ref ObjectRef
	err error
}

func (m members) obstacles(redact func(string) string) []obstacle {
	obstacles := make([]obstacle, len(m.unread))
	for i, unread := range m.unread {
		obstacles[i] = failure(unread.err, redact)
		obstacles[i].object = unread.ref
	}
	return obstacles
}

// A lister returns an instance's labelled objects of one kind in one namespace.
type lister func(ctx context.Context, kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error)

func (s *subject) fromCache(ctx context.Context, kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
	children, err := s.reader.children(ctx, s.sources, kind, namespace)
	if err != nil {
		return nil, err
	}
	return children.List(), nil
}

func (s *subject) fromServer(ctx context.Context, kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
	return s.client.List(ctx, kube.Ref{Resource: kind.Resource(), Namespace: namespace}, applyset.LabelPartOf+"="+s.reader.id)
}

// inventory returns the stored inventory. If someone has stripped that, the
// graph's kinds are the best guess of where the children are.
func (s *subject) inventory() applyset.Inventory {
	inventory, found := applyset.ReadInventory(s.instance)
	if !found && isDeleting(s.instance) && s.blueprint.graph != nil {
		for _, node := range s.blueprint.graph.Nodes() {
			if !node.External {
				inventory = inventory.With(node.Kind.GVK.GroupKind(), "")
			}
		}
	}
	return inventory
}

// reach returns where the children can be after a walk. That is more than the
// inventory says if, for one, kubectl replace has wiped it.
func (s *subject) reach(w walked) applyset.Inventory {
	stored := s.inventory()
	return stored.Union(w.inventory(stored))
}

// prefetchMembers subscribes to an inventory's kinds, so that they sync together.
func (s *subject) prefetchMembers(ctx context.Context, inventory applyset.Inventory) {
	s.members(ctx, inventory, func(ctx context.Context, kind *kinds.Kind, namespace string) ([]*unstructured.Unstructured, error) {
		_, err := s.reader.children(ctx, s.sources, kind, namespace)
		return nil, err
	})
}

func (s *subject) members(ctx context.Context, inventory applyset.Inventory, list lister) members {
	var found members
	for _, gk := range inventory.Kinds() {
		kind, err := s.locate(ctx, gk)
		if err != nil {
			found.unread = append(found.unread, unreadKind{ObjectRef{Kind: gk.Kind}, err})
		} else if kind == nil {
			found.unserved = append(found.unserved, gk)
		} else if err := s.addMembers(ctx, &found, kind, inventory, list); err != nil {
			found.unread = append(found.unread, unreadKind{refToKind(kind), err})
		}
	}

	ranks := map[string]int{}
	if s.blueprint.graph != nil && len(found.list) > 0 {
		for i, node := range s.blueprint.graph.Nodes() {
			ranks[node.ID] = i - len(s.blueprint.graph.Nodes())
		}
	}
	for i := range found.list {
		found.list[i].rank = ranks[found.list[i].node]
	}
	slices.SortStableFunc(found.list, func(a, b member) int { return cmp.Compare(b.rank, a.rank) })
	return found
}

func (s *subject) addMembers(ctx context.Context, found *members, kind *kinds.Kind, inventory applyset.Inventory, list lister) (firstErr error) {
	namespaces := []string{""}
	if kind.Namespaced {
		namespaces = inventory.Namespaces()
	}
	for _, namespace := range namespaces {
		objects, err := list(ctx, kind, namespace)
		if apierrors.IsNotFound(err) {
			// What the catalog remembers may be out of date. Only a fresh answer counts.
			s.catalog.forget(kind.GVK.Group)
			if now, failure := s.catalog.locate(ctx, kind.GVK.GroupKind()); now == nil && failure == nil {
				found.unserved = append(found.unserved, kind.GVK.GroupKind())
				return nil
			}
		}
		firstErr = cmp.Or(firstErr, err)
		for _, object := range objects {
			found.list = append(found.list, member{Unstructured: object, kind: kind, node: applyset.Label(object, applyset.LabelNode)})
		}
	}
	return firstErr
}

// locate prefers the version that the graph uses, whose informer is running anyway.
func (s *subject) locate(ctx context.Context, gk schema.GroupKind) (*kinds.Kind, error) {
	for i, kind := range s.blueprint.used {
		if kind != nil && kind.GVK.GroupKind() == gk && !s.blueprint.lacks(s.blueprint.Uses[i]) {
			return kind, nil
		}
	}
	return s.catalog.locate(ctx, gk)
}

// isCopy recognises an object onto which another controller copied our labels.
func (m member) isCopy() bool {
	managed, ours := delta.AppliedBy(applyset.ChildManager, m.Object)
	return managed && !ours
}

// owned returns the members that are not copies.
func (m members) owned() []member {
	return slices.DeleteFunc(slices.Clone(m.list), member.isCopy)
}

// orphans returns the members that a walk does not want. The members of a node
// that could not be rendered are not among them.
func (m members) orphans(w walked) []member {
	// One object can be served under two kinds.
	wanted := make(map[types.UID]bool, len(w.ordered))
	for _, f := range w.ordered {
		if f.live != nil {
			wanted[f.live.GetUID()] = true
		}
	}
	var orphans []member
	for _, candidate := range m.list {
		node := w.Node(candidate.node)
		undecided := node != nil && !node.Rendered && node.State != graph.Excluded
		if !undecided && !wanted[candidate.GetUID()] && w.findings[keyOf(candidate.Unstructured)] == nil && !candidate.isCopy() {
			orphans = append(orphans, candidate)
		}
	}
	return orphans
}

// whyOrphaned says why the graph no longer wants a member.
func whyOrphaned(w walked, orphan member) string {
	switch node := w.Node(orphan.node); {
	case node == nil:
		return "the graph no longer has the node " + orphan.node
	case node.State == graph.Excluded && node.Why != "":
		return "excluded: " + node.Why
	case node.State == graph.Excluded:
		return "the node " + orphan.node + " is excluded"
	}
	return "the node " + orphan.node + " no longer declares it"
}

// waves splits members into groups of one rank, in order.
func waves(list []member) [][]member {
	var groups [][]member
	for len(list) > 0 {
		n := slices.IndexFunc(list, func(m member) bool { return m.rank != list[0].rank })
		if n < 0 {
			n = len(list)
		}
		groups, list = append(groups, list[:n]), list[n:]
	}
	return groups
}
