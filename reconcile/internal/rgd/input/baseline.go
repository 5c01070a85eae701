package input

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// compileEnclosing compiles, on the side, the graphs that nest a compiled one, and returns all that this takes.
func (s *Set) compileEnclosing(ctx context.Context) map[schema.GroupKind]*definition.Compiled {
	c := s.request.newCompiler(s.known, s.Selection.Graphs)
	isCompiled := func(kind schema.GroupKind) bool { return s.compiler.Done()[kind] != nil || c.Done()[kind] != nil }
	for grew := true; grew; {
		grew = false
		for _, d := range s.known {
			if !isCompiled(d.GroupKind()) && slices.ContainsFunc(d.Header.Uses, func(gvk schema.GroupVersionKind) bool { return isCompiled(gvk.GroupKind()) }) {
				c.Compile(ctx, d)
				grew = true
			}
		}
	}
	return c.Done()
}

// Baselines returns the cluster's own graph for each file's definition that differs
// from it. It leaves out a graph that does not compile.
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
		if baseline := c.Compile(ctx, rgd.Definition.Stored()); baseline.Graph != nil {
			if resolved, err := s.ResolveCRD(ctx, baseline); err == nil {
				baselines[kind] = resolved
			}
		}
	}
	return baselines
}
