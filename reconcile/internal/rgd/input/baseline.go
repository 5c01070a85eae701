package input

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// Baselines returns the cluster's RGD for each definition from a file that differs from it. It omits RGDs that do not compile.
func (s *Set) Baselines(ctx context.Context) map[schema.GroupKind]*definition.Compiled {
	s.Compile(ctx)
	return s.baselines
}

func (s *Set) compileBaselines(ctx context.Context) map[schema.GroupKind]*definition.Compiled {
	var inCluster []*definition.Definition
	for _, d := range s.known {
		if stored := d.Stored(); !stored.FromFile {
			inCluster = append(inCluster, stored)
		}
	}
	c := s.request.newCompiler(inCluster, nil)
	if s.request.Before != nil {
		c = s.request.Before.compiler
	}
	baselines := map[schema.GroupKind]*definition.Compiled{}
	for kind, rgd := range s.compiler.Done() {
		if !rgd.Definition.Differs {
			continue
		}
		baseline := c.Compile(ctx, rgd.Definition.Stored())
		if rgd.Replaces(baseline); baseline.Graph != nil {
			if resolved, err := s.ResolveCRD(ctx, baseline); err == nil {
				baselines[kind] = resolved
			}
		}
	}
	return baselines
}

// InForce returns the RGD that kro runs for rgd's kind. The result has no graph if that RGD could not be read or compiled.
func (s *Set) InForce(ctx context.Context, rgd *definition.Compiled) *definition.Compiled {
	d := rgd.Definition
	if !d.Differs && (!d.StoredUnknown || !d.FromFile) {
		return rgd
	}
	if baseline := s.Baselines(ctx)[rgd.GroupKind()]; baseline != nil {
		return baseline
	}
	return &definition.Compiled{Definition: d.Stored(), KroVersion: rgd.KroVersion}
}
