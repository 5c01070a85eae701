package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

const (
	// siblingSample is how many instances are asked which kro serves their kind, and
	// signLife how long their answer stands. An upgrade rewrites them all within it.
	siblingSample = 50
	signLife      = time.Minute
)

type datedSign struct {
	sign      definition.Sign
	forbidden error
	read      time.Time
}

// For returns the blueprint that serves an instance, and warns of what its kro would not do.
func (s *Session) For(ctx context.Context, b *definition.Blueprint, instance *unstructured.Unstructured) *definition.Blueprint {
	serving := b.For(ctx, s.Catalog, instance)
	s.Warn(serving.Objections()...)
	return serving
}

// Sign implements [definition.Source]. The siblings come first, as kro's CRDs can be ahead of it or behind.
func (c *Catalog) Sign(ctx context.Context, kind *kinds.Kind, served bool, namespace string) (sign definition.Sign) {
	var err error
	if served {
		if sign, err = c.siblingsSign(ctx, At(kind, object.Key{})); apierrors.IsForbidden(err) && namespace != "" {
			sign, err = c.siblingsSign(ctx, At(kind, object.Key{Namespace: namespace}))
		}
	}
	for _, release := range dialect.Preferring(nil) {
		if sign.Release != nil || release.NewKind == "" {
			break
		}
		found, failure := c.Discover(ctx, definition.RGDKind.GroupVersion().WithKind(release.NewKind))
		err = cmp.Or(failure, err)
		if found != nil {
			sign.Release = release
		}
	}
	if sign.Release == nil && err != nil && ctx.Err() == nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		c.warnf("cannot tell which kro serves new %s instances (%s); --kro-version says it", kind.GVK.Kind, fault.Describe(err))
	}
	return sign
}

// siblingsSign goes by the newest release among them. A suspended one may have missed an upgrade.
func (c *Catalog) siblingsSign(ctx context.Context, collection kube.Ref) (definition.Sign, error) {
	ask := func() (datedSign, error) {
		siblings, err := c.client.Sample(ctx, collection, applyset.LabelID, "", siblingSample)
		found := datedSign{read: time.Now()}
		for _, sibling := range siblings {
			sign := definition.SignOn(sibling)
			if !applyset.Suspended(sibling) && slices.Index(dialect.All, sign.Release) > slices.Index(dialect.All, found.sign.Release) {
				found.sign = sign
			}
		}
		if apierrors.IsForbidden(err) { // an answer that is worth remembering too
			found.forbidden, err = err, nil
		}
		return found, err
	}
	found, err := c.signs.Get(collection, ask)
	if err == nil && time.Since(found.read) > signLife {
		c.signs.Forget(collection)
		found, err = c.signs.Get(collection, ask)
	}
	return found.sign, cmp.Or(err, found.forbidden)
}
