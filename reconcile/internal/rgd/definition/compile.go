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
	// asked is the release that the user has named, or nil.
	asked   *dialect.Dialect
	source  Source
	schemas map[schema.GroupVersionKind]*kinds.Kind
	// known holds the definitions whose kinds a graph can use, and chosen those
	// whose CRD this command installs.
	known, chosen []*Definition
	// previous holds graphs to reuse where nothing changed.
	previous, done map[schema.GroupKind]*Blueprint
}

func newCompiler(r Request, known, chosen []*Definition) *compiler {
	asked, _ := dialect.Named(r.Options.KroVersion) // Load has checked it
	return &compiler{
		asked: asked, limits: r.Options.Limits, showSecrets: r.Options.ShowSecrets, source: r.Source, schemas: r.Input.schemas,
		known: known, chosen: chosen, done: map[schema.GroupKind]*Blueprint{},
	}
}

func (c *compiler) release() *dialect.Dialect { return cmp.Or(c.asked, dialect.Default) }

// compile returns the same blueprint for the same kind, and for a definition that
// is in the middle of being compiled, one without a graph.
func (c *compiler) compile(ctx context.Context, d *Definition) *Blueprint {
	if b, found := c.done[d.GroupKind()]; found {
		return b
	}
	if len(c.done) == 0 && c.source != nil {
		c.source.Expect(ctx, c.questions())
	}
	b := &Blueprint{Definition: d, UnknownField: d.unknownField(), Release: c.release(), asked: c.asked}
	if old := c.previous[d.GroupKind()]; old != nil {
		b.inherited, b.widened = old.inherited, old.widened
	}
	c.done[d.GroupKind()] = b
	b.Err = c.fill(ctx, b)
	c.handDown(ctx, b)
	return b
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
func (c *compiler) handDown(ctx context.Context, outer *Blueprint) {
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
func (b *Blueprint) inherit(paths []field.Path) bool {
	known := len(b.inherited)
	for _, path := range paths {
		if path.HasPrefix(field.Keys("spec")) && !slices.ContainsFunc(slices.Concat(b.inherited, b.Graph.Kind().Sensitive), path.HasPrefix) {
			b.inherited = append(slices.Clip(b.inherited), path[:min(len(path), maxInheritedDepth)])
		}
	}
	return len(b.inherited) > known
}

// fill gives a blueprint its graph. It fails only if the source does.
func (c *compiler) fill(ctx context.Context, b *Blueprint) (err error) {
	if b.Definition.isGone() {
		return nil
	}
	if b.Definition, err = b.Definition.inForce(ctx, c.source); err != nil {
		return err
	}
	b.UnknownField = cmp.Or(b.UnknownField, b.Definition.unknownField())
	if b.UnknownField != "" {
		return c.findInstances(ctx, b)
	}
	uses := b.Definition.Header.Uses
	b.used, b.nested = make([]*kinds.Kind, len(uses)), map[schema.GroupKind]string{}
	for i, gvk := range uses {
		if inner := byKind(c.known, gvk.GroupKind()); inner != nil {
			b.nested[gvk.GroupKind()] = inner.Header.Name
		}
		if b.used[i], err = c.kind(ctx, gvk); err != nil {
			return err
		}
		if slices.Contains(b.widened, gvk) {
			b.used[i] = b.used[i].WithFieldsOf(c.source.PublishedSchema(ctx, gvk))
		}
	}
	if old := c.previous[b.GroupKind()]; old != nil && old.Graph != nil && old.compilesAlike(b) {
		b.Graph, b.readings, b.problems, b.admitter = old.Graph, old.readings, old.problems, old.admitter
		return nil
	}

	options := compileOptions(c.limits, func(gvk schema.GroupVersionKind) *kinds.Kind {
		if i := slices.Index(uses, gvk); i >= 0 {
			return b.used[i]
		}
		return nil
	})
	options.Inherited, options.ShowSecrets = b.inherited, c.showSecrets
	if c.asked != nil {
		options.Releases = []*dialect.Dialect{c.asked}
	}
	g, problems := graph.Compile(b.Definition.doc.Object.Object, options)
	if c.source != nil && b.widen(problems) {
		return c.fill(ctx, b)
	}
	b.Graph, b.problems, b.readings = g, problems, nil
	if g != nil && g.IsAmbiguous() {
		b.readings = map[*dialect.Dialect]*graph.Graph{}
		for _, release := range dialect.Preferring(nil)[1:] {
			if !slices.ContainsFunc(problems, func(p graph.Problem) bool { return p.Refused && p.Release == release }) {
				options.Releases = dialect.Preferring(release)
				b.readings[release], _ = graph.Compile(b.Definition.doc.Object.Object, options)
			}
		}
	}
	if g == nil && b.Definition.FromFile {
		g, _ = graph.Compile(graph.InstancesOnly(b.Definition.doc.Object.Object), options)
	}
	b.admitter = nil
	if g != nil {
		b.admitter = sync.OnceValues(func() (*crd.Admitter, error) { return crd.NewAdmitter(g.CRD()) })
	}
	return nil
}

// findInstances is all that is done for a definition that is newer than we are. What
// we do not know of it may say where its instances are served.
func (c *compiler) findInstances(ctx context.Context, b *Blueprint) error {
	kind, err := c.source.Discover(ctx, b.Definition.Header.GVK)
	if kind != nil {
		d := *b.Definition
		d.Header.Plural, d.Header.Namespaced, b.Definition = kind.Plural, kind.Namespaced, &d
	}
	return err
}

// widen notes the built-in kinds whose fields our table may have wrong for this cluster,
// and reports whether one is new. Their schemas are large, so it takes an objection to ask.
func (b *Blueprint) widen(problems []graph.Problem) bool {
	known := len(b.widened)
	for _, p := range problems {
		for _, gvk := range p.Lacking {
			if builtinKind(gvk) != nil && !slices.Contains(b.widened, gvk) {
				b.widened = append(slices.Clip(b.widened), gvk)
			}
		}
	}
	return len(b.widened) > known
}

func (b *Blueprint) compilesAlike(other *Blueprint) bool {
	return b.Name() == other.Name() && reflect.DeepEqual(b.Definition.doc.Object.Object["spec"], other.Definition.doc.Object.Object["spec"]) &&
		slices.EqualFunc(b.used, other.used, (*kinds.Kind).Equal) && slices.EqualFunc(b.inherited, other.inherited, slices.Equal)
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
