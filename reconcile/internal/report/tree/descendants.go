package tree

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/health"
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
		entry.Why = slices.Insert(entry.Why, 0, "its children are not shown: it is an instance of the RGD "+inner+", which could not be read")
		return
	}
	problem := health.ProblemOf(live)
	b.evidence.problems[entry.Object] = problem
	if object.KeyOf(live).Kind == health.PodKind && problem.Text != "" && (unready || entry.Marked) {
		entry.Why = append(entry.Why, b.assessment.DescribeProblem(problem))
	}
	if b.forest.below != nil {
		b.addOwned(ctx, entry, live, unready || entry.Marked && problem.Text != "", 0)
	}
}

func (b *builder) addOwned(ctx context.Context, entry *api.ObjectTree, live *unstructured.Unstructured, unready bool, depth int) {
	var owned []ownedGroup
	next := b.forest.nextInOwnerChain(live)
	if next != nil {
		owned = append(owned, ownedGroup{first: next, problem: health.ProblemOf(next)})
	}
	if unready && depth < ownedDepth {
		for _, o := range slices.Concat(b.forest.below.Owned(ctx, live), b.forest.below.Claims(ctx, live)) {
			if problem := health.ProblemOf(o); problem.Text != "" && (next == nil || o.GetUID() != next.GetUID()) {
				owned = addToGroups(owned, o, problem)
			}
		}
	}
	if unready {
		if entry.Warning = b.forest.below.LatestWarning(ctx, live); entry.Warning != nil {
			entry.Warning.Reason, entry.Warning.Message = b.assessment.Mask.Text(entry.Warning.Reason), b.assessment.Quote(entry.Warning.Message)
		}
	}
	for _, group := range owned[:min(len(owned), ownedShown)] {
		problem := group.problem
		below := b.forest.entry(group.first, api.StateReady)
		if problem.Text != "" {
			below.Why = append(below.Why, b.assessment.DescribeProblem(problem))
			below.State = assess.WorseState(below.State, stateOf(problem))
		}
		below.Alike, b.evidence.problems[below.Object] = group.others, problem
		b.addOwned(ctx, &below, group.first, problem.Text != "", depth+1)
		entry.Owned = append(entry.Owned, below)
	}
}

func stateOf(problem health.Problem) api.State {
	if problem.Failed {
		return api.StateFailed
	}
	return api.StateWaiting
}

// An ownedGroup is an owned object, and a count of the other objects that are unhealthy for the same reason.
type ownedGroup struct {
	first   *unstructured.Unstructured
	problem health.Problem
	others  int
}

// addToGroups adds a Pod to the group with the same reason. Any other kind gets its own group, as it may
// own different objects. The first group stays first, and groups with a transient problem come last.
func addToGroups(groups []ownedGroup, live *unstructured.Unstructured, problem health.Problem) []ownedGroup {
	at := slices.IndexFunc(groups, func(g ownedGroup) bool { return g.problem.Reason == problem.Reason })
	if at >= 0 && object.KeyOf(live).Kind == health.PodKind && groups[at].first.GetKind() == live.GetKind() {
		groups[at].others++
		return groups
	}
	at = len(groups)
	for !problem.Transient && at > 1 && groups[at-1].problem.Transient {
		at--
	}
	return slices.Insert(groups, at, ownedGroup{first: live, problem: problem})
}
