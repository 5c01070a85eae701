package cluster

import (
	"context"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
)

// Inspect returns a CEL evaluator for the single selected instance and its live objects.
func Inspect(ctx context.Context, session *Session) (api.Evaluator, error) {
	f, err := List(ctx, session, OnlyValid)
	if err != nil {
		return nil, err
	}
	selection := f.Set.Selection
	key, err := selection.Only(f.Keys)
	if err != nil {
		return nil, err
	}
	rgd, live := f.Graphs[key.Kind], f.Live[key]
	subject := live
	if document := selection.Documents[key].Object; document != nil {
		subject = assess.ForecastInstance(rgd, document, live)
	}
	instance := f.Instance(ctx, rgd, subject)
	instance.Existence, instance.AssumeCRDs = assess.ExistenceOf(live), true
	return instance.Evaluator(ctx, assess.ForLiveObjects(assess.Fresh, session.InstanceShare()), selection.OwnerPath)
}
