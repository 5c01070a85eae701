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

// maxInheritedDepth ends the tracing of secrets in a graph that nests itself.
const maxInheritedDepth = 8

// A compiler compiles definitions that may use each other's kinds.
type compiler struct {
	limits      api.Limits
	showSecrets bool
	// requestedVersion is the release that the user has named, or nil.
	requestedVersion *dialect.Dialect
	source           Source
	schemas          map[schema.GroupVersionKind]*kinds.Kind
	// known holds the definitions whose kinds a graph can use, and chosen those
	// whose CRD this command installs.
	known, chosen []*Definition
	// previous holds graphs to reuse where nothing changed.
	previous, done map[schema.GroupKind]*Compiled
}

func newCompiler(r Request, known, chosen []*Definition) *compiler {
	asked, _ := dialect.Named(r.Options.KroVersion) // Load has checked it
	return &compiler{
		requestedVersion: asked, limits: r.Options.Limits, showSecrets: r.Options.ShowSecrets, source: r.Source, schemas: r.Input.schemas,
		known: known, chosen: chosen, done: map[schema.GroupKind]*Compiled{},
	}
}

func (c *compiler) kroVersion() *dialect.Dialect { return cmp.Or(c.requestedVersion, dialect.Default) }

// compile returns the same blueprint for the same kind, and for a definition that
// is in the middle of being compiled, one without a graph.
func (c *compiler) compile(ctx context.Context, d *Definition) *Compiled {
	if rgd, found := c.done[d.GroupKind()]; found {
		return rgd
	}
	if len(c.done) == 0 && c.source != nil {
		c.source.Expect(ctx, c.questions())
	}
	rgd := &Compiled{Definition: d, UnknownField: d.unknownField(), KroVersion: c.kroVersion(), requestedVersion: c.requestedVersion}
	if old := c.previous[d.GroupKind()]; old != nil {
		rgd.inherited, rgd.widened = old.inherited, old.widened
	}
	c.done[d.GroupKind()] = rgd
	rgd.Err = c.fill(ctx, rgd)
	c.handDown(ctx, rgd)
	return rgd
}

// questions returns what it takes to compile and place the chosen graphs, and those nested in them.
func (c *compiler) questions() (q Questions) {
	var seen once.Set[*Definition]
	for due := slices.Clone(c.chosen); len(due) > 0; due = due[1:] {
		d := due[0]
		if !seen.Add(d) {
			continue
		}
		if !d.FromFile && !d.isGone() {
			q.Revisions = append(q.Revisions, d.Header.Name)
		}
		q.CRDs, q.Kinds = append(q.CRDs, d.CRDName()), append(q.Kinds, d.Header.Uses...)
		for _, gvk := range d.Header.Uses {
			if inner := byKind(c.known, gvk.GroupKind()); inner != nil {
				due = append(due, inner)
			}
		}
	}
	return q
}

// handDown tells the graphs nested in one which of their spec fields it fills with secrets.
func (c *compiler) handDown(ctx context.Context, outer *Compiled) {
	if outer.Graph == nil {
		return
	}
	grew := false
	for _, node := range outer.Graph.Nodes() {
		if inner := c.done[node.Kind.GVK.GroupKind()]; !node.External && inner != nil && inner.Graph != nil && inner.inherit(node.Sensitive) {
			inner.Err = c.fill(ctx, inner)
			c.handDown(ctx, inner)
			grew = true
		}
	}
	if grew { // the inner status may be sensitive now
		outer.Err = c.fill(ctx, outer)
		c.handDown(ctx, outer)
	}
}

// inherit reports whether any of the paths is a spec field that was not sensitive yet.
func (rgd *Compiled) inherit(paths []field.Path) bool {
	known := len(rgd.inherited)
	for _, path := range paths {
		if path.HasPrefix(field.Keys("spec")) && !slices.ContainsFunc(slices.Concat(rgd.inherited, rgd.Graph.Kind().Sensitive), path.HasPrefix) {
			rgd.inherited = append(slices.Clip(rgd.inherited), path[:min(len(path), maxInheritedDepth)])
		}
	}
	return len(rgd.inherited) > known
}

// fill gives a blueprint its graph. It fails only if the source does.
func (c *compiler) fill(ctx context.Context, rgd *Compiled) (err error) {
	if rgd.Definition.isGone() {
		return nil
	}
	if rgd.Definition, err = rgd.Definition.inForce(ctx, c.source); err != nil {
		return err
	}
	rgd.UnknownField = cmp.Or(rgd.UnknownField, rgd.Definition.unknownField())
	if rgd.UnknownField != "" {
		return c.findInstances(ctx, rgd)
	}
	uses := rgd.Definition.Header.Uses
	rgd.used, rgd.nested = make([]*kinds.Kind, len(uses)), map[schema.GroupKind]string{}
	for i, gvk := range uses {
		if inner := byKind(c.known, gvk.GroupKind()); inner != nil {
			rgd.nested[gvk.GroupKind()] = inner.Header.Name
		}
		if rgd.used[i], err = c.kind(ctx, gvk); err != nil {
			return err
		}
		if slices.Contains(rgd.widened, gvk) {
			rgd.used[i] = rgd.used[i].WithFieldsOf(c.source.PublishedSchema(ctx, gvk))
		}
	}
	if old := c.previous[rgd.GroupKind()]; old != nil && old.Graph != nil && old.compilesAlike(rgd) {
		rgd.Graph, rgd.readings, rgd.problems, rgd.admitter = old.Graph, old.readings, old.problems, old.admitter
		return nil
	}

	options := compileOptions(c.limits, func(gvk schema.GroupVersionKind) *kinds.Kind {
		if i := slices.Index(uses, gvk); i >= 0 {
			return rgd.used[i]
		}
		return nil
	})
	options.Inherited, options.ShowSecrets = rgd.inherited, c.showSecrets
	if c.requestedVersion != nil {
		options.KroVersions = []*dialect.Dialect{c.requestedVersion}
	}
	g, problems := graph.Compile(rgd.Definition.doc.Object.Object, options)
	if c.source != nil && rgd.widen(problems) {
		return c.fill(ctx, rgd)
	}
	rgd.Graph, rgd.problems, rgd.readings = g, problems, nil
	if g != nil && g.IsAmbiguous() {
		rgd.readings = map[*dialect.Dialect]*graph.Graph{}
		for _, kro := range dialect.Preferring(nil)[1:] {
			if !slices.ContainsFunc(problems, func(p graph.Problem) bool { return p.Refused && p.KroVersion == kro }) {
				options.KroVersions = dialect.Preferring(kro)
				rgd.readings[kro], _ = graph.Compile(rgd.Definition.doc.Object.Object, options)
			}
		}
	}
	if g == nil && rgd.Definition.FromFile {
		g, _ = graph.Compile(graph.InstancesOnly(rgd.Definition.doc.Object.Object), options)
	}
	rgd.admitter = nil
	if g != nil {
		rgd.admitter = sync.OnceValues(func() (*crd.Admitter, error) { return crd.NewAdmitter(g.CRD()) })
	}
	return nil
}

// findInstances is all that is done for a definition that is newer than we are. What
// we do not know of it may say where its instances are served.
func (c *compiler) findInstances(ctx context.Context, rgd *Compiled) error {
	kind, err := c.source.Discover(ctx, rgd.Definition.Header.GVK)
	if kind != nil {
		d := *rgd.Definition
		d.Header.Plural, d.Header.Namespaced, rgd.Definition = kind.Plural, kind.Namespaced, &d
	}
	return err
}

// widen notes the built-in kinds whose fields our table may have wrong for this cluster,
// and reports whether one is new. Their schemas are large, so it takes an objection to ask.
func (rgd *Compiled) widen(problems []graph.Problem) bool {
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

func (rgd *Compiled) compilesAlike(other *Compiled) bool {
	return rgd.Name() == other.Name() && reflect.DeepEqual(rgd.Definition.doc.Object.Object["spec"], other.Definition.doc.Object.Object["spec"]) &&
		slices.EqualFunc(rgd.used, other.used, (*kinds.Kind).Equal) && slices.EqualFunc(rgd.inherited, other.inherited, slices.Equal)
}

// kind prefers what the user gave, and what this command will install, to what the
// cluster has now.
func (c *compiler) kind(ctx context.Context, gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	var generated *kinds.Kind
	if d := byKind(c.known, gvk.GroupKind()); d != nil && d.Header.GVK == gvk {
		if inner := c.compile(ctx, d); inner.Graph != nil {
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
	if kind == nil || generated == nil {
		return cmp.Or(kind, generated), nil
	}
	withSecrets := *kind
	withSecrets.Sensitive = generated.Sensitive
	return &withSecrets, nil
}

func builtinKind(gvk schema.GroupVersionKind) *kinds.Kind {
	kind, _ := kinds.Builtin(gvk)
	return kind
}

func compileOptions(limits api.Limits, lookup func(schema.GroupVersionKind) *kinds.Kind) graph.Options {
	return graph.Options{Kinds: lookup, CostLimit: limits.Cost, CollectionLimit: limits.Collection}
}
