package graphtest

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// checkAbsences refuses to expect the absence of a field that the kind does not have: that could not fail.
// The fields lie at a path in the object, and at that path below at in the test.
func (s *source) checkAbsences(kind *kinds.Kind, at, in field.Path, fields map[string]any) {
	field.Leaves(fields, func(below field.Path, value any) {
		path := slices.Concat(in, below)
		if value != nil {
			return
		}
		schema := kind.MergeSchema()
		for i, step := range path {
			inner := schema.Below(step.Key).MergeSchema
			if inner == nil && schema != nil && kind.Schema != nil && len(schema.Fields) > 0 {
				v := crd.UndeclaredField(path[:i+1], slices.Collect(maps.Keys(schema.Fields)))
				s.refuse(slices.Concat(at, path), v.Hint, "%s, so it is absent whatever the graph does", v)
			}
			schema = inner
		}
	})
}

// checkSlips keeps a misspelt field from passing for the refusal that is wanted: its message has the field's name too.
func (s *source) checkSlips(rgd *definition.Compiled, at field.Path, instance map[string]any, refused string) {
	if refused == "" {
		return
	}
	admitter, err := rgd.Admitter()
	if err != nil { // then the case fails with that
		return
	}
	for _, v := range admitter.Undeclared(instance) {
		if !strings.HasPrefix(v.String(), refused) {
			s.refuse(slices.Concat(at, v.Path), strings.TrimPrefix(v.Hint+" If that is the test, write refused: unknown field", " "), "%s, so it is refused whatever its value", v)
		}
	}
}

// checkUpgrade refuses a definition that replaces none and that none uses, as the step would test the old one.
func (s *source) checkUpgrade(at field.Path, before, after *offline.Fixture) {
	for _, added := range after.Graphs {
		uses := func(rgd *definition.Compiled) bool {
			return slices.ContainsFunc(rgd.Graph.Nodes(), func(n *graph.Node) bool { return n.Kind.GVK.GroupKind() == added.GroupKind() })
		}
		if before.Graph(added.GroupKind()) == nil && !slices.ContainsFunc(after.Graphs, uses) {
			s.refuse(at, "an upgrade keeps the name and the kind", "%s replaces no definition, and no node uses its kind", added.Name())
		}
	}
}
