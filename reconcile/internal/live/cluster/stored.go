package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// RGDs implements [definition.Source]. The result is not cached.
func (c *Catalog) RGDs(ctx context.Context) (definition.Stored, error) {
	rgds, err := c.client.List(ctx, kube.Ref{Resource: definition.RGDResource}, "")
	switch {
	case errors.Is(err, fault.ErrUnserved):
		return definition.Stored{Unavailable: definition.ErrNoAPI}, nil
	case apierrors.IsForbidden(err):
		return definition.Stored{Unavailable: definition.UnavailableError{Why: fault.Describe(err)}}, nil
	}
	return definition.Stored{RGDs: rgds}, err
}

// Revision implements [definition.Source].
func (c *Catalog) Revision(ctx context.Context, rgd string) (definition.Revision, error) {
	return c.revisions.Get(rgd, func() (definition.Revision, error) {
		return c.highest(c.Revisions(ctx, rgd))
	})
}

// expectRevisions starts reading the revisions of several RGDs in the background, with one list request.
func (c *Catalog) expectRevisions(ctx context.Context, rgds []string) {
	rgds = slices.DeleteFunc(slices.Clone(rgds), c.revisions.Has)
	// Delay the list until every RGD has its cache entry. Otherwise the event for a new revision could find no entry to invalidate.
	entered := make(chan struct{})
	defer close(entered)
	list := sync.OnceValues(func() (map[string][]definition.Revision, error) {
		<-entered
		return c.listRevisions(ctx, rgds)
	})
	for _, rgd := range rgds {
		c.revisions.Start(rgd, func() (definition.Revision, error) {
			byRGD, err := list()
			return c.highest(byRGD[rgd], err)
		})
	}
}

func (c *Catalog) highest(revisions []definition.Revision, err error) (highest definition.Revision, _ error) {
	switch {
	case apierrors.IsForbidden(err):
		c.warnf("cannot tell which revision kro runs (%s), so the ResourceGraphDefinition's own spec is used", fault.Describe(err))
	case errors.Is(err, fault.ErrUnserved), fault.IsPermanent(err):
	case err != nil:
		return highest, err
	case len(revisions) > 0:
		highest = revisions[len(revisions)-1]
		highest.Earlier = revisions[:len(revisions)-1]
	default:
		highest.IsAbsent = true
	}
	return highest, nil
}

// Revisions returns the revisions that the cluster keeps of an RGD, oldest first. The result is not cached.
func (c *Catalog) Revisions(ctx context.Context, rgd string) ([]definition.Revision, error) {
	byRGD, err := c.listRevisions(ctx, []string{rgd})
	return byRGD[rgd], err
}

// maxNamedRGDs is the most RGDs that a label selector names. For more, all revisions are listed.
const maxNamedRGDs = 20

func (c *Catalog) listRevisions(ctx context.Context, rgds []string) (map[string][]definition.Revision, error) {
	selector := applyset.LabelGraphName
	// A name that is too long for a label value would make the whole selector invalid.
	if named, err := labels.NewRequirement(selector, selection.In, rgds); err == nil && len(rgds) <= maxNamedRGDs {
		selector = named.String()
	}
	listed, err := c.client.List(ctx, kube.Ref{Resource: definition.RevisionResource}, selector)
	byRGD := map[string][]definition.Revision{}
	for _, revision := range listed {
		number, _, _ := unstructured.NestedInt64(revision.Object, "spec", "revision")
		snapshot, _ := field.Keys("spec", "snapshot", "spec").Get(revision.Object)
		if spec, found := snapshot.(map[string]any); found && number > 0 && !object.IsDeleting(revision) {
			rgd := applyset.Label(revision, applyset.LabelGraphName)
			failed := object.HasCondition(revision, func(c object.Condition) bool { return c.Type == "GraphVerified" && c.Status == "False" })
			byRGD[rgd] = append(byRGD[rgd], definition.Revision{Number: number, Created: revision.GetCreationTimestamp().Time, Spec: spec, Failed: failed})
		}
	}
	for _, revisions := range byRGD {
		slices.SortFunc(revisions, func(a, b definition.Revision) int { return cmp.Compare(a.Number, b.Number) })
	}
	return byRGD, err
}

// ForgetRevision drops the cached revision of an RGD, and reports whether there was one.
func (c *Catalog) ForgetRevision(rgd string) bool { return c.revisions.Forget(rgd) }

// ForgetRevisions drops the cached revisions of all RGDs.
func (c *Catalog) ForgetRevisions() { c.revisions.Clear() }

// GeneratedCRDs implements [definition.Source].
func (c *Catalog) GeneratedCRDs(ctx context.Context) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	listed, err := c.client.List(ctx, kube.Ref{Resource: definition.CRDResource}, applyset.LabelGraphName)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, obj := range listed {
		if decoded, err := crd.Decode(obj.Object); err == nil {
			crds = append(crds, decoded)
		}
	}
	return crds, nil
}
