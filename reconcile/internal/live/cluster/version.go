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
	// siblingSample is how many instances of a kind are read to detect the version of kro that serves it.
	// detectionTTL is how long the result is cached. An upgrade of kro rewrites every instance within that time.
	siblingSample = 50
	detectionTTL  = time.Minute
)

type datedVersion struct {
	version   definition.DetectedVersion
	forbidden error
	read      time.Time
}

// For returns the compiled graph for the version of kro that serves an instance, and warns about what that version would not do.
func (s *Session) For(ctx context.Context, rgd *definition.Compiled, instance *unstructured.Unstructured) *definition.Compiled {
	serving := rgd.For(ctx, s.Catalog, instance)
	s.Warn(serving.Objections()...)
	return serving
}

// DetectVersion implements [definition.Source]. It prefers the kind's instances to kro's own CRDs, which may be of another version.
func (c *Catalog) DetectVersion(ctx context.Context, kind *kinds.Kind, served bool, namespace string) (detected definition.DetectedVersion) {
	var err error
	if served {
		if detected, err = c.siblingsVersion(ctx, At(kind, object.Key{})); apierrors.IsForbidden(err) && namespace != "" {
			detected, err = c.siblingsVersion(ctx, At(kind, object.Key{Namespace: namespace}))
		}
	}
	for _, kro := range dialect.Preferring(nil) {
		if detected.KroVersion != nil || kro.NewKind == "" {
			break
		}
		found, failure := c.Discover(ctx, definition.RGDKind.GroupVersion().WithKind(kro.NewKind))
		err = cmp.Or(failure, err)
		if found != nil {
			detected.KroVersion = kro
		}
	}
	if detected.KroVersion == nil && err != nil && ctx.Err() == nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		c.warnf("cannot tell which kro serves new %s instances (%s); --kro-version says it", kind.GVK.Kind, fault.Describe(err))
	}
	return detected
}

// siblingsVersion returns the newest version of kro among a sample of instances. Suspended instances may have missed an upgrade.
func (c *Catalog) siblingsVersion(ctx context.Context, collection kube.Ref) (definition.DetectedVersion, error) {
	ask := func() (datedVersion, error) {
		siblings, err := c.client.Sample(ctx, collection, applyset.LabelID, "", siblingSample)
		found := datedVersion{read: time.Now()}
		for _, sibling := range siblings {
			detected := definition.DetectVersion(sibling)
			if !applyset.Suspended(sibling) && slices.Index(dialect.All, detected.KroVersion) > slices.Index(dialect.All, found.version.KroVersion) {
				found.version = detected
			}
		}
		if apierrors.IsForbidden(err) { // cache this answer too
			found.forbidden, err = err, nil
		}
		return found, err
	}
	found, err := c.versions.Get(collection, ask)
	if err == nil && time.Since(found.read) > detectionTTL {
		c.versions.Forget(collection)
		found, err = c.versions.Get(collection, ask)
	}
	return found.version, cmp.Or(err, found.forbidden)
}
