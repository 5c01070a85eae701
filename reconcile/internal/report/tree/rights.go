package tree

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/rights"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/live/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// missingRights says which rights kro lacks over a stored graph's kinds, where it has instances.
// It returns "" if that cannot be asked: kro's own reports then show a missing right once it matters.
func (f *forestBuilder) missingRights(ctx context.Context, kro *cluster.KroRights, rgd *definition.Compiled) string {
	if rgd.Graph == nil || !rgd.Definition.IsStored() {
		return ""
	}
	type place struct {
		kro       *dialect.Dialect
		graph     *graph.Graph
		namespace string
	}
	needed, seen := rights.ToWatch(rgd.Graph.Kind()), map[place]bool{}
	for key, live := range f.fleet.Live {
		if key.Kind != rgd.GroupKind() {
			continue
		}
		running := f.fleet.Session.For(ctx, rgd, live)
		if at := (place{running.KroVersion, running.Graph, key.Namespace}); !seen[at] && at.graph != nil {
			needed, seen[at] = append(needed, rights.OfGraph(at.kro, at.graph, at.namespace)...), true
		}
	}
	if missing, _ := kro.Missing(ctx, needed); len(missing) > 0 {
		return rights.DescribeMissing(missing)
	}
	return ""
}
