package input

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// InForce returns the graph that kro runs for a blueprint's kind. It has no graph if that cannot be had.
func (s *Set) InForce(ctx context.Context, rgd *definition.Compiled) *definition.Compiled {
	d := rgd.Definition
	if !d.Differs {
		return rgd
	}
	if baseline := s.Baselines(ctx)[rgd.GroupKind()]; baseline != nil {
		return baseline
	}
	return &definition.Compiled{Definition: d.Stored(), KroVersion: rgd.KroVersion}
}

// Unchosen returns the other graphs, any of which may be nested in an instance. They only tear down.
// Those that a chosen one is known to use have their graph, for the order of that.
func (s *Set) Unchosen(ctx context.Context) map[schema.GroupKind]*definition.Compiled {
	_, compiled := s.Compile(ctx)
	others := map[schema.GroupKind]*definition.Compiled{}
	for _, d := range s.known {
		if s.Selection.Chooses(d.GroupKind()) {
			continue
		}
		rgd := compiled[d.GroupKind()]
		if rgd == nil {
			rgd = s.compiler.Uncompiled(d)
		}
		others[d.GroupKind()] = rgd.Withheld()
		others[d.GroupKind()].CRDState.Served = true // it is only asked for where it has an instance
	}
	return others
}
