package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// Status evaluates the definition's status after the walk. Builtin holds the built-in conditions that runtime.condition reads.
func (r *Result) Status(builtin []Condition) Status {
	var status Status
	status.Fields, status.Err = r.walk.project()
	if r.walk.graph.HasConditions() {
		r.walk.conditions(&status, builtin)
	}
	return status
}

// ReadByStatus returns the variables that the expressions of a status field, such as status.url, read.
func (g *Graph) ReadByStatus(at field.Path) (variables []string) {
	if p, written := g.status.root.locate(at[1:], nil); p.isSlot || len(written) == len(at[1:]) {
		p.eachSlot(func(i int) {
			variables = append(variables, mapped(g.status.slots[i].expression.Variables, func(m expr.Mention) string { return m.Name })...)
		})
	}
	return variables
}

// statusEvaluator returns an evaluator that ignores cancellation, because the status is still needed after a deadline.
func (w *walk) statusEvaluator() *evaluator {
	run := w.evaluator(&NodeResult{})
	run.ctx = context.WithoutCancel(w.ctx)
	return run
}

// statusScope extends the walk's scope. Some kro versions bind {} for a node that has no object and is not a collection.
func (w *walk) statusScope() *expr.Scope {
	scope := w.scope.Child()
	if !w.options.KroVersion.AbsentIsEmpty {
		return scope
	}
	for _, s := range w.graph.status.slots {
		for _, read := range s.expression.Variables {
			_, bound := scope.Lookup(read.Name)
			if n := w.graph.Node(read.Name); n != nil && !bound && !n.Collection {
				scope.Bind(n.ID, expr.View{Schema: n.schema}.Of(Object{}))
			}
		}
	}
	return scope
}

// project returns the status fields that have a value, and the first hard error.
func (w *walk) project() (fields Object, err error) {
	run, scope, status := w.statusEvaluator(), w.statusScope(), w.graph.status
	values, present := make([]any, len(status.slots)), make([]bool, len(status.slots))
	var size expr.Size
	for i, s := range status.slots {
		result, stop := run.evalInto(s, scope, &size)
		values[i], present[i] = result.JSON, stop == nil
		if stop != nil && stop.state != Pending && err == nil {
			err = errors.New(stop.why)
		}
	}
	value, _ := status.root.project(values, present)
	if fields = field.At[Object](value); fields == nil {
		fields = Object{}
	}
	delete(fields, "state")
	delete(fields, "conditions")
	return fields, err
}

// project is like fill, but omits pending values and null fields, which the server would drop. A pending list item becomes null if a
// later item has a value.
func (p *piece) project(values []any, present []bool) (value any, found bool) {
	switch {
	case p.isSlot:
		return values[p.slot], present[p.slot]
	case p.fields != nil:
		object := Object{}
		for key, inner := range p.fields {
			value, ok := inner.project(values, present)
			found = found || ok
			if ok && value != nil {
				object[key] = value
			}
		}
		return object, found
	}
	list, length := make([]any, len(p.items)), 0
	for i, inner := range p.items {
		if value, ok := inner.project(values, present); ok {
			list[i], length = value, i+1
		}
	}
	return list[:length], length > 0
}

func (w *walk) conditions(status *Status, builtin []Condition) {
	instance, _ := w.scope.Lookup(instanceVariable)
	run, scope := w.statusEvaluator(), w.statusScope().Bind(instanceVariable, instance.WithConditions(builtin))
	var failures []string
	count, secret := map[string]int{}, false
	for _, s := range w.graph.conditions {
		conditions, stop := run.conditionsOf(s, scope)
		if stop != nil && stop.state == Broken {
			failures = append(failures, stop.why)
		} else if stop != nil && stop.state == Pending && s.expression.ConditionType == "Ready" {
			status.ReadyPending = stop.why
		}
		for _, c := range conditions {
			count[c.Type]++
		}
		status.Incomplete, secret = status.Incomplete || stop != nil, secret || s.expression.ConditionType == "" && run.readsSecret(s)
		status.Conditions = append(status.Conditions, conditions...)
	}
	for _, name := range sortedKeys(count) {
		if count[name] > 1 && secret {
			failures = append(failures, "status.conditions: two conditions have one type"+expr.HiddenDetails)
		} else if count[name] > 1 {
			failures = append(failures, fmt.Sprintf("status.conditions: %d conditions have the type %s", count[name], summary(name)))
		}
	}
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c Condition) bool { return count[c.Type] > 1 })
	if len(failures) > 0 {
		status.Incomplete, status.ConditionErr = true, errors.New(strings.Join(failures, "; "))
	}
}

func (e *evaluator) conditionsOf(s slot, scope *expr.Scope) ([]Condition, *halt) {
	result, stop := e.eval(s, scope)
	if stop != nil {
		return nil, stop
	}
	if result.Partial {
		return nil, deferred(s.path, label(s.path).String())
	}
	conditions, err := result.Conditions()
	if err != nil {
		return nil, broken(s.path, "%s: %v", label(s.path), err)
	}
	return conditions, nil
}
