package definition

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Compiler compiles definitions that may use each other's kinds.
type Compiler struct {
	// Previous holds the results of the last compilation. A graph is reused if its inputs have not changed.
	Previous map[schema.GroupKind]*Compiled

	// options holds the options that all graphs are compiled with.
	options graph.Options
	// requestedVersion is the kro version that the user asked for, or nil.
	requestedVersion *dialect.Dialect
	source           Source
	schemas          map[schema.GroupVersionKind]*kinds.Kind
	// known holds the definitions whose kinds a graph can use. chosen holds the definitions whose CRD this command installs.
	known, chosen []*Definition
	done          map[schema.GroupKind]*Compiled
}

// NewCompiler returns a compiler for the known definitions. The source may be nil. Schemas holds the kinds that the CRDs in the
// input define, and chosen holds the definitions whose CRD this command installs.
func NewCompiler(opts api.Options, source Source, schemas map[schema.GroupVersionKind]*kinds.Kind, known, chosen []*Definition) *Compiler {
	requested, _ := dialect.Named(opts.KroVersion) // input.Load has already validated the name
	options := graph.Options{CostLimit: opts.Limits.Cost, CollectionLimit: opts.Limits.Collection, ShowSecrets: opts.ShowSecrets}
	if requested != nil {
		options.KroVersions = []*dialect.Dialect{requested}
	}
	return &Compiler{
		requestedVersion: requested, options: options, source: source, schemas: schemas,
		known: known, chosen: chosen, done: map[schema.GroupKind]*Compiled{},
	}
}

// Done returns every definition compiled so far, by instance kind. The map is the compiler's own.
func (c *Compiler) Done() map[schema.GroupKind]*Compiled { return c.done }

// Uncompiled wraps a definition without compiling it. The result has no graph.
func (c *Compiler) Uncompiled(d *Definition) *Compiled {
	rgd := &Compiled{Definition: d, KroVersion: cmp.Or(c.requestedVersion, dialect.Default), requestedVersion: c.requestedVersion}
	rgd.unsupported = d.whyFieldIsUnknown()
	return rgd
}

// Compile compiles a definition, once per kind. A recursive call for a kind that is still compiling returns it without a graph.
func (c *Compiler) Compile(ctx context.Context, d *Definition) *Compiled {
	if rgd, found := c.done[d.GroupKind()]; found {
		return rgd
	}
	if len(c.done) == 0 && c.source != nil {
		c.source.Expect(ctx, c.questions())
	}
	rgd := c.Uncompiled(d)
	if old := c.Previous[d.GroupKind()]; old != nil {
		rgd.inherited, rgd.traced, rgd.widened = old.inherited, old.traced, old.widened
	}
	c.done[d.GroupKind()] = rgd
	c.compileAndPropagate(ctx, rgd)
	return rgd
}

// questions lists the lookups needed to compile the chosen graphs and their nested graphs, and to resolve their CRDs.
func (c *Compiler) questions() (q Questions) {
	var seen once.Set[*Definition]
	for due := slices.Clone(c.chosen); len(due) > 0; due = due[1:] {
		d := due[0]
		if !seen.Add(d) {
			continue
		}
		if d.storedObject() != nil {
			q.Revisions = append(q.Revisions, d.OwnerName())
		}
		q.CRDs, q.Kinds = append(q.CRDs, d.CRDName()), append(q.Kinds, d.Header.Uses...)
		for _, gvk := range d.Header.Uses {
			if inner := ByKind(c.known, gvk.GroupKind()); inner != nil {
				due = append(due, inner)
			}
		}
	}
	return q
}

// compileGraph sets rgd.Graph, or records why the definition is invalid. It returns an error only if the source does.
func (c *Compiler) compileGraph(ctx context.Context, rgd *Compiled) (err error) {
	if rgd.Definition.isPlaceholder() {
		return nil
	}
	if rgd.Definition.FromFile {
		rgd.Definition, err = rgd.Definition.comparedWithInForce(ctx, c.source, c.Previous[rgd.GroupKind()])
	} else {
		rgd.Definition, err = rgd.Definition.inForce(ctx, c.source)
	}
	if err != nil {
		return err
	}
	if rgd.unsupported = cmp.Or(rgd.unsupported, rgd.Definition.whyFieldIsUnknown()); rgd.unsupported != "" {
		return cmp.Or(c.discoverInstanceKind(ctx, rgd), c.addRevisions(ctx, rgd, nil))
	}
	if err := c.lookUpKinds(ctx, rgd); err != nil {
		return err
	}
	old := c.Previous[rgd.GroupKind()]
	if old != nil && old.Graph != nil && old.sameCompileInputs(rgd) {
		rgd.Graph, rgd.graphByVersion, rgd.problems, rgd.admitter = old.Graph, old.graphByVersion, old.problems, old.admitter
	} else if rgd.compile(c.options); c.source != nil && rgd.addWidenedKinds(rgd.problems) {
		return c.compileGraph(ctx, rgd)
	}
	if rgd.Definition.IsAsStored() && rgd.Definition.isAccepted() {
		rgd.excuseMistakes("the ResourceGraphDefinition " + rgd.Definition.OwnerName())
	}
	return c.addRevisions(ctx, rgd, old)
}

// lookUpKinds records the kinds that a definition uses.
func (c *Compiler) lookUpKinds(ctx context.Context, rgd *Compiled) (err error) {
	uses := rgd.Definition.Header.Uses
	rgd.used, rgd.nested = make([]*kinds.Kind, len(uses)), map[schema.GroupKind]string{}
	for i, gvk := range uses {
		if inner := ByKind(c.known, gvk.GroupKind()); inner != nil {
			rgd.nested[gvk.GroupKind()] = inner.Header.Name
		}
		if rgd.used[i], err = c.kind(ctx, gvk); err != nil {
			return err
		}
		if slices.Contains(rgd.widened, gvk) {
			rgd.used[i] = rgd.used[i].WithFieldsOf(c.source.PublishedSchema(ctx, gvk))
		}
	}
	return nil
}

// compile sets the graph and its problems, once the kinds have been looked up. It sends no request.
func (rgd *Compiled) compile(options graph.Options) {
	document := rgd.Definition.Document.Object.Object
	options.Inherited, options.Kinds = rgd.inherited, func(gvk schema.GroupVersionKind) *kinds.Kind {
		if i := slices.Index(rgd.Definition.Header.Uses, gvk); i >= 0 {
			return rgd.used[i]
		}
		return nil
	}
	g, problems := graph.Compile(document, options)
	rgd.Graph, rgd.problems, rgd.graphByVersion, rgd.admitter = g, problems, nil, nil
	if g != nil && g.IsAmbiguous() {
		rgd.graphByVersion = map[*dialect.Dialect]*graph.Graph{}
		for _, kro := range dialect.Preferring(nil)[1:] {
			if !slices.ContainsFunc(problems, func(p graph.Problem) bool { return p.Refused && slices.Contains(p.KroVersions, kro) }) {
				options.KroVersions = dialect.Preferring(kro)
				rgd.graphByVersion[kro], _ = graph.Compile(document, options)
			}
		}
	}
	if g == nil && rgd.Definition.FromFile {
		g, _ = graph.Compile(graph.InstancesOnly(document), options)
	}
	if g != nil {
		rgd.admitter = sync.OnceValues(func() (*crd.Admitter, error) { return crd.NewAdmitter(g.CRD()) })
	}
}

// discoverInstanceKind replaces compilation for an RGD with a field that this plugin does not know. That field may change where
// instances are served, so their plural and scope are taken from discovery.
func (c *Compiler) discoverInstanceKind(ctx context.Context, rgd *Compiled) error {
	kind, err := c.source.Discover(ctx, rgd.Definition.Header.GVK)
	if kind != nil {
		d := *rgd.Definition
		d.Header.Plural, d.Header.Namespaced, rgd.Definition = kind.Plural, kind.Namespaced, &d
	}
	return err
}

// addWidenedKinds records the built-in kinds whose bundled schema may lack a field that this cluster has, and reports whether it
// added any. Published schemas are large, so they are fetched only after the compiler reports an unknown field.
func (rgd *Compiled) addWidenedKinds(problems []graph.Problem) bool {
	known := len(rgd.widened)
	for _, p := range problems {
		for _, gvk := range p.Lacking {
			if builtinKind(gvk) != nil && !slices.Contains(rgd.widened, gvk) {
				rgd.widened = append(slices.Clip(rgd.widened), gvk)
			}
		}
	}
	return len(rgd.widened) > known
}

func (rgd *Compiled) sameCompileInputs(other *Compiled) bool {
	return rgd.Name() == other.Name() && reflect.DeepEqual(rgd.Definition.Document.Object.Object["spec"], other.Definition.Document.Object.Object["spec"]) &&
		slices.EqualFunc(rgd.used, other.used, (*kinds.Kind).Equal) && rgd.inherited.Equal(other.inherited)
}

// kind looks up a kind. Definitions in the input, and CRDs that this command will install, take precedence over the cluster.
func (c *Compiler) kind(ctx context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	var generated *kinds.Kind
	var sensitive []field.Path
	if d := ByKind(c.known, gvk.GroupKind()); d != nil && d.Header.GVK == gvk {
		inner := c.Compile(ctx, d)
		if sensitive = inner.SensitiveFields(); inner.Graph != nil {
			generated = inner.Graph.Kind()
			if d.FromFile || slices.Contains(c.chosen, d) {
				return generated, nil
			}
		}
	}
	kind := cmp.Or(c.schemas[gvk], builtinKind(gvk))
	if kind == nil && c.source != nil {
		var err error
		if kind, err = c.source.Kind(ctx, gvk); err != nil {
			return nil, err
		}
	}
	if kind == nil || sensitive == nil {
		return cmp.Or(kind, generated), nil
	}
	withSecrets := *kind
	withSecrets.Sensitive = sensitive
	return &withSecrets, nil
}

func builtinKind(gvk schema.GroupVersionKind) *kinds.Kind {
	kind, _ := kinds.Builtin(gvk)
	return kind
}
