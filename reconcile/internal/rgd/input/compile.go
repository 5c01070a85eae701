package input

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// Compile returns the chosen graphs in order, and a map by kind that also holds the graphs nested in them.
//
// They are compiled together because other definitions affect which fields are secret. A field that is secret in the cluster's RGD
// or in one of its revisions stays secret, whatever a file says. So does a field that an enclosing graph, chosen or not, fills with a secret.
func (s *Set) Compile(ctx context.Context) (chosen []*definition.Compiled, all map[schema.GroupKind]*definition.Compiled) {
	for _, d := range s.Selection.Graphs {
		chosen = append(chosen, s.compiler.Compile(ctx, d))
	}
	if s.baselines == nil {
		s.baselines = s.compileBaselines(ctx)
		s.compiler.InheritSecrets(ctx, s.compileEnclosing(ctx))
	}
	return chosen, s.compiler.Done()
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

// ResolveCRD calls [definition.Compiled.ResolveCRD] with the set's source, or resolves against the CRDs of [Request.Before] if set.
func (s *Set) ResolveCRD(ctx context.Context, rgd *definition.Compiled) (*definition.Compiled, error) {
	before := s.request.Before
	if before == nil {
		return rgd.ResolveCRD(ctx, s.request.Source)
	}
	if earlier := definition.ByKind(before.known, rgd.GroupKind()); earlier != nil {
		return rgd.ResolveCRDAfter(before.compiler.Compile(ctx, earlier)), nil
	}
	return rgd, nil
}

// Unchosen returns the graphs that are not chosen, for teardown only: any of them may be nested in an instance. The graphs that a
// chosen graph is known to use are compiled, so that their children are deleted in order.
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
		others[d.GroupKind()].CRDState.Served = true // it is only looked up for an existing instance
	}
	return others
}

// WrittenSecret says why the request's only definition may contain a secret value, or returns "".
func WrittenSecret(ctx context.Context, r Request) (string, error) {
	set, err := Load(ctx, r)
	if err != nil {
		return "", err
	}
	set.Compile(ctx)
	rgd := set.compiler.Compile(ctx, set.Given()[0])
	if rgd.Graph == nil {
		return "it does not compile, so the plugin cannot tell whether it contains secrets", rgd.Err
	}
	if place := rgd.Graph.WrittenSecret(); place != "" {
		return place + " may hold a secret's value", nil
	}
	return "", nil
}
