package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// A halt says why the evaluation of a node or a status field stopped.
type halt struct {
	state  State // Pending, Deferred, Broken, or Failed if the walk was cancelled
	why    string
	path   field.Path
	offset int
	// waitsOn holds the ids of the nodes whose data is missing.
	waitsOn []string
}

func broken(at field.Path, format string, args ...any) *halt {
	return &halt{state: Broken, why: fmt.Sprintf(format, args...), path: at}
}

func deferred(at field.Path, what string) *halt {
	return &halt{state: Deferred, why: what + " is known after apply", path: at}
}

// stop records a halt, and returns false for the caller to pass on.
func (r *NodeResult) stop(h *halt) bool {
	r.State, r.Why, r.Path, r.Offset, r.WaitsOn = h.state, h.why, h.path, h.offset, h.waitsOn
	return false
}

// An evaluator evaluates the expressions of one node, or of the status, under a shared cost budget.
type evaluator struct {
	*walk
	ctx    context.Context
	node   *Node
	held   bool
	budget expr.Budget
}

func (w *walk) evaluator(r *NodeResult) *evaluator {
	return &evaluator{walk: w, ctx: w.ctx, node: r.Node, held: r.HeldBy != "", budget: expr.Budget{Limit: w.graph.costLimit}}
}

func (e *evaluator) eval(s slot, scope *expr.Scope) (expr.Result, *halt) {
	return e.evalInto(s, scope, nil)
}

// evalInto is like eval for a field of an object. It adds the size of the result to the object's size.
func (e *evaluator) evalInto(s slot, scope *expr.Scope, object *expr.Size) (expr.Result, *halt) {
	result, failure := s.expression.EvalInto(e.ctx, scope, &e.budget, object)
	switch {
	case failure == nil:
		return result, nil
	case e.ctx.Err() != nil:
		return result, &halt{state: Failed, why: e.ctx.Err().Error(), path: s.path}
	case e.held && e.mayPassLater(s, scope, failure):
		return expr.UnknownResult(), nil
	case failure.Missing:
		return result, &halt{state: Pending, why: e.explainMissing(s, scope, failure), path: s.path, offset: failure.Part.Offset, waitsOn: e.waitsOn(s, scope, failure)}
	}
	culprit := label(s.path).String()
	if s.expression.HasSeveralParts() {
		culprit += ": " + e.failedCode(s, failure)
	}
	stop := broken(s.path, "%s: %s", culprit, e.explainError(s, scope, failure))
	stop.offset = failure.Part.Offset
	return result, stop
}

// waitsOn returns the ids of the nodes that a missing-data error may refer to.
func (e *evaluator) waitsOn(s slot, scope *expr.Scope, failure *expr.Error) (ids []string) {
	reads := s.expression.Reads
	if read, ok := absentRead(s, scope, failure); ok {
		reads = []expr.Read{read}
	}
	for _, read := range reads {
		if e.graph.byID[read.Variable] != nil && !slices.Contains(ids, read.Variable) {
			ids = append(ids, read.Variable)
		}
	}
	return ids
}

// mayPassLater reports whether a failure may be due to a node that is not ready yet.
func (e *evaluator) mayPassLater(s slot, scope *expr.Scope, failure *expr.Error) bool {
	notReady := func(read expr.Read) bool {
		n := e.graph.byID[read.Variable]
		return n != nil && e.results[n.index].State != Ready
	}
	if !failure.Missing {
		return slices.ContainsFunc(s.expression.Reads, func(read expr.Read) bool {
			return notReady(read) && read.Path.Overlaps(field.Keys("status"))
		})
	}
	if read, ok := absentRead(s, scope, failure); ok {
		return notReady(read)
	}
	return slices.ContainsFunc(s.expression.Reads, notReady)
}

// evalTest evaluates an includeWhen or readyWhen entry. The result must be a bool or unknown, or null if mayBeEmpty is set.
func (e *evaluator) evalTest(test slot, scope *expr.Scope, mayBeEmpty bool) (expr.Result, *halt) {
	result, stop := e.eval(test, scope)
	if _, ok := result.JSON.(bool); ok || stop != nil || result.Unknown || result.JSON == nil && mayBeEmpty {
		return result, stop
	}
	got := expr.JSONType(result.JSON)
	if expr.IsOmitted(result.JSON) {
		got = "omit()"
	}
	return result, broken(test.path, "%s: %s is %s, want a bool", label(test.path), brief(test.expression.Code()), got)
}

// label shortens an expression's path for a message, making it relative to its template, its resource or spec.schema.
func label(at field.Path) field.Path {
	if at.HasPrefix(schemaPath) {
		return at[len(schemaPath):]
	}
	if at = subject(nil, at); at[0].Key == "template" {
		return at[1:]
	}
	return at
}
