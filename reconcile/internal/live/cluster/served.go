package cluster

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// A Served is one graph, and the CRD that its instances are validated against.
type Served struct {
	Set      *input.Set
	Compiled *definition.Compiled
	CRD      *apiextensionsv1.CustomResourceDefinition
}

// Served returns the single selected graph. If the user may not read its CRD, a CRD is built from the server's OpenAPI schema.
func (s *Session) Served(ctx context.Context) (Served, error) {
	request := s.Request()
	request.Abandoned = true
	set, err := input.Load(ctx, request)
	if err != nil {
		return Served{}, s.Explain(err)
	}
	d, err := set.OnlyGraph()
	if err != nil {
		return Served{}, err
	}
	_, all := set.Compile(ctx)
	rgd, err := set.ResolveCRD(ctx, all[d.GroupKind()])
	if err != nil {
		return Served{}, s.Explain(err)
	}
	served, header := Served{set, rgd, rgd.CRDState.CRD}, rgd.Definition.Header
	if served.CRD == nil && rgd.CRDState.Served {
		served.CRD = crd.FromPublished(header.GVK, s.Catalog.PublishedSchema(ctx, header.GVK))
	}
	if served.CRD == nil && rgd.Graph != nil {
		s.Warnf("the cluster does not serve %s: showing the API that its RGD would create", header.GVK.Kind)
		served.CRD = rgd.Graph.CRD()
	}
	if served.CRD == nil {
		return Served{}, fmt.Errorf("no schema for %s could be read: %s", header.GVK.Kind, rgd.WhyNotRunnable())
	}
	return served, nil
}
