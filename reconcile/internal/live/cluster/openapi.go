package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// PublishedSchema implements [definition.Source]. It serves aggregated APIs, users
// who may not read CRDs, and clusters whose built-in kinds differ from ours.
func (c *Catalog) PublishedSchema(ctx context.Context, gvk schema.GroupVersionKind) *spec.Schema {
	document, err := c.group(gvk.Group).openAPI.Get(gvk.Version, func() (document []byte, err error) {
		for try := 1; ; try++ {
			document, err = c.client.OpenAPI(ctx, gvk.GroupVersion())
			if err == nil || fault.IsRefusal(err) || try == pace.FewTries || !pace.Sleep(ctx, pace.RetryDelay(try)) {
				return document, err
			}
		}
	})
	if published, _ := kinds.SchemaFromOpenAPI(document, gvk); published != nil {
		c.published.Store(gvk, published)
		return published
	}
	if !fault.IsRefusal(err) {
		c.unpublished.Store(true)
	}
	last, _ := c.published.Load(gvk)
	published, _ := last.(*spec.Schema)
	return published
}

// LacksSchemas reports whether a schema could not be read that may be to be had after [Catalog.ForgetGroups].
func (c *Catalog) LacksSchemas() bool { return c.unpublished.Load() }
