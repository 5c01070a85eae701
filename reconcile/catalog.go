package reconcile

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// A catalog tells which kinds the cluster serves, asking only about the groups
// in use and remembering each answer until that group is forgotten.
type catalog struct {
	client *kube.Client
	// crdNames, if set, lists the cluster's CRDs. Discovery lags behind them.
	crdNames func() []string
	groups   memo[string, *groupFacts]
}

type groupFacts struct {
	resources memo[string, []metav1.APIResource]
	crds      memo[string, *apiextensionsv1.CustomResourceDefinition]
	kinds     memo[schema.GroupVersionKind, *kinds.Kind]
	locations memo[string, *kinds.Kind]
	openAPI   memo[string, []byte]
}

func (c *catalog) group(name string) *groupFacts {
	facts, _ := c.groups.get(name, func() (*groupFacts, error) { return &groupFacts{}, nil })
	return facts
}

// forget drops what is known of a group, and reports whether anything was.
func (c *catalog) forget(group string) bool {
	return c.groups.forget(group)
}

// crd returns nil if there is no CRD of that name.
func (c *catalog) crd(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	return c.group(groupOfCRD(name)).crds.get(name, func() (*apiextensionsv1.CustomResourceDefinition, error) {
		object, err := c.client.Get(ctx, kube.Ref{Resource: crdResource, Name: name})
		if object == nil {
			return nil, err
		}
		object.SetManagedFields(nil)
		return decodeCRD(object)
	})
}

func groupOfCRD(name string) string {
	_, group, _ := strings.Cut(name, ".")
	return group
}

// kind returns a kind with its schema, or nil if no such object can be created.
func (c *catalog) kind(ctx context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	return c.group(gvk.Group).kinds.get(gvk, func() (*kinds.Kind, error) {
		found, err := c.discover(ctx, gvk)
		if err != nil {
			return nil, err
		}
		if builtin := builtinKind(gvk); builtin != nil && found != nil {
			return builtin, nil
		}
		crd, err := c.crdOf(ctx, gvk.GroupKind(), found)
		switch {
		case err != nil && !apierrors.IsForbidden(err):
			return nil, err
		case crd != nil && (crd.DeletionTimestamp != nil || !isEstablished(crd)):
			return nil, nil
		case crd != nil:
			kind, _ := kinds.FromCRD(crd, gvk.Version)
			return kind, nil
		case found == nil || !c.client.Serves(ctx, found.Resource()):
			return nil, nil
		}
		return c.withPublishedSchema(ctx, found), nil
	})
}

// locate returns where a kind is served in any version, without its schema. It
// returns nil only where the server definitely has no such kind.
func (c *catalog) locate(ctx context.Context, gk schema.GroupKind) (*kinds.Kind, error) {
	return c.group(gk.Group).locations.get(gk.Kind, func() (*kinds.Kind, error) {
		versions, err := c.client.Versions(ctx, gk.Group)
		for _, version := range versions {
			found, failure := c.discover(ctx, gk.WithVersion(version))
			if found != nil {
				return found, nil
			}
			if failure != nil {
				err = failure
			}
		}
		if err != nil {
			return nil, err
		}
		crd, err := c.crdOf(ctx, gk, nil)
		if crd == nil {
			return nil, err
		}
		for _, version := range crd.Spec.Versions {
			if kind, served := kinds.FromCRD(crd, version.Name); served {
				return kind, nil
			}
		}
		return nil, nil
	})
}

func (c *catalog) discover(ctx context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	resources, err := c.group(gvk.Group).resources.get(gvk.Version, func() ([]metav1.APIResource, error) {
		return c.client.Resources(ctx, gvk.GroupVersion())
	})
	for _, r := range resources {
		if r.Kind == gvk.Kind && !strings.Contains(r.Name, "/") {
			hasStatus := slices.ContainsFunc(resources, func(s metav1.APIResource) bool { return s.Name == r.Name+"/status" })
			return &kinds.Kind{GVK: gvk, Plural: r.Name, Namespaced: r.Namespaced, HasStatus: hasStatus}, nil
		}
	}
	return nil, err
}

// crdOf finds a kind's CRD by its plural if discovery found it, and otherwise
// among the CRDs of its group.
func (c *catalog) crdOf(ctx context.Context, gk schema.GroupKind, found *kinds.Kind) (*apiextensionsv1.CustomResourceDefinition, error) {
	if found != nil {
		return c.crd(ctx, found.Plural+"."+gk.Group)
	}
	if c.crdNames == nil {
		return nil, nil
	}
	for _, name := range c.crdNames() {
		if groupOfCRD(name) != gk.Group {
			continue
		}
		if crd, err := c.crd(ctx, name); err != nil || crd != nil && crd.Spec.Names.Kind == gk.Kind {
			return crd, err
		}
	}
	return nil, nil
}

// withPublishedSchema serves aggregated APIs, and users who may not read CRDs.
// Without a schema the kind is still usable, and the compiler says so.
func (c *catalog) withPublishedSchema(ctx context.Context, kind *kinds.Kind) *kinds.Kind {
	document, err := c.group(kind.GVK.Group).openAPI.get(kind.GVK.Version, func() ([]byte, error) {
		return c.client.OpenAPI(ctx, kind.GVK.GroupVersion())
	})
	if err != nil {
		return kind
	}
	published, _ := kinds.SchemaFromOpenAPI(document, kind.GVK)
	return kind.WithSchema(published)
}

func isEstablished(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established)
}
