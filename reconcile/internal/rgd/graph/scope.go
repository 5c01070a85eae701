package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// listedFields bounds how many field names a message about a missing field lists.
const listedFields = 30

// A Scope evaluates ad hoc expressions against the objects of a walk. It masks secrets, and is not safe for concurrent use.
type Scope struct {
	walk *walk
	env  func() *expr.Env
	vars *expr.Scope
	// harmless holds, by node id, the strings that the node's template has only outside its sensitive fields.
	harmless map[string]map[string]bool
}

// Scope returns a scope with the same variables as the walk, including unknown values.
func (r *Result) Scope() *Scope {
	w := r.walk
	s := &Scope{walk: w, vars: w.scope, harmless: map[string]map[string]bool{}}
	s.env = sync.OnceValue(func() *expr.Env { return w.graph.envFor(w.options.KroVersion) })
	for _, result := range r.Nodes {
		s.harmless[result.Node.ID] = harmlessTexts(result.Node, mapped(result.Outcomes, func(m Outcome) Object { return m.Child.Object })...)
	}
	return s
}

// envFor returns an environment that declares the instance and every node.
func (g *Graph) envFor(kro *dialect.Dialect) *expr.Env {
	base := expr.NewEnv(dialect.Preferring(kro)...)
	variables := map[string]expr.Type{instanceVariable: base.TypeOf(g.instance)}
	for _, n := range g.nodes {
		variables[n.ID] = n.typeIn(base)
	}
	return base.With(variables)
}

// LiveScope returns a scope that binds only existing objects. Unreached holds the objects of the nodes that were not rendered.
func (r *Result) LiveScope(unreached map[string][]Object) *Scope {
	s := r.Scope()
	instance, _ := s.vars.Lookup(instanceVariable)
	s.vars = new(expr.Scope).Child().Bind(instanceVariable, instance)
	for _, result := range r.Nodes {
		n, objects, whole := result.Node, unreached[result.Node.ID], true
		if result.Rendered {
			objects = nil
			for _, m := range result.Outcomes {
				if m.Observed.Object != nil {
					objects = append(objects, m.Observed.Object)
				}
				whole = whole && (m.Observed.Object != nil || m.Observed.Err == nil)
			}
		}
		values := mapped(objects, func(o Object) expr.Value { return expr.View{Schema: n.schema}.Of(o) })
		switch {
		case !whole:
		case n.Collection && (result.Rendered || len(values) > 0):
			s.vars.Bind(n.ID, expr.ListOf(values))
		case len(values) > 0:
			s.vars.Bind(n.ID, values[0])
		}
	}
	return s
}

// Eval evaluates CEL code, with or without ${...} around it, or a string that contains several ${...}.
func (s *Scope) Eval(ctx context.Context, text string) (any, error) {
	x, issue := compileAdHoc(s.env(), text)
	if issue != nil {
		return nil, s.explainIssue(x, *issue)
	}
	result, err := s.evaluate(ctx, x)
	if err != nil {
		return nil, err
	}
	return s.maskValue(result.JSON, nil, s.secretsIn(x), strings.Contains(text, managedFields)), nil
}

// evaluate masks secrets in the error, but not in the result.
func (s *Scope) evaluate(ctx context.Context, x *expr.Expression) (expr.Result, error) {
	run := s.walk.evaluator(&NodeResult{})
	result, failure := x.Eval(ctx, s.vars, &run.budget)
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case failure != nil:
		if read, found := absentRead(slot{expression: x}, s.vars, failure); found && failure.Missing {
			return result, errors.New(s.explainAbsence(read))
		}
		return result, errors.New(s.walk.redact(run.explainError(slot{expression: x}, s.vars, failure)))
	case expr.IsOmitted(result.JSON):
		return result, errors.New("omit() has no value: it leaves a field out")
	}
	return result, nil
}

// compileAdHoc compiles code from outside the definition. It also returns the first mistake, or nil.
func compileAdHoc(env *expr.Env, text string) (*expr.Expression, *expr.Issue) {
	text = strings.TrimSpace(text)
	x, issues := env.CompileBare(text)
	if !x.Valid() && strings.Contains(text, "${") {
		if inText, own := env.Compile(text); inText != nil {
			x, issues = inText, own
		}
	}
	if i := slices.IndexFunc(issues, func(issue expr.Issue) bool { return !issue.Warning }); i >= 0 {
		return x, &issues[i]
	}
	return x, nil
}

func (s *Scope) explainIssue(x *expr.Expression, issue expr.Issue) error {
	detail := issue.Hint
	if issue.Undeclared != "" {
		detail = "the variables are: " + phrase.Some(s.Members(context.Background(), ""), listedFields)
	}
	for _, read := range x.Reads {
		_, steps, found := follow(read, s.vars)
		if issue.NoSuchField && !found && steps >= 0 && strings.HasSuffix(issue.Message, fmt.Sprintf("%q", read.Path[steps].Key)) {
			issue.Message, detail = s.explainAbsence(read), ""
			break
		}
	}
	return errors.New(strings.TrimSuffix(issue.Message+"; "+detail, "; "))
}

// explainAbsence names the deepest part of a path that exists, and lists its fields.
func (s *Scope) explainAbsence(read expr.Read) string {
	_, steps, _ := follow(read, s.vars)
	if steps < 0 {
		result := s.walk.results[s.walk.graph.byID[read.Variable].index]
		return read.Variable + " has no object: " + cmp.Or(result.Why, "it does not exist")
	}
	if read.Variable == instanceVariable && read.Path[0].Key == "status" {
		return "expressions cannot read schema.status, because it is computed from expressions; use kubectl get to see it"
	}
	parent, step := expr.Read{Variable: read.Variable, Path: read.Path[:steps]}, read.Path[steps]
	value, _, _ := follow(parent, s.vars)
	if list, isList := value.([]any); isList {
		return fmt.Sprintf("%s is a list of %d, and has no %s", parent, len(list), field.Path{step})
	}
	names := mapped(sortedKeys(field.At[Object](value)), s.walk.redact)
	if len(names) == 0 {
		return fmt.Sprintf("%s has no %s, nor any other field", parent, field.Path{step})
	}
	hint := suggest.Hint(step.Key, names)
	return strings.TrimSuffix(fmt.Sprintf("%s has no %s; it has: %s; %s", parent, field.Path{step}, phrase.Some(names, listedFields), hint), "; ")
}

// Members returns the field names of an expression's result. If code is "", it returns the names of the variables.
func (s *Scope) Members(ctx context.Context, code string) []string {
	if code == "" {
		return append([]string{instanceVariable}, idsOf(s.walk.graph.nodes)...)
	}
	value, _ := s.Eval(ctx, code)
	return sortedKeys(field.At[Object](value))
}

// A secretPart is a part of a result that sensitive data reaches.
type secretPart struct {
	at expr.Pattern
	// copiedFrom names the variable if the data was copied unchanged. Only the values are then masked, and not the structure.
	copiedFrom string
}

func (s *Scope) secretsIn(x *expr.Expression) (parts []secretPart) {
	if s.walk.options.ShowSecrets {
		return nil
	}
	for _, flow := range x.Flows {
		variable, always := flow.From[0], []expr.Pattern{lastApplied}
		if n := s.walk.graph.byID[variable]; n != nil && n.Collection {
			always = ofList(always)
		}
		for i, p := range slices.Concat(always, s.walk.graph.secrets[variable]) {
			if rest, ok := flow.From[1:].Overlap(p); ok && flow.Copied {
				parts = append(parts, secretPart{slices.Concat(flow.To, rest), variable})
			} else if ok && i > 0 { // last-applied alone does not taint values computed from its object
				parts = append(parts, secretPart{at: flow.To})
			}
		}
	}
	return parts
}

const managedFields = "managedFields"

// maskValue masks the secrets in the part of a result at a path. Like kubectl, it omits managedFields unless withManagers is set.
func (s *Scope) maskValue(value any, at expr.Pattern, secrets []secretPart, withManagers bool) any {
	covers := func(part secretPart) bool {
		rest, ok := at.Overlap(part.at)
		return ok && len(rest) == 0
	}
	text, isText := value.(string)
	switch {
	case text == field.Unknown:
		return knownAfterApply
	case slices.ContainsFunc(secrets, func(part secretPart) bool { return part.copiedFrom == "" && covers(part) }):
		return masked
	}
	switch value := value.(type) {
	case nil:
		return nil
	case Object:
		shown := make(Object, len(value))
		for key, inner := range value {
			if key != managedFields || withManagers || value["uid"] == nil {
				shown[key] = s.maskValue(inner, append(slices.Clip(at), key), secrets, withManagers)
			}
		}
		return shown
	case []any:
		shown := make([]any, len(value))
		for i, inner := range value {
			shown[i] = s.maskValue(inner, append(slices.Clip(at), expr.Any), secrets, withManagers)
		}
		return shown
	}
	if slices.ContainsFunc(secrets, func(part secretPart) bool { return covers(part) && (!isText || !s.harmless[part.copiedFrom][text]) }) {
		return masked
	}
	if isText {
		return s.walk.redact(text)
	}
	return value
}
