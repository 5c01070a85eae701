package definition

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// History words a stored definition's revisions, which come the oldest first.
func (d *Definition) History(revisions []Revision) *api.RevisionList {
	list := &api.RevisionList{Graph: d.Header.Name, Revisions: []api.Revision{}}
	var last *Definition
	for i, revision := range revisions {
		then := d.at(revision)
		if then == nil {
			continue
		}
		entry := api.Revision{Number: revision.Number, Created: revision.Created, InForce: i == len(revisions)-1}
		switch size := phrase.Count(len(then.Nodes()), "node"); {
		case last != nil:
			entry.Change = then.EditSince(last)
		case revision.Number == 1:
			entry.Change = "the first, with " + size
		default:
			entry.Change = "the oldest that is kept, with " + size
		}
		list.Revisions, list.Unaccepted, last = append(list.Revisions, entry), entry.InForce && then.outdated, then
	}
	return list
}

// Restored returns a stored definition with the spec of one of its revisions, as kubectl apply takes it.
// Labels and annotations are the present ones, as a revision has none.
func (d *Definition) Restored(revisions []Revision, number int64) (api.Document, error) {
	var kept []string
	for _, revision := range slices.DeleteFunc(slices.Clone(revisions), func(r Revision) bool { return d.at(r) == nil }) {
		kept = append(kept, strconv.FormatInt(revision.Number, 10))
		if revision.Number != number {
			continue
		}
		annotations := d.doc.Object.GetAnnotations()
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		rgd := object.Identity(d.doc.Object)
		rgd.Object["spec"] = revision.Spec
		if len(annotations) > 0 {
			rgd.SetAnnotations(annotations)
		}
		rgd.SetLabels(d.doc.Object.GetLabels())
		source := api.Position{File: fmt.Sprintf("revision %d", number)}
		return api.Document{Object: rgd, Locate: func([]string, int) api.Position { return source }}, nil
	}
	if kept == nil {
		return api.Document{}, fmt.Errorf("the graph %s has no revisions: kro has never accepted it", d.Header.Name)
	}
	return api.Document{}, fmt.Errorf("the graph %s has no revision %d; the cluster keeps %s", d.Header.Name, number, phrase.Some(kept, len(kept)))
}

// WrittenSecret says why the one definition of a request may hold a secret's value, or is empty.
func WrittenSecret(ctx context.Context, r Request) (string, error) {
	set, err := Load(ctx, r)
	if err != nil {
		return "", err
	}
	// An enclosing graph can make a field of this one secret.
	for _, d := range set.known {
		if slices.Contains(d.Header.Uses, set.Given()[0].Header.GVK) {
			set.compiler.compile(ctx, d)
		}
	}
	rgd := set.compiler.compile(ctx, set.Given()[0])
	if rgd.Graph == nil {
		return "it does not compile, so its secrets cannot be told", rgd.Err
	}
	if place := rgd.Graph.WrittenSecret(); place != "" {
		return place + " may hold a secret's value", nil
	}
	return "", nil
}
