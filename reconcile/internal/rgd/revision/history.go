package revision

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// History describes the revisions of a stored definition. They must be sorted oldest first.
func History(d *definition.Definition, revisions []definition.Revision) *api.RevisionList {
	list := &api.RevisionList{Graph: d.Header.Name, Revisions: []api.Revision{}}
	var last *definition.Definition
	for i, revision := range revisions {
		then := d.At(revision)
		if then == nil {
			continue
		}
		entry := api.Revision{Number: revision.Number, Created: revision.Created, InForce: i == len(revisions)-1}
		switch size := phrase.Count(len(NodesOf(then)), "node"); {
		case last != nil:
			entry.Change = EditSince(then, last)
		case revision.Number == 1:
			entry.Change = "first revision, with " + size
		default:
			entry.Change = "oldest remaining revision, with " + size
		}
		list.Revisions, list.Unaccepted, last = append(list.Revisions, entry), entry.InForce && !then.SameSpec(d), then
	}
	return list
}

// Count returns how many instances of a definition run each revision, newest first, as their status records it. An instance may be nil.
func Count(d *definition.Definition, instances []*unstructured.Unstructured) (counts []api.RevisionCount) {
	byNumber := map[int64]int{}
	for _, instance := range instances {
		if number := object.RecordedRevision(instance); number > 0 && !d.Stored().DeclaresRevisionField() {
			byNumber[number]++
		}
	}
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(byNumber))) {
		counts = append(counts, api.RevisionCount{Revision: number, Instances: byNumber[number]})
	}
	return counts
}

// Restored returns a stored RGD with the spec of one of its revisions, ready for kubectl apply. It keeps the RGD's current labels,
// annotations and rollout strategy, because a revision does not stand for those.
func Restored(d *definition.Definition, revisions []definition.Revision, number int64) (api.Document, error) {
	var kept []string
	for _, revision := range slices.DeleteFunc(slices.Clone(revisions), func(r definition.Revision) bool { return d.At(r) == nil }) {
		kept = append(kept, strconv.FormatInt(revision.Number, 10))
		if revision.Number != number {
			continue
		}
		annotations := d.Document.Object.GetAnnotations()
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		rgd := object.Identity(d.Document.Object)
		rgd.Object["spec"] = d.At(revision).Document.Object.Object["spec"]
		if len(annotations) > 0 {
			rgd.SetAnnotations(annotations)
		}
		rgd.SetLabels(d.Document.Object.GetLabels())
		rgd.SetFinalizers(d.Document.Object.GetFinalizers()) // kubectl replace would drop them
		source := api.Position{File: fmt.Sprintf("revision %d", number)}
		return api.Document{Object: rgd, Locate: func([]string, int) api.Position { return source }}, nil
	}
	if kept == nil {
		return api.Document{}, fmt.Errorf("the graph %s has no revisions: kro has never accepted it", d.Header.Name)
	}
	return api.Document{}, fmt.Errorf("the graph %s has no revision %d; the cluster keeps %s", d.Header.Name, number, phrase.Some(kept, len(kept)))
}
