package assess

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// documentManager is the field manager of the instances that the user gives.
const documentManager = "kubectl-rgd"

// ChildApplier returns the applier for children of a kind, with kro's field manager.
func ChildApplier(kind *kinds.Kind) delta.Applier {
	return delta.Applier{Kind: kind, Manager: applyset.ChildManager}
}

// DocumentApplier returns the applier for instances that come from the user's documents.
func DocumentApplier(rgd *definition.Compiled) delta.Applier {
	return delta.Applier{Kind: rgd.Graph.Kind(), Manager: documentManager}
}

// Forecast predicts the response to an apply without asking the server. live may be nil. Values that a
// server allocates for a new object are unknown. An existing object keeps its resourceVersion.
func Forecast(by delta.Applier, desired, live map[string]any) graph.Observed {
	observed := graph.Observed{Object: by.Forecast(desired, live), Forecast: true}
	if live == nil {
		observed.Object, observed.Open = delta.MarkAllocated(by.Kind, desired, observed.Object), hasUnknownDefaults(by.Kind)
	}
	return observed
}

// hasUnknownDefaults reports whether the server may add defaults that no CRD schema describes.
func hasUnknownDefaults(kind *kinds.Kind) bool { return kind.Builtin || kind.Schema == nil }

// AsForecast is the [Observer] of a command that does not ask the server.
func AsForecast(_ context.Context, c *Child) graph.Observed {
	if !c.Action.IsChange() {
		return c.AsLive()
	}
	observed := Forecast(c.Applier(), c.Desired(), object.Unwrap(c.Live))
	if c.Live != nil {
		for _, name := range []string{"resourceVersion", "generation"} {
			observed.Object = object.MetadataPath(name).With(observed.Object, field.Unknown)
		}
	}
	return c.MarkSimulated(observed)
}

// ForecastInstance returns the instance that results from applying document to live, which may be nil.
func ForecastInstance(rgd *definition.Compiled, document, live *unstructured.Unstructured) *unstructured.Unstructured {
	applier, applied := DocumentApplier(rgd), object.Authored(document)
	return AfterWrite(applier.Kind, applied, applier.Forecast(applied, object.Unwrap(live)), live)
}

// AfterWrite completes the forecast of a write to an instance with the metadata that a server sets. live may be nil.
func AfterWrite(kind *kinds.Kind, applied, forecast map[string]any, live *unstructured.Unstructured) *unstructured.Unstructured {
	generation := int64(1)
	if live == nil {
		forecast = delta.MarkAllocated(kind, applied, forecast)
	} else if generation = live.GetGeneration(); object.Digest(forecast["spec"]) != object.Digest(live.Object["spec"]) {
		generation++
	}
	return object.Wrap(object.MetadataPath("generation").With(forecast, generation))
}
