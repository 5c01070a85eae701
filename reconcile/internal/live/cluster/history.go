package cluster

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/revision"
)

// History returns the revisions of the single selected graph.
func History(ctx context.Context, s *Session) (*api.RevisionList, error) {
	d, revisions, err := s.revisions(ctx)
	if err != nil {
		return nil, err
	}
	history := revision.History(d, revisions)
	instances, err := s.pinnedInstances(ctx, d)
	if apierrors.IsForbidden(err) {
		s.Warnf("cannot count the instances of each revision: %s", fault.Describe(err))
		return history, nil
	}
	history.Running = revision.Count(d, instances)
	return history, s.Explain(err)
}

// pinnedInstances returns a graph's instances in all namespaces, or nil if its CRD does not show that kro pins revisions.
func (s *Session) pinnedInstances(ctx context.Context, d *definition.Definition) ([]*unstructured.Unstructured, error) {
	live, err := s.Catalog.CRD(ctx, d.CRDName())
	if apierrors.IsForbidden(err) && !d.Header.Manual || err == nil && !d.RecordsRevisions(live) {
		return nil, nil
	} else if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	return s.Client.List(ctx, kube.Ref{Resource: d.InstanceKind().Resource()}, "")
}

// Restored returns the selected graph's RGD at a revision. Unless secrets may be shown, it returns an
// error for an RGD that contains a secret: applying a masked copy would overwrite the secret.
func Restored(ctx context.Context, s *Session, number int64) (*unstructured.Unstructured, error) {
	doc, err := s.Revision(ctx, number)
	if err != nil || s.Options.ShowSecrets {
		return doc.Object, err
	}
	request := s.Request()
	request.Options.Documents = []api.Document{doc}
	why, err := input.WrittenSecret(ctx, request)
	switch {
	case err != nil:
		return nil, s.Explain(err)
	case why != "":
		return nil, fmt.Errorf("revision %d is printed only with --show-secrets: %s", number, why)
	}
	return doc.Object, nil
}

// Revision returns the selected graph's RGD at a revision, as if it came from a file.
func (s *Session) Revision(ctx context.Context, number int64) (api.Document, error) {
	d, revisions, err := s.revisions(ctx)
	if err != nil {
		return api.Document{}, err
	}
	return revision.Restored(d, revisions, number)
}

func (s *Session) revisions(ctx context.Context) (*definition.Definition, []definition.Revision, error) {
	request := s.Request()
	request.Options.Documents = nil
	set, err := input.Load(ctx, request)
	var unavailable definition.UnavailableError
	switch {
	case err != nil:
		return nil, nil, s.Explain(err)
	case errors.As(set.Unselected, &unavailable):
		return nil, nil, fmt.Errorf("no history to read: %s", unavailable.Why)
	case set.Unselected != nil && !errors.Is(set.Unselected, input.ErrSeveralGraphs):
		return nil, nil, set.Unselected
	case len(set.Selection.Graphs) != 1:
		return nil, nil, errors.New("history shows the revisions of one RGD: name exactly one graph")
	}
	d := set.Selection.Graphs[0]
	s.Catalog.Expect(ctx, definition.Questions{CRDs: []string{d.CRDName()}})
	revisions, err := s.Catalog.Revisions(ctx, d.Header.Name)
	if errors.Is(err, fault.ErrUnserved) {
		return nil, nil, errors.New("this cluster has no GraphRevision API, and so keeps no history")
	}
	return d, revisions, s.Explain(err)
}
