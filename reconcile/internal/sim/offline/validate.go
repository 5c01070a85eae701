package offline

import (
	"context"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// Validate returns every mistake and warning in the documents and in the children of their instances, in order.
func Validate(ctx context.Context, opts api.Options) *api.Findings {
	in, err := load(ctx, input.Request{Options: opts})
	if err != nil {
		return &api.Findings{Diagnostics: []api.Diagnostic{{Severity: api.SeverityError, Message: err.Error()}}}
	}
	diagnostics := in.set.Diagnostics(ctx)
	if in.set.Unselected != nil && api.Invalid(diagnostics) == nil {
		diagnostics = slices.Insert(diagnostics, 0, api.Diagnostic{Severity: api.SeverityError, Message: in.set.Unselected.Error()})
	}

	r := newReview(in)
	for _, rgd := range in.chosen {
		if unknown := rgd.UncheckedSchema(); unknown != "" {
			r.leaveOut(unknown)
		}
	}
	for _, key := range in.keys {
		switch rgd, doc := in.graphs[key.Kind], in.set.Selection.Documents[key]; {
		case !rgd.KnowsInstances():
			r.leaveOut("the instances of " + rgd.Name() + ", as its schema has mistakes")
		case rgd.Graph == nil:
			r.leaveOut("the children of " + rgd.Name() + ", as its definition has mistakes")
		case !rgd.Accepts(doc):
			r.leaveOut("the children of the instances that are named above")
		default:
			if pin, _ := object.PinOf(doc.Object); pin.Number > 0 {
				r.leaveOut("the revisions that instances are pinned to, which only a cluster has; the given definition stands in")
			}
			r.checkInstance(ctx, doc.Object, 0)
		}
	}
	diagnostics = slices.Concat(diagnostics, in.set.LongNames(), r.diagnostics(), r.unusedStandIns())
	api.SortByPosition(diagnostics)
	return &api.Findings{Diagnostics: diagnostics, Unchecked: r.unchecked}
}
