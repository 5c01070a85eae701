package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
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

// A detection is a cached answer about the version of kro. A Forbidden error is an answer too.
type detection struct {
	version   definition.DetectedVersion
	forbidden error
	read      time.Time
}

// A detectionKey says whether a collection of instances, or their children, were asked.
type detectionKey struct {
	instances  kube.Ref
	childrenOf schema.GroupKind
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
	if detected.KroVersion == nil {
		var failure error
		detected.KroVersion, failure = c.installedVersion(ctx)
		err = cmp.Or(failure, err)
	}
	if detected.KroVersion == nil && err != nil && ctx.Err() == nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		c.warnf("cannot tell which version of kro reconciles new %s instances (%s); set it with --kro-version", kind.GVK.Kind, fault.Describe(err))
	}
	return detected
}

// installedVersion returns the version of kro that its CRDs show, or nil.
func (c *Catalog) installedVersion(ctx context.Context) (*dialect.Dialect, error) {
	if served, err := c.Discover(ctx, definition.RGDKind); served == nil {
		return nil, err
	}
	rgds, err := c.CRD(ctx, definition.RGDResource.GroupResource().String())
	for _, kro := range dialect.Preferring(nil) {
		if rgds != nil && kro.NewField != "" && crd.HasField(rgds, strings.Split(kro.NewField, ".")...) {
			return kro, nil
		} else if kro.NewKind == "" {
			continue
		}
		if found, err := c.Discover(ctx, definition.RGDKind.GroupVersion().WithKind(kro.NewKind)); found != nil {
			return kro, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, err
}

// siblingsVersion returns the newest version of kro among a sample of instances. Suspended instances may have missed an upgrade.
func (c *Catalog) siblingsVersion(ctx context.Context, collection kube.Ref) (definition.DetectedVersion, error) {
	return c.detect(detectionKey{instances: collection}, func() (newest definition.DetectedVersion, _ error) {
		siblings, err := c.client.Sample(ctx, collection, applyset.LabelID, "", siblingSample)
		for _, sibling := range slices.DeleteFunc(siblings, applyset.Suspended) {
			detected := definition.DetectVersion(sibling)
			if detected.Inconclusive {
				detected.KroVersion = cmp.Or(c.VersionOfChildren(ctx, sibling), detected.KroVersion)
			}
			if dialect.Compare(detected.KroVersion, newest.KroVersion) > 0 {
				newest = detected
			}
		}
		return newest, err
	})
}

// VersionOfChildren implements [definition.Source]. The answer for one instance stands for all of its kind.
func (c *Catalog) VersionOfChildren(ctx context.Context, instance *unstructured.Unstructured) *dialect.Dialect {
	key, found := object.KeyOf(instance), definition.DetectedVersion{}
	if inventory, _ := applyset.ReadInventory(instance); len(inventory.Kinds()) > 0 {
		found, _ = c.detect(detectionKey{childrenOf: key.Kind}, func() (found definition.DetectedVersion, _ error) {
			kind, err := c.Locate(ctx, inventory.Kinds()[0])
			if kind == nil {
				return found, err
			}
			collection := kube.Ref{Resource: kind.Resource()}
			if kind.Namespaced {
				collection.Namespace = key.Namespace
			}
			children, err := c.client.Sample(ctx, collection, applyset.LabelPartOf+"="+key.ApplySet(), "", 1)
			if len(children) > 0 {
				found.KroVersion = definition.VersionOfChild(children[0])
			}
			return found, err
		})
	}
	if found.KroVersion == nil {
		found.KroVersion, _ = c.installedVersion(ctx) // the instance's own marks stand in
	}
	return found.KroVersion
}

// detect returns the cached answer for a key, unless it is older than detectionTTL.
func (c *Catalog) detect(key detectionKey, ask func() (definition.DetectedVersion, error)) (definition.DetectedVersion, error) {
	dated := func() (found detection, err error) {
		found.read = time.Now()
		if found.version, err = ask(); apierrors.IsForbidden(err) {
			found.forbidden, err = err, nil
		}
		return found, err
	}
	found, err := c.versions.Get(key, dated)
	if err == nil && time.Since(found.read) > detectionTTL {
		c.versions.Forget(key)
		found, err = c.versions.Get(key, dated)
	}
	return found.version, cmp.Or(err, found.forbidden)
}
