package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// An Assertion is a boolean expression over a graph's variables that comes from outside the definition.
type Assertion struct{ test slot }

// Asserter returns a function that compiles assertions, in the syntax of [Scope.Eval]. The function is not safe for concurrent use.
func (g *Graph) Asserter(kro *dialect.Dialect) func(text string) (Assertion, error) {
	env, done := g.envFor(kro), map[string]Assertion{}
	return func(text string) (Assertion, error) {
		if a, found := done[text]; found {
			return a, nil
		}
		x, issue := compileAdHoc(env, text)
		switch {
		case issue != nil:
			return Assertion{}, errors.New(strings.TrimSuffix(issue.Message+"; "+issue.Hint, "; "))
		case !x.Type.IsBool() && !x.Type.Unwrapped().IsDyn():
			return Assertion{}, fmt.Errorf("it is %s, want a bool", x.Type)
		case len(x.Variables) == 0:
			return Assertion{}, errors.New("it reads neither schema nor a node, so it does not test the RGD")
		}
		done[text] = Assertion{slot{expression: x}}
		return done[text], nil
	}
}

// WhyNot evaluates an assertion. It returns "" if the assertion holds, and otherwise an explanation that shows the operands.
func (s *Scope) WhyNot(ctx context.Context, a Assertion) string {
	result, err := s.evaluate(ctx, a.test.expression)
	switch {
	case err != nil:
		return s.walk.redact(brief(a.test.expression.Code())) + ": " + err.Error()
	case result.JSON == true:
		return ""
	}
	return s.walk.redact(s.walk.evaluator(&NodeResult{}).explainTest(a.test, s.vars, nil))
}

// A Test is an entry of a node's includeWhen or readyWhen.
type Test struct {
	// Path starts at the root of the definition.
	Path field.Path
	// Name is a short label, such as readyWhen[0].
	Name string
}

// Tests returns the node's includeWhen entries, followed by its readyWhen entries.
func (n *Node) Tests() []Test {
	return mapped(slices.Concat(n.includeWhen, n.readyWhen), func(s slot) Test {
		return Test{s.path, label(s.path).String()}
	})
}

// Path locates the node in the definition.
func (n *Node) Path() field.Path { return n.path }

func (w *walk) reportTest(test slot, holds bool) {
	if w.options.Judged != nil {
		w.options.Judged(test.path, holds)
	}
}
