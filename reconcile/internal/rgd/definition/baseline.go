package definition

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// CompileToShow is [Set.Compile] for a command that shows live values. A spec field that is secret
// by the cluster's definition stays so, whatever a file's makes of it. So does one that an enclosing
// graph fills with a secret, chosen or not.
func (s *Set) CompileToShow(ctx context.Context) (chosen []*Compiled, all map[schema.GroupKind]*Compiled) {
	chosen, all = s.Compile(ctx)
	for _, others := range []map[schema.GroupKind]*Compiled{s.Baselines(ctx), s.enclosed(ctx)} {
		for kind, other := range others {
			if rgd := all[kind]; rgd != nil && rgd.Graph != nil && other.Graph != nil && rgd.inherit(other.Graph.Kind().Sensitive) {
				rgd.Err = s.compiler.fill(ctx, rgd)
				s.compiler.handDown(ctx, rgd)
			}
		}
	}
	return chosen, all
}

// enclosed compiles, on the side, the graphs that nest a compiled one, and returns all that this takes.
func (s *Set) enclosed(ctx context.Context) map[schema.GroupKind]*Compiled {
	c := newCompiler(s.request, s.known, s.Selection.Graphs)
	isCompiled := func(kind schema.GroupKind) bool { return s.compiler.done[kind] != nil || c.done[kind] != nil }
	for grew := true; grew; {
		grew = false
		for _, d := range s.known {
			if !isCompiled(d.GroupKind()) && slices.ContainsFunc(d.Header.Uses, func(gvk schema.GroupVersionKind) bool { return isCompiled(gvk.GroupKind()) }) {
				c.compile(ctx, d)
				grew = true
			}
		}
	}
	return c.done
}

// Baselines returns the cluster's own graph for each compiled one that differs
// from it. One that cannot be had is left out.
func (s *Set) Baselines(ctx context.Context) map[schema.GroupKind]*Compiled {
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
	baselines := map[schema.GroupKind]*Compiled{}
	for kind, rgd := range s.compiler.done {
		if !rgd.Definition.Differs {
			continue
		}
		if baseline := c.compile(ctx, rgd.Definition.stored); baseline.Graph != nil {
			if placed, err := s.ResolveCRD(ctx, baseline); err == nil {
				baselines[kind] = placed
			}
		}
	}
	s.baselines = baselines
	return baselines
}
