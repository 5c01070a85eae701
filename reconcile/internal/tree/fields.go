package tree

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/survey"
)

// fields lists what the graph declares of a live object, also behind a node that is not ready.
func (b *builder) fields(ctx context.Context, live *unstructured.Unstructured) (fields []api.Field) {
	if b.instance.Blueprint.Graph == nil {
		return nil
	}
	if b.ahead == nil {
		b.ahead = b.instance.Walk(ctx, survey.View{Speculate: true})
	}
	child := b.ahead.Child(object.KeyOf(live))
	if child == nil || child.Action == survey.Yield {
		return nil
	}
	if child.Action == survey.Recreate { // it has not been compared
		child.Changes = survey.ChildApplier(child.Kind()).Compare(child.Desired, live.Object).Changes
	}
	m := child.Mask(b.assessment.Mask.WithRedactor(b.ahead.Redact))
	for _, d := range child.Declared() {
		origin, path := child.Explain(d.Change, m), d.Change.Template
		if isImplied := len(path) == 1 && (path[0].Key == "apiVersion" || path[0].Key == "kind") ||
			path.HasPrefix(object.MetadataPath("namespace")) && !child.Node().OwnNamespace; isImplied {
			continue
		}
		shown := m.Field(d.Change, child.Changes)
		fields = append(fields, api.Field{
			Path: shown.Path, Live: shown.Live, Desired: shown.Desired, Differs: d.Change.Overlaps(child.Changes), Managers: d.Managers, Origin: origin,
		})
	}
	return fields
}
