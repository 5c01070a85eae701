package graph

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/redact"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// A walk is the state of one pass over a graph. While callbacks run, each changes only its own outcomes.
type walk struct {
	ctx      context.Context
	graph    *Graph
	options  WalkOptions
	instance Object
	// scope binds the instance, and each node once it has been observed.
	scope   *expr.Scope
	results []NodeResult
	// redactor masks the secrets that the walk has seen.
	redactor func(string) string
}

// Walk renders the nodes for an instance, which must already be pruned and defaulted. It renders a whole level of dependencies, runs
// the callbacks for that level, and waits for them. If a node fails to render, the walk ends before the callbacks of its level,
// unless it is speculating or the kro version continues after a failure.
func (g *Graph) Walk(ctx context.Context, instance Object, options WalkOptions) *Result {
	options.KroVersion = cmp.Or(options.KroVersion, dialect.Default)
	w := &walk{ctx: ctx, graph: g, options: options, instance: instance, results: make([]NodeResult, len(g.nodes))}
	w.redactor = redact.New(w.sensitiveValues)
	w.bindInstance()
	for i, n := range g.nodes {
		w.results[i] = NodeResult{Node: n, State: Pending}
	}
	for _, level := range g.levels {
		if broken := w.walkLevel(level); broken != nil {
			w.markUnreached(broken)
			break
		}
	}
	w.explainFailures()
	return &Result{Nodes: w.results, walk: w}
}

// bindInstance starts a scope in which no node is bound yet.
func (w *walk) bindInstance() {
	view := expr.View{Schema: w.graph.instance, Forecast: w.options.Forecast}
	w.scope = new(expr.Scope).Child().Bind(instanceVariable, view.Of(field.Keys("status").Without(w.instance)))
}

// walkLevel renders and observes one level. It returns the Broken node that ends the walk, or nil.
func (w *walk) walkLevel(level []*Node) *Node {
	var rendered []*NodeResult
	for _, n := range level {
		if r := &w.results[n.index]; w.shouldRender(r) && w.render(r) {
			rendered = append(rendered, r)
		}
	}
	continues := w.options.Speculate || w.options.KroVersion.GoesOnAfterFailure
	if i := slices.IndexFunc(level, func(n *Node) bool { return w.results[n.index].State == Broken }); i >= 0 && !continues {
		return level[i]
	}
	w.runCallbacks(rendered)
	for _, r := range rendered {
		w.evaluateReadiness(r)
	}
	for _, n := range level {
		w.bind(&w.results[n.index])
	}
	return nil
}

// markUnreached records why the remaining nodes were not reached after a Broken node ended the walk.
func (w *walk) markUnreached(broken *Node) {
	for i := range w.results {
		if r := &w.results[i]; r.State == Pending && r.Why == "" {
			r.Outcomes, r.BlockedBy, r.Why = nil, broken.ID, fmt.Sprintf("not reached, as an expression of %s failed", broken.ID)
		}
	}
}

// runCallbacks runs the callback for every child and reference of a level, and waits for all of them.
func (w *walk) runCallbacks(rendered []*NodeResult) {
	var calls []func()
	for _, r := range rendered {
		if r.Node.External {
			calls = append(calls, func() { r.Outcomes = w.readReference(r.reference) })
		}
		for i := range r.Outcomes {
			calls = append(calls, func() { w.observeChild(&r.Outcomes[i]) })
		}
	}
	var taken atomic.Int64
	work := func() {
		for n := taken.Add(1); n <= int64(len(calls)); n = taken.Add(1) {
			calls[n-1]()
		}
	}
	var workers sync.WaitGroup
	for range min(w.options.Parallel, len(calls)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

// readReference returns the members of an externalRef. A missing or unreadable reference gets one member without an object.
func (w *walk) readReference(ref Reference) []Outcome {
	var found []Object
	err := w.ctx.Err()
	if err == nil && w.options.Reference != nil {
		found, err = w.options.Reference(w.ctx, ref)
	}
	if err != nil || len(found) == 0 && !ref.Node.Collection {
		return []Outcome{{Observed: Observed{Err: err}}}
	}
	return mapped(found, func(object Object) Outcome {
		return Outcome{Observed: Observed{Object: object, Forecast: w.options.Forecast || w.options.Speculate}}
	})
}

func (w *walk) observeChild(m *Outcome) {
	if m.Observed.Err = w.ctx.Err(); m.Observed.Err == nil && w.options.Child != nil {
		m.Observed = w.options.Child(w.ctx, m.Child)
	}
}

// bind gives a node's variable its value, or leaves it unbound.
func (w *walk) bind(r *NodeResult) {
	var values []expr.Value
	for _, m := range r.Outcomes {
		if m.Observed.Object != nil {
			view := viewOf(r.Node, m.Observed)
			view.StatusPending = w.options.Speculate && !m.Ready && !r.keepsLive
			values = append(values, view.Of(m.Observed.Object))
		} else if w.options.Speculate && !r.Node.External {
			values = append(values, expr.Unknown())
		}
	}
	switch {
	case r.Node.Collection && (len(values) > 0 || r.Rendered):
		w.scope.Bind(r.Node.ID, expr.ListOf(values))
	case len(values) > 0:
		w.scope.Bind(r.Node.ID, values[0])
	case r.State == Deferred, w.options.Speculate && r.State != Excluded:
		w.scope.Bind(r.Node.ID, expr.Unknown())
	}
}

func viewOf(n *Node, observed Observed) expr.View {
	return expr.View{Schema: n.schema, Forecast: observed.Forecast, Open: observed.Forecast && observed.Open}
}

// explainFailures formats the callbacks' errors. It runs last, when every secret that must be masked is known.
func (w *walk) explainFailures() {
	for i := range w.results {
		r := &w.results[i]
		for j := range r.Outcomes {
			if m := &r.Outcomes[j]; m.Observed.Err != nil {
				m.Why = oneLine(w.redact(m.Observed.Err.Error()))
				r.Why = cmp.Or(r.Why, m.Why)
			}
		}
	}
}
