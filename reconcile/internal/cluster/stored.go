package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
)

// RGDs implements [definition.Source]. It asks each time.
func (c *Catalog) RGDs(ctx context.Context) (definition.Stored, error) {
	rgds, err := c.client.List(ctx, kube.Ref{Resource: definition.RGDResource}, "")
	switch {
	case errors.Is(err, fault.ErrUnserved):
		return definition.Stored{Unavailable: definition.ErrNoAPI}, nil
	case apierrors.IsForbidden(err):
		return definition.Stored{Unavailable: fmt.Errorf("%s; give the definition with -f", fault.Describe(err))}, nil
	}
	return definition.Stored{RGDs: rgds}, err
}

// Revision implements [definition.Source].
func (c *Catalog) Revision(ctx context.Context, rgd string) (definition.Revision, error) {
	return c.revisions.Get(rgd, func() (highest definition.Revision, err error) {
		revisions, err := c.Revisions(ctx, rgd)
		switch {
		case apierrors.IsForbidden(err):
			c.warnf("cannot tell which revision is in force (%s), so the ResourceGraphDefinition's own spec is used", fault.Describe(err))
		case errors.Is(err, fault.ErrUnserved), fault.IsPermanent(err): // the latter for a name too long for a label
		case err != nil:
			return highest, err
		case len(revisions) > 0:
			highest = revisions[len(revisions)-1]
		}
		return highest, nil
	})
}

// Revisions returns all that the cluster keeps of an RGD, the oldest first. It asks each time.
func (c *Catalog) Revisions(ctx context.Context, rgd string) (revisions []definition.Revision, err error) {
	listed, err := c.client.List(ctx, kube.Ref{Resource: definition.RevisionResource}, applyset.LabelGraphName+"="+rgd)
	for _, revision := range listed {
		number, _, _ := unstructured.NestedInt64(revision.Object, "spec", "revision")
		snapshot, found, _ := unstructured.NestedMap(revision.Object, "spec", "snapshot", "spec")
		if found && number > 0 && !object.IsDeleting(revision) {
			revisions = append(revisions, definition.Revision{Number: number, Created: revision.GetCreationTimestamp().Time, Spec: snapshot})
		}
	}
	slices.SortFunc(revisions, func(a, b definition.Revision) int { return cmp.Compare(a.Number, b.Number) })
	return revisions, err
}

// ForgetRevision drops what is known of an RGD's revisions, and reports whether anything was.
func (c *Catalog) ForgetRevision(rgd string) bool { return c.revisions.Forget(rgd) }

// ForgetRevisions does so for all.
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
