package input

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// WrittenSecret says why the request's only definition may contain a secret value, or returns "".
func WrittenSecret(ctx context.Context, r Request) (string, error) {
	set, err := Load(ctx, r)
	if err != nil {
		return "", err
	}
	set.Compile(ctx)
	rgd := set.compiler.Compile(ctx, set.Given()[0])
	if rgd.Graph == nil {
		return "it does not compile, so its secrets cannot be told", rgd.Err
	}
	if place := rgd.Graph.WrittenSecret(); place != "" {
		return place + " may hold a secret's value", nil
	}
	return "", nil
}

// compileEnclosing uses a separate compiler for every graph that nests an already compiled graph, and returns all that it compiled.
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
