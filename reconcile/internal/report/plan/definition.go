package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	validationfield "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/divergence"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/rights"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// planDefinitions returns an entry for each given RGD that kro would reject or fail on, and notes required feature gates.
func (p *planner) planDefinitions(ctx context.Context) (entries []api.ObjectPlan) {
	for _, d := range p.source.set.Given() {
		rgd := p.source.graphs[d.GroupKind()]
		if rgd == nil || rgd.Graph == nil {
			continue
		}
		isEdit := rgd.IsDraft() || !d.InCluster() && !d.StoredUnknown && p.actsByKro(rgd) || slices.ContainsFunc(p.source.selected(d), func(live *unstructured.Unstructured) bool { return d.IsDraft(live.GetLabels()) })
		if isEdit || d.IsInactive() {
			for _, need := range rgd.Gates() {
				p.server.noteUnchecked("whether kro has the feature gate that %s needs: %s", rgd.Name(), need)
			}
		}
		entry := api.ObjectPlan{Object: d.Ref(), Cause: api.CauseDefinition}
		if entry.Message, entry.Kro = divergence.OfDefinition(p.asServed(ctx, rgd), isEdit); entry.Message != "" {
			entry.Action = api.ActionFail
		}
		if err := refusedMetadata(d); err != nil && p.actsByKro(rgd) {
			entry.Action, entry.Message = api.ActionFail, p.source.mask.Error(err)
		}
		if entry.Action == "" && !rgd.CRDState.Served {
			if err := p.checkRights(ctx, rgd, rgd.Graph.Kind(), rights.ToWatch(rgd.Graph.Kind()))(); err != nil {
				entry.Action, entry.Message = api.ActionFail, p.source.mask.Error(err)
			}
		}
		if entry.Action != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// refusedMetadata returns the error that a server would give for an RGD's name, labels or annotations, or nil.
func refusedMetadata(d *definition.Definition) error {
	doc := d.Document.Object
	metadata := &metav1.ObjectMeta{Name: doc.GetName(), Labels: doc.GetLabels(), Annotations: doc.GetAnnotations()}
	return validation.ValidateObjectMeta(metadata, false, validation.NameIsDNSSubdomain, validationfield.NewPath("metadata")).ToAggregate()
}

// asServed returns rgd for each version of kro that reconciles its planned instances, or else for that of a new instance.
func (p *planner) asServed(ctx context.Context, rgd *definition.Compiled) (serving []*definition.Compiled) {
	for _, kro := range p.kroVersionsOf(func(kind schema.GroupKind) bool { return kind == rgd.GroupKind() }) {
		serving = append(serving, rgd.As(kro))
	}
	switch {
	case serving != nil:
		return serving
	case !rgd.Definition.IsAsStored() && p.source.session != nil:
		rgd = rgd.ForNew(ctx, p.source.session.Catalog, p.opts.Namespace)
	}
	return []*definition.Compiled{rgd}
}
