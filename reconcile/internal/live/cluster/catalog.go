package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/kube"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

const (
	// SchemaLag is how long a server may go on using a CRD's old schema.
	SchemaLag = 2 * time.Second
	// CRDLag is how long a new CRD may take to reach every API server.
	CRDLag = 10 * time.Second
)

// A Catalog implements [definition.Source] for a cluster. It reads only the API groups in use, and
// caches each answer until one of its Forget methods is called.
type Catalog struct {
	// CRDNames lists the cluster's CRDs. Discovery is not enough: it lags behind, and omits a CRD that serves no version.
	CRDNames func(context.Context) ([]string, error)

	client *kube.Client
	warnf  func(format string, args ...any)
	groups once.Memo[string, *groupFacts]
	// revisions holds the highest revision of each RGD, by name.
	revisions once.Memo[string, definition.Revision]
	versions  once.Memo[detectionKey, detection]
	// schemaChanges holds when each resource's CRD was last seen to change.
	schemaChanges sync.Map
	// published holds the last OpenAPI schema that was read for each kind. unpublished is set after a read
	// failed with a transient error.
	published   sync.Map
	unpublished atomic.Bool
}

type groupFacts struct {
	resources once.Memo[string, []metav1.APIResource]
	crds      once.Memo[string, *apiextensionsv1.CustomResourceDefinition]
	kinds     once.Memo[schema.GroupVersionKind, *kinds.Kind]
	locations once.Memo[string, *kinds.Kind]
	openAPI   once.Memo[string, []byte]
}

func (c *Catalog) group(name string) *groupFacts {
	facts, _ := c.groups.Get(name, func() (*groupFacts, error) { return &groupFacts{}, nil })
	return facts
}

// ForgetGroup drops the cached answers about an API group, and reports whether there were any.
func (c *Catalog) ForgetGroup(name string) bool { return c.groups.Forget(name) }

// ForgetGroups drops the cached answers about every API group, and reports whether there were any.
func (c *Catalog) ForgetGroups() bool {
	c.unpublished.Store(false)
	return c.groups.Clear()
}

// ForgetAll drops the cached answers about API groups and revisions.
func (c *Catalog) ForgetAll() {
	c.ForgetGroups()
	c.ForgetRevisions()
}

// NamesIn waits for a subscription to CRDs to sync, and returns their names. It is used to implement [Catalog.CRDNames].
func NamesIn(ctx context.Context, crds *watch.Subscription) (names []string, err error) {
	if err := crds.Wait(ctx); err != nil {
		return nil, err
	}
	for _, listed := range crds.List() {
		names = append(names, listed.GetName())
	}
	return names, nil
}

// NoteSchemaChange records that a resource's CRD has just changed, for [Catalog.SchemaSettling].
func (c *Catalog) NoteSchemaChange(resource schema.GroupResource) {
	c.schemaChanges.Store(resource, time.Now())
}

// SchemaSettling reports whether a kind's CRD changed so recently that the server may still reject or prune the new fields.
func (c *Catalog) SchemaSettling(kind *kinds.Kind) bool {
	value, _ := c.schemaChanges.Load(kind.Resource().GroupResource())
	changed, found := value.(time.Time)
	return found && time.Since(changed) < SchemaLag
}

// Expect implements [definition.Source].
func (c *Catalog) Expect(ctx context.Context, q definition.Questions) {
	c.expectRevisions(ctx, q.Revisions)
	for _, gvk := range q.Kinds {
		c.group(gvk.Group).kinds.Start(gvk, func() (*kinds.Kind, error) { return c.readKind(ctx, gvk) })
	}
	for _, name := range q.CRDs {
		c.groupOfCRD(name).crds.Start(name, func() (*apiextensionsv1.CustomResourceDefinition, error) { return c.readCRD(ctx, name) })
	}
}

func (c *Catalog) groupOfCRD(name string) *groupFacts {
	return c.group(schema.ParseGroupResource(name).Group)
}

// CRD implements [definition.Source].
func (c *Catalog) CRD(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	return c.groupOfCRD(name).crds.Get(name, func() (*apiextensionsv1.CustomResourceDefinition, error) { return c.readCRD(ctx, name) })
}

func (c *Catalog) readCRD(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	live, err := c.client.Get(ctx, kube.Ref{Resource: definition.CRDResource, Name: name})
	if live == nil {
		return nil, err
	}
	writes := live.GetManagedFields()
	for i := range writes {
		writes[i].FieldsV1 = nil // only their times are needed
	}
	live.SetManagedFields(writes)
	return crd.Decode(live.Object)
}

// Kind implements [definition.Source].
func (c *Catalog) Kind(ctx context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	return c.group(gvk.Group).kinds.Get(gvk, func() (*kinds.Kind, error) { return c.readKind(ctx, gvk) })
}

func (c *Catalog) readKind(ctx context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	found, undiscovered := c.Discover(ctx, gvk)
	if undiscovered != nil && !apierrors.IsNotFound(undiscovered) {
		return nil, undiscovered
	}
	if builtin, ok := kinds.Builtin(gvk); ok && found != nil {
		served := *builtin
		served.Unwatchable = found.Unwatchable
		return &served, nil
	}
	custom, err := c.crdOf(ctx, gvk.GroupKind(), found)
	switch {
	case err != nil && !apierrors.IsForbidden(err):
		return nil, err
	case custom != nil && (custom.DeletionTimestamp != nil || !crd.IsEstablished(custom)):
		return nil, nil
	case custom != nil:
		kind, _ := kinds.FromCRD(custom, gvk.Version)
		return kind, nil
	case found == nil:
		return nil, undiscovered
	}
	if served, err := c.client.Serves(ctx, found.Resource()); !served {
		return nil, err
	}
	found.MayBeAggregated = true
	return found.WithSchema(c.PublishedSchema(ctx, gvk)), nil
}

// Locate returns any served version of a kind, without its schema. A nil kind and error mean that it is definitely not served.
func (c *Catalog) Locate(ctx context.Context, gk schema.GroupKind) (*kinds.Kind, error) {
	return c.group(gk.Group).locations.Get(gk.Kind, func() (*kinds.Kind, error) { return c.locate(ctx, gk) })
}

// ExpectLocations starts the requests of [Catalog.Locate] for some kinds in the background.
func (c *Catalog) ExpectLocations(ctx context.Context, of ...schema.GroupKind) {
	for _, gk := range of {
		c.group(gk.Group).locations.Start(gk.Kind, func() (*kinds.Kind, error) { return c.locate(ctx, gk) })
	}
}

func (c *Catalog) locate(ctx context.Context, gk schema.GroupKind) (*kinds.Kind, error) {
	versions, err := c.client.Versions(ctx, gk.Group)
	for _, version := range versions {
		found, failure := c.Discover(ctx, gk.WithVersion(version))
		if found != nil {
			return found, nil
		}
		err = cmp.Or(failure, err)
	}
	custom, failure := c.crdOf(ctx, gk, nil)
	if custom == nil {
		if apierrors.IsForbidden(failure) { // without the right to read CRDs, discovery decides
			failure = nil
		}
		return nil, cmp.Or(err, failure)
	}
	for _, version := range custom.Spec.Versions {
		if kind, served := kinds.FromCRD(custom, version.Name); served {
			return kind, nil
		}
	}
	return nil, fmt.Errorf("the CRD %s serves no version, so its objects cannot be read", custom.Name)
}

// Discover implements [definition.Source].
func (c *Catalog) Discover(ctx context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	resources, err := c.group(gvk.Group).resources.Get(gvk.Version, func() ([]metav1.APIResource, error) {
		return c.client.Resources(ctx, gvk.GroupVersion())
	})
	for _, r := range resources {
		if r.Kind == gvk.Kind && !strings.Contains(r.Name, "/") {
			hasStatus := slices.ContainsFunc(resources, func(s metav1.APIResource) bool { return s.Name == r.Name+"/status" })
			return &kinds.Kind{GVK: gvk, Plural: r.Name, Namespaced: r.Namespaced, HasStatus: hasStatus, Unwatchable: !slices.Contains(r.Verbs, "watch")}, nil
		}
	}
	return nil, err
}

// crdOf finds a kind's CRD by its plural if discovery found it, and otherwise
// among the CRDs of its group.
func (c *Catalog) crdOf(ctx context.Context, gk schema.GroupKind, found *kinds.Kind) (*apiextensionsv1.CustomResourceDefinition, error) {
	if found != nil {
		return c.CRD(ctx, found.Plural+"."+gk.Group)
	}
	names, err := c.CRDNames(ctx)
	for _, name := range names {
		if schema.ParseGroupResource(name).Group != gk.Group {
			continue
		}
		if custom, err := c.CRD(ctx, name); err != nil || custom != nil && custom.Spec.Names.Kind == gk.Kind {
			return custom, err
		}
	}
	return nil, err
}
