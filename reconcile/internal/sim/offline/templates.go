package offline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// checkTemplates checks the templates that no instance has rendered, with their expressions unknown. Call it after all instances.
func (r *review) checkTemplates(ctx context.Context) {
	for _, rgd := range r.input.chosen {
		if rgd.Graph == nil {
			continue
		}
		var unrendered []string
		for _, node := range rgd.Graph.Nodes() {
			if node.External || !r.checked.Add(idOf(rgd, node)) {
				continue
			}
			for _, v := range assess.AdmitTemplate(node, r.input.set.Admitter(ctx, node.Kind.GVK), r.input.standInFor(node)) {
				at, offset := node.PathOf(v.Path), -1
				if _, found := v.Path.Get(node.Unrendered()); found && v.Message != "" {
					offset = 0
				}
				r.add(idOf(rgd, node), v.String(), api.Diagnostic{
					Severity: api.SeverityError, Position: rgd.Definition.PositionIn(at, offset), Graph: rgd.Name(), Node: node.ID,
					Path: at.String(), Message: fmt.Sprintf("the %s would be refused: %s", node.Kind.GVK.Kind, v), Hint: v.Hint,
				})
			}
			if node.HasExpressions() && !r.waiting.Has(idOf(rgd, node)) {
				unrendered = append(unrendered, node.ID)
			}
		}
		switch {
		case unrendered == nil:
		case r.tried.Has(rgd.Definition.Document.Object):
			r.leaveOut(fmt.Sprintf("the values of the expressions in %s of %s, which no instance in the input renders", strings.Join(unrendered, ", "), rgd.Name()))
		case !slices.Contains(r.untried, rgd.Name()):
			r.untried = append(r.untried, rgd.Name())
		}
	}
}

// standInFor returns the document that has the kind and the literal name of a node's template, which may only patch it, or nil.
func (in *workspace) standInFor(node *graph.Node) map[string]any {
	want := object.KeyOf(object.Wrap(node.Unrendered()))
	for _, doc := range in.opts.Documents {
		if doc.Object.GetName() == want.Name && object.KeyOf(doc.Object).Kind == want.Kind {
			return doc.Object.Object
		}
	}
	return nil
}

// schemaWarnings returns one finding for each kind without a schema, which is a mistake if no cluster can serve the kind.
// The last one has the command that saves their CRDs.
func schemaWarnings(workspaces []*workspace) (warnings []api.Diagnostic) {
	nodes, crds := map[schema.GroupVersionKind]sets.Set[api.Diagnostic]{}, sets.New[string]()
	for _, in := range workspaces {
		for _, rgd := range in.chosen {
			for gvk, warning := range rgd.Schemaless {
				if nodes[gvk] == nil {
					nodes[gvk] = sets.New[api.Diagnostic]()
				}
				nodes[gvk].Insert(warning)
				name := crd.Plural(gvk.Kind) + "." + gvk.Group
				if warning.Hint == "" && definition.ByKind(in.set.Known(), gvk.GroupKind()) == nil && len(validation.IsDNS1123Subdomain(name)) == 0 {
					crds.Insert(name)
				}
			}
		}
	}
	for gvk, ofKind := range nodes {
		all := slices.Collect(maps.Keys(ofKind))
		api.SortByPosition(all)
		if len(all) > 1 {
			all[0].Message += ", here and in " + phrase.Count(len(all)-1, "more node")
		}
		// The group of a CRD has a dot, so no CRD can supply a misspelt built-in kind.
		if _, isGone := kinds.Successor(gvk); isGone || all[0].Hint != "" && !strings.Contains(gvk.Group, ".") {
			all[0].Severity = api.SeverityError
		}
		warnings = append(warnings, all[0])
	}
	if api.SortByPosition(warnings); len(crds) > 0 {
		last := &warnings[len(warnings)-1]
		last.Hint = strings.TrimSpace(last.Hint + "\nto check the kinds without a schema, save their CRDs from a cluster, and add the file to the input:\n" +
			"  kubectl get crd " + strings.Join(sets.List(crds), " ") + " -o yaml > crds.yaml")
	}
	return warnings
}
