package tree

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

const (
	// ownedShown limits the objects shown under one owner, and ownedDepth the levels of owners under a child.
	ownedShown = 3
	ownedDepth = 4
)

func (f *forestBuilder) entry(live *unstructured.Unstructured, state api.State) api.ObjectTree {
	entry := api.ObjectTree{
		Object: object.Ref(live), State: state, Created: live.GetCreationTimestamp().Time, Deleted: object.DeletionBegan(live), Marked: f.ownerChainIndex(live) >= 0,
	}
	if object.IsDeleting(live) {
		entry.State, entry.Why = api.StateDeleting, []string{object.DescribeDeletion(live)}
	}
	return entry
}

// ownerChainIndex returns how many owners above the requested object live is, or -1 if it is not in the owner chain.
func (f *forestBuilder) ownerChainIndex(live *unstructured.Unstructured) int {
	if f.ownerChain == nil {
		return -1
	}
	return slices.IndexFunc(f.ownerChain.Objects, func(step *unstructured.Unstructured) bool { return object.KeyOf(step) == object.KeyOf(live) })
}

// nextInOwnerChain returns the object that live owns in the owner chain, or nil.
func (f *forestBuilder) nextInOwnerChain(live *unstructured.Unstructured) *unstructured.Unstructured {
	if step := f.ownerChainIndex(live); step > 0 {
		return f.ownerChain.Objects[step-1]
	}
	return nil
}

// explainsAll reports whether to list the fields of every child: fields were requested, and the selection names no child.
func (f *forestBuilder) explainsAll() bool {
	return f.explain && (f.selectedPath == nil || len(f.selectedPath.Objects) == 1)
}

func (f *forestBuilder) isLastChildInOwnerChain(child *unstructured.Unstructured) bool {
	next := f.nextInOwnerChain(child)
	return f.ownerChainIndex(child) >= 0 && (f.fleet.Graphs[object.KeyOf(child).Kind] == nil || !applyset.IsPartOf(next, object.KeyOf(child).ApplySet()))
}

// addDescendants adds to a child's entry the objects below it that are in the owner chain or, if it is unready, unhealthy.
func (b *builder) addDescendants(ctx context.Context, entry *api.ObjectTree, live *unstructured.Unstructured, unready bool) {
	if entry.Nested != nil {
		return
	}
	if inner := applyset.GraphOf(live); inner != "" && applyset.IsPartOf(live, b.instance.ID()) {
		entry.Why = slices.Insert(entry.Why, 0, "not looked into: it is an instance of the graph "+inner+", which is not at hand")
		return
	}
	unhealthy := object.UnhealthyOf(live)
	b.evidence.unhealthy[entry.Object] = unhealthy
	if object.KeyOf(live).Kind == object.PodKind && unhealthy.Text != "" && (unready || entry.Marked) {
		entry.Why = append(entry.Why, b.withMessage(unhealthy.Text, unhealthy.Message))
	}
	if b.forest.below != nil {
		b.addOwned(ctx, entry, live, unready || entry.Marked && unhealthy.Text != "", 0)
	}
}

func (b *builder) addOwned(ctx context.Context, entry *api.ObjectTree, live *unstructured.Unstructured, unready bool, depth int) {
	var owned []ownedGroup
	next := b.forest.nextInOwnerChain(live)
	if next != nil {
		owned = append(owned, ownedGroup{first: next, unhealthy: object.UnhealthyOf(next)})
	}
	if unready && depth < ownedDepth {
		for _, o := range b.forest.below.Owned(ctx, live) {
			if unhealthy := object.UnhealthyOf(o); unhealthy.Text != "" && (next == nil || o.GetUID() != next.GetUID()) {
				owned = addToGroups(owned, o, unhealthy)
			}
		}
	}
	if unready {
		if entry.Warning = b.forest.below.LatestWarning(ctx, live); entry.Warning != nil {
			entry.Warning.Reason, entry.Warning.Message = b.assessment.Mask.Text(entry.Warning.Reason), b.assessment.Quote(entry.Warning.Message)
		}
	}
	for _, group := range owned[:min(len(owned), ownedShown)] {
		unhealthy := group.unhealthy
		below := b.forest.entry(group.first, api.StateReady)
		if unhealthy.Text != "" {
			below.Why = append(below.Why, b.withMessage(unhealthy.Text, unhealthy.Message))
			below.State = assess.WorseState(below.State, stateOf(unhealthy))
		}
		below.Alike, b.evidence.unhealthy[below.Object] = group.others, unhealthy
		b.addOwned(ctx, &below, group.first, unhealthy.Text != "", depth+1)
		entry.Owned = append(entry.Owned, below)
	}
}

// withMessage returns a masked summary, followed by another controller's message if there is one.
func (b *builder) withMessage(summary, message string) string {
	return strings.TrimSuffix(b.assessment.Mask.Text(summary)+": "+b.assessment.Quote(message), ": ")
}

func stateOf(unhealthy object.Unhealthy) api.State {
	if unhealthy.Failed {
		return api.StateFailed
	}
	return api.StateWaiting
}

// An ownedGroup is an owned object, and a count of the other objects that are unhealthy for the same reason.
type ownedGroup struct {
	first     *unstructured.Unstructured
	unhealthy object.Unhealthy
	others    int
}

// addToGroups adds a Pod to the group with the same reason. Any other kind gets its own group, as it may
// own different objects. The first group stays first, and groups with a transient problem come last.
func addToGroups(groups []ownedGroup, live *unstructured.Unstructured, unhealthy object.Unhealthy) []ownedGroup {
	at := slices.IndexFunc(groups, func(g ownedGroup) bool { return g.unhealthy.Reason == unhealthy.Reason })
	if at >= 0 && object.KeyOf(live).Kind == object.PodKind && groups[at].first.GetKind() == live.GetKind() {
		groups[at].others++
		return groups
	}
	at = len(groups)
	for !unhealthy.Transient && at > 1 && groups[at-1].unhealthy.Transient {
		at--
	}
	return slices.Insert(groups, at, ownedGroup{first: live, unhealthy: unhealthy})
}
