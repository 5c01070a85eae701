package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/fault"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/pace"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// PublishedSchema implements [definition.Source] from the server's OpenAPI document. It is needed for aggregated
// APIs, for users who may not read CRDs, and for clusters whose built-in kinds differ from the compiled-in schemas.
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

// LacksSchemas reports whether reading a schema failed with a transient error. Call [Catalog.ForgetGroups] to try again.
func (c *Catalog) LacksSchemas() bool { return c.unpublished.Load() }
