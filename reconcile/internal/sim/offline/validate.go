package offline

import (
	"context"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// Validate returns every mistake and warning in the documents, in their templates and in the children of their instances, in order.
// Different folders may hold different versions of an object, as in a repository with a folder for each cluster.
func Validate(ctx context.Context, opts api.Options) *api.Findings {
	opts = api.WithDefaults(opts)
	clusters, diagnostics := input.ByCluster(opts.Documents, opts.Namespace)
	r := newReview(nil)
	var workspaces []*workspace
	for _, opts.Documents = range clusters {
		in, err := load(ctx, input.Request{Options: opts})
		if err != nil {
			return &api.Findings{Diagnostics: []api.Diagnostic{{Severity: api.SeverityError, Message: err.Error()}}}
		}
		r.input, workspaces = in, append(workspaces, in)
		r.checkInstances(ctx)
		diagnostics = append(diagnostics, slices.Concat(in.set.Diagnostics(ctx), in.set.LongNames())...)
	}
	if api.Invalid(diagnostics) == nil && !slices.ContainsFunc(workspaces, func(in *workspace) bool { return in.set.Unselected == nil }) {
		diagnostics = append(diagnostics, api.Diagnostic{Severity: api.SeverityError, Message: workspaces[0].set.Unselected.Error()})
	}
	for _, r.input = range workspaces {
		r.checkTemplates(ctx)
		diagnostics = append(diagnostics, r.unusedStandIns()...)
	}
	var reported once.Set[api.Diagnostic]
	diagnostics = slices.DeleteFunc(slices.Concat(diagnostics, r.diagnostics(), schemaWarnings(workspaces)), func(d api.Diagnostic) bool { return !reported.Add(d) })
	api.SortByPosition(diagnostics)
	if len(r.untried) > 0 {
		r.leaveOut("the values of expressions in the RGDs that have no valid instance in the input: " + strings.Join(r.untried, ", "))
	}
	return &api.Findings{Diagnostics: diagnostics, Unchecked: r.unchecked}
}

func (r *review) checkInstances(ctx context.Context) {
	in := r.input
	for _, rgd := range in.chosen {
		if unknown := rgd.UncheckedSchema(); unknown != "" {
			r.leaveOut(unknown)
		}
	}
	for _, key := range in.keys {
		switch rgd, doc := in.graphs[key.Kind], in.set.Selection.Documents[key]; {
		case !rgd.KnowsInstances():
			r.leaveOut("the instances of " + rgd.Name() + ", because its schema has mistakes")
		case rgd.Graph == nil:
			r.leaveOut("the children of " + rgd.Name() + ", because the RGD has mistakes")
		case !rgd.Accepts(doc):
			r.leaveOut("the children of the instances that have mistakes")
		default:
			if pin, _ := object.PinOf(doc.Object); pin.Number > 0 {
				r.leaveOut("the revisions that instances are pinned to, which exist only in the cluster; the RGD in the input was used instead")
			}
			r.checkInstance(ctx, doc.Object, 0)
		}
	}
}
