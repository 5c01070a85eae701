package tree

import (
	"context"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/rights"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// missingRights says which rights kro lacks over a stored graph's kinds, where it has instances.
// It returns "" if that cannot be asked: kro's own reports then show a missing right once it matters.
func (f *forestBuilder) missingRights(ctx context.Context, kro *cluster.KroRights, rgd *definition.Compiled) string {
	if rgd.Graph == nil || !rgd.Definition.IsStored() {
		return ""
	}
	var namespaces []string
	for key := range f.fleet.Live {
		if key.Kind == rgd.GroupKind() {
			namespaces = append(namespaces, key.Namespace)
		}
	}
	needed := rights.ToWatch(rgd.Graph.Kind())
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		needed = append(needed, rights.OfGraph(rgd.Graph, namespace)...)
	}
	if missing, _ := kro.Missing(ctx, needed); len(missing) > 0 {
		return rights.DescribeMissing(missing)
	}
	return ""
}
