package tree

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// fields lists the fields that the graph declares for an object, even if it depends on a node that is not ready.
func (b *builder) fields(ctx context.Context, key object.Key) (fields []api.Field) {
	if b.instance.Compiled.Graph == nil {
		return nil
	}
	if b.speculative == nil {
		b.speculative = b.instance.Walk(ctx, assess.ForExplain())
	}
	child := b.speculative.Child(key)
	if child == nil || child.Action == assess.Yield {
		return nil
	}
	if child.Action == assess.Recreate { // the walk does not compare a terminating object
		child.Changes = child.Applier().Compare(child.Desired(), child.Live.Object).Changes
	}
	m := child.Mask(b.assessment.Mask.WithRedactor(b.speculative.Redact))
	show, differing := m.Fields(child.Changes), delta.IndexOf(child.KnownChanges())
	for _, d := range child.Declared() {
		origin, path := child.Explain(d.Change, m), d.Change.Template
		if isImplied := len(path) == 1 && (path[0].Key == "apiVersion" || path[0].Key == "kind") ||
			path.HasPrefix(object.MetadataPath("namespace")) && !child.Node().OwnNamespace; isImplied {
			continue
		}
		shown := show(d.Change)
		fields = append(fields, api.Field{
			Path: shown.Path, Live: shown.Live, Desired: shown.Desired, Differs: child.Live == nil || differing.Overlaps(d.Change.Path), Managers: d.Managers, Origin: origin,
		})
	}
	return fields
}
