package graph

import (
	"context"
	"reflect"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// A mapLoop is an expression that has looped over a map with several keys, and the value that it gave.
type mapLoop struct {
	slot  slot
	value any
}

// UnorderedValue returns the place in the node of a value that depends on the order of a map's keys, such as
// spec.env or forEach[0].name. We walk a map in key order and kro in no fixed order, so kro renders that value differently each time.
func (c Child) UnorderedValue(ctx context.Context) (at field.Path, found bool) {
	if c.source == nil {
		return nil, false
	}
	for _, loop := range c.source.mapLoops {
		reversed, failure := loop.slot.expression.EvalReversingMaps(ctx, c.source.scope, &expr.Budget{Limit: c.source.walk.graph.costLimit})
		if failure == nil && !reflect.DeepEqual(reversed.JSON, loop.value) {
			return label(loop.slot.path), true
		}
	}
	return nil, false
}
