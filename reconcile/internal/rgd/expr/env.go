// Package expr finds, type-checks and evaluates the ${...} expressions of a definition, in the same CEL environment as kro.
//
// It has its own cost meter, because cel-go's cost tracker takes quadratic time in a loop and charges for a call only after it runs.
package expr

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/decls"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/ext"
	"k8s.io/apiserver/pkg/cel/library"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
)

// A language is the CEL environment that all definitions share.
type language struct {
	env *cel.Env
	// bindings is keyed by overload id and by function name.
	bindings map[string]*functions.Overload
	// names lists the functions and macros that users can call.
	names []string
	// fixedResult is true for a function whose result type does not depend on the types of its arguments.
	fixedResult map[string]bool
}

// sharedLanguage panics only if the declarations below contradict each other.
var sharedLanguage = sync.OnceValue(func() *language {
	l, err := newLanguage()
	if err != nil {
		panic(fmt.Sprintf("declaring the CEL environment: %v", err))
	}
	return l
})

// newLanguage pins the version of every library, so that upgrading cel-go adds no function that kro lacks.
func newLanguage() (*language, error) {
	env, err := cel.NewEnv(slices.Concat([]cel.EnvOption{
		cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		ext.Strings(ext.StringsVersion(4)),
		ext.Lists(ext.ListsVersion(3), ext.ListsMaxRangeSize(math.MaxInt64)), // the meter bounds it
		ext.Bindings(ext.BindingsVersion(1)),
		ext.Encoders(ext.EncodersVersion(1)),
		ext.TwoVarComprehensions(ext.TwoVarComprehensionsVersion(0)),
		library.Lists(library.ListsVersion(0)),
		library.URLs(), library.Regex(), library.Quantity(), library.IP(), library.CIDR(),
		library.SemverLib(library.SemverVersion(0)),
	}, kroFunctions(), conditionFunctions())...)
	if err != nil {
		return nil, err
	}
	l := &language{env: env, bindings: map[string]*functions.Overload{}, fixedResult: map[string]bool{}, names: []string{"cel.bind", newConditionName}}
	for name, function := range env.Functions() {
		overloads, err := function.Bindings()
		if err != nil {
			return nil, err
		}
		for _, overload := range overloads {
			l.bindings[overload.Operator] = overload
		}
		l.fixedResult[name] = !slices.ContainsFunc(function.OverloadDecls(), func(o *decls.OverloadDecl) bool { return hasTypeParameter(o.ResultType()) })
		if !strings.ContainsAny(name, "@_") {
			l.names = append(l.names, name)
		}
	}
	for _, macro := range env.Macros() {
		l.names = append(l.names, macro.Function())
	}
	return l, nil
}

// An Env compiles expressions over a set of variables. It is not safe for concurrent use, but the expressions that it returns are.
type Env struct {
	parent      *Env
	kroVersions []*dialect.Dialect
	objects     *objectTypes
	own         map[string]Type
	variables   map[string]Type
	cel         *cel.Env
	compiled    map[cacheKey]compiled
	hints       *suggest.Effort
}

// NewEnv returns an environment without variables. It reads each value as the first of the kro versions that accepts it does. The
// default is all versions, newest first.
func NewEnv(versions ...*dialect.Dialect) *Env {
	if len(versions) == 0 {
		versions = dialect.Preferring(nil)
	}
	objects := &objectTypes{Provider: sharedLanguage().env.CELTypeProvider(), schemas: map[string]*Schema{}, missed: map[string][]*Schema{}}
	objects.typeOf(conditionSchema())
	return &Env{kroVersions: versions, objects: objects, hints: &suggest.Effort{}, variables: map[string]Type{}, compiled: map[cacheKey]compiled{}}
}

// TypeOf returns the type of values of a schema.
func (e *Env) TypeOf(s *Schema) Type { return e.objects.typeOf(s) }

// With returns e plus variables, whose names must be new.
func (e *Env) With(variables map[string]Type) *Env {
	all := maps.Clone(e.variables)
	maps.Copy(all, variables)
	return &Env{parent: e, kroVersions: e.kroVersions, objects: e.objects, hints: e.hints, own: variables, variables: all, compiled: map[cacheKey]compiled{}}
}

func (e *Env) checker() (*cel.Env, error) {
	if e.cel != nil {
		return e.cel, nil
	}
	base, options := sharedLanguage().env, []cel.EnvOption{cel.CustomTypeProvider(e.objects)}
	var err error
	if e.parent != nil {
		if base, err = e.parent.checker(); err != nil {
			return nil, err
		}
	}
	for name, t := range e.own {
		options = append(options, cel.Variable(name, t.orDyn()))
	}
	e.cel, err = base.Extend(options...)
	return e.cel, err
}
