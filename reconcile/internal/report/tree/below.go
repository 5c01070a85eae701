package tree

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

const (
	// ownedShown bounds the objects under one owner, and ownedDepth the owners under a child.
	ownedShown = 3
	ownedDepth = 4
)

// entry describes any live object.
func (l *look) entry(live *unstructured.Unstructured, state api.State) api.ObjectTree {
	entry := api.ObjectTree{
		Object: object.Ref(live), State: state, Created: live.GetCreationTimestamp().Time, Deleted: object.DeletionBegan(live), Marked: l.stepOf(live) >= 0,
	}
	if object.IsDeleting(live) {
		entry.State, entry.Why = api.StateDeleting, []string{object.DescribeDeletion(live)}
	}
	return entry
}

// stepOf returns how far above the object that was asked for another one is, or -1.
func (l *look) stepOf(live *unstructured.Unstructured) int {
	if l.lineage == nil {
		return -1
	}
	return slices.IndexFunc(l.lineage.Objects, func(step *unstructured.Unstructured) bool { return object.KeyOf(step) == object.KeyOf(live) })
}

// nextOnWay returns what follows an object on the way down, or nil.
func (l *look) nextOnWay(live *unstructured.Unstructured) *unstructured.Unstructured {
	if step := l.stepOf(live); step > 0 {
		return l.lineage.Objects[step-1]
	}
	return nil
}

// explainsAll reports whether fields are asked for, and no way leads to one child.
func (l *look) explainsAll() bool {
	return l.explain && (l.way == nil || len(l.way.Objects) == 1)
}

func (l *look) isLastChildOnWay(child *unstructured.Unstructured) bool {
	next := l.nextOnWay(child)
	return l.stepOf(child) >= 0 && (l.fleet.Graphs[object.KeyOf(child).Kind] == nil || !applyset.IsPartOf(next, object.KeyOf(child).ApplySet()))
}

// lookBelow adds to a child what is failing under it, if it is unready, and the way down.
func (b *builder) lookBelow(ctx context.Context, entry *api.ObjectTree, live *unstructured.Unstructured, unready bool) {
	if entry.Nested != nil {
		return
	}
	if inner := applyset.GraphOf(live); inner != "" && applyset.IsPartOf(live, b.instance.ID()) {
		entry.Why = slices.Insert(entry.Why, 0, "not looked into: it is an instance of the graph "+inner+", which is not at hand")
		return
	}
	ailment := object.AilmentOf(live)
	b.signs.ailments[entry.Object] = ailment
	if object.KeyOf(live).Kind == object.PodKind && ailment.Text != "" && (unready || entry.Marked) {
		entry.Why = append(entry.Why, b.quoting(ailment.Text, ailment.Message))
	}
	if b.look.below != nil {
		b.addOwned(ctx, entry, live, unready || entry.Marked && ailment.Text != "", 0)
	}
}

func (b *builder) addOwned(ctx context.Context, entry *api.ObjectTree, live *unstructured.Unstructured, unready bool, depth int) {
	var owned []alike
	next := b.look.nextOnWay(live)
	if next != nil {
		owned = append(owned, alike{first: next, ailment: object.AilmentOf(next)})
	}
	if unready && depth < ownedDepth {
		for _, o := range b.look.below.Owned(ctx, live) {
			if ailment := object.AilmentOf(o); ailment.Text != "" && (next == nil || o.GetUID() != next.GetUID()) {
				owned = addAlike(owned, o, ailment)
			}
		}
	}
	if unready {
		if entry.Warning = b.look.below.LatestWarning(ctx, live); entry.Warning != nil {
			entry.Warning.Reason, entry.Warning.Message = b.assessment.Mask.Text(entry.Warning.Reason), b.assessment.Quote(entry.Warning.Message)
		}
	}
	for _, group := range owned[:min(len(owned), ownedShown)] {
		ailment := group.ailment
		below := b.look.entry(group.first, api.StateReady)
		if ailment.Text != "" {
			below.Why = append(below.Why, b.quoting(ailment.Text, ailment.Message))
			below.State = worse(below.State, stateOf(ailment))
		}
		below.Alike, b.signs.ailments[below.Object] = group.others, ailment
		b.addOwned(ctx, &below, group.first, ailment.Text != "", depth+1)
		entry.Owned = append(entry.Owned, below)
	}
}

// quoting puts another's message, if there is one, after a few words.
func (b *builder) quoting(words, message string) string {
	return strings.TrimSuffix(b.assessment.Mask.Text(words)+": "+b.assessment.Quote(message), ": ")
}

func stateOf(ailment object.Ailment) api.State {
	if ailment.Failed {
		return api.StateFailed
	}
	return api.StateWaiting
}

// alike is an owned object, and a count of the others that are unwell in the same way.
type alike struct {
	first   *unstructured.Unstructured
	ailment object.Ailment
	others  int
}

// addAlike counts a Pod with its like. Other kinds differ in what they own, and so stand
// alone. The first group stays first, and what will pass comes last.
func addAlike(groups []alike, live *unstructured.Unstructured, ailment object.Ailment) []alike {
	at := slices.IndexFunc(groups, func(g alike) bool { return g.ailment.Reason == ailment.Reason })
	if at >= 0 && object.KeyOf(live).Kind == object.PodKind && groups[at].first.GetKind() == live.GetKind() {
		groups[at].others++
		return groups
	}
	at = len(groups)
	for !ailment.Passing && at > 1 && groups[at-1].ailment.Passing {
		at--
	}
	return slices.Insert(groups, at, alike{first: live, ailment: ailment})
}
