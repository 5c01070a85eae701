package definition

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// CompileBesideBaselines is [Set.Compile] for a command that shows live values. A spec field that is
// secret by the cluster's definition stays so, whatever a file's makes of it.
func (s *Set) CompileBesideBaselines(ctx context.Context) (chosen []*Blueprint, all map[schema.GroupKind]*Blueprint) {
	chosen, all = s.Compile(ctx)
	for kind, baseline := range s.Baselines(ctx) {
		if b := all[kind]; b.Graph != nil && b.inherit(baseline.Graph.Kind().Sensitive) {
			b.Err = s.compiler.fill(ctx, b)
			s.compiler.handDown(ctx, b)
		}
	}
	return chosen, all
}

// Baselines returns the cluster's own graph for each compiled one that differs
// from it. One that cannot be had is left out.
func (s *Set) Baselines(ctx context.Context) map[schema.GroupKind]*Blueprint {
	if s.baselines != nil {
		return s.baselines
	}
	var inCluster []*Definition
	for _, d := range s.known {
		if stored := cmp.Or(d.stored, d); !stored.FromFile {
			inCluster = append(inCluster, stored)
		}
	}
	c := newCompiler(s.request, inCluster, nil)
	if s.request.Before != nil {
		c = s.request.Before.compiler
	}
	baselines := map[schema.GroupKind]*Blueprint{}
	for kind, b := range s.compiler.done {
		if !b.Definition.Differs {
			continue
		}
		if baseline := c.compile(ctx, b.Definition.stored); baseline.Graph != nil {
			if placed, err := s.Place(ctx, baseline); err == nil {
				baselines[kind] = placed
			}
		}
	}
	s.baselines = baselines
	return baselines
}
