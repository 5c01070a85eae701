package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// changeOf returns what a GitOps tool will apply, or nil if the user asks what reconcile -f would do with the documents.
func changeOf(opts api.DiffOptions) *input.Change {
	if opts.By == api.ActorReconcile && !opts.IsMerge() {
		return nil
	}
	return input.NewChange(opts)
}

// actsByKro reports whether kro is the one who will reconcile a graph's instances.
func (p *planner) actsByKro(rgd *definition.Compiled) bool {
	byKro, _ := p.actors.Get(rgd.GroupKind(), func() (bool, error) {
		if p.opts.By != "" {
			return p.opts.By == api.ActorKro, nil
		}
		d := rgd.Definition
		return p.opts.IsMerge() || d.MayBeKros(rgd.CRDState.CRDLabels()) ||
			slices.ContainsFunc(p.source.selected(d), func(live *unstructured.Unstructured) bool { return d.MayBeKros(live.GetLabels()) }), nil
	})
	return byKro
}
