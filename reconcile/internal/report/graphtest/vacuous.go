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

// checkAbsences reports a test that expects the absence of a field which the kind does not have, as that
// could never fail. in is the path of fields in the object. In the test, that path is relative to at.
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
				s.addMistake(slices.Concat(at, path), v.Hint, "%s, so this check passes whatever the RGD does", v)
			}
			schema = inner
		}
	})
}

// checkUnknownFields reports a misspelt field where a rejection is expected. The "unknown field" error could match by accident.
func (s *source) checkUnknownFields(rgd *definition.Compiled, at field.Path, instance map[string]any, refused string) {
	if refused == "" {
		return
	}
	admitter, err := rgd.Admitter()
	if err != nil { // running the case reports the error
		return
	}
	for _, v := range admitter.Undeclared(instance) {
		if !strings.HasPrefix(v.String(), refused) {
			s.addMistake(slices.Concat(at, v.Path), strings.TrimPrefix(v.Hint+" To test for that, write refused: unknown field", " "), "%s, so it is refused whatever its value", v)
		}
	}
}

// checkUpgrade reports a new RGD that replaces no RGD and that no node uses, as the step would still test the old RGD.
func (s *source) checkUpgrade(at field.Path, before, after *offline.Fixture) {
	for _, added := range after.Graphs {
		uses := func(rgd *definition.Compiled) bool {
			return slices.ContainsFunc(rgd.Graph.Nodes(), func(n *graph.Node) bool { return n.Kind.GVK.GroupKind() == added.GroupKind() })
		}
		if before.Graph(added.GroupKind()) == nil && !slices.ContainsFunc(after.Graphs, uses) {
			s.addMistake(at, "an upgraded RGD must keep its name and its kind", "%s replaces no earlier RGD, and no node uses its kind", added.Name())
		}
	}
}
