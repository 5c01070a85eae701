package reconcile

import (
	"cmp"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
)

// compiled is a definition after the compiler has seen it.
type compiled struct {
	*definition
	// graph is nil if the definition is invalid or gone, or err is set.
	graph    *graph.Graph
	problems []graph.Problem
	// used holds the kinds of Header.Uses, nil where nothing is known of one.
	used []*kinds.Kind
	// inherited holds the spec fields that an enclosing graph fills with secrets.
	inherited []field.Path
	// err says that the cluster could not be asked about one of them.
	err error
	// admitter treats an instance as the generated CRD does.
	admitter func() (*crd.Admitter, error)
}

func (c *compiled) diagnostics() []Diagnostic { return c.diagnose(c.problems) }

// A compiler compiles definitions that may use each other's kinds. It is not
// safe for concurrent use.
type compiler struct {
	limits  Limits
	choice  *choice
	schemas map[schema.GroupVersionKind]*kinds.Kind
	// served and inForce ask the cluster, and are nil without one.
	served  func(schema.GroupVersionKind) (*kinds.Kind, error)
	inForce func(*definition) (*definition, error)
	// previous holds graphs to reuse where nothing changed.
	previous map[schema.GroupKind]*compiled
	done     map[schema.GroupKind]*compiled
}

func newCompiler(c *choice, in *input) *compiler {
	return &compiler{limits: c.opts.Limits, choice: c, schemas: in.schemas, done: map[schema.GroupKind]*compiled{}}
}

// compile returns the same result for the same kind, and for a definition that
// is in the middle of being compiled, one without a graph.
func (c *compiler) compile(def *definition) *compiled {
	if result, found := c.done[def.kind()]; found {
		return result
	}
	result := &compiled{definition: def}
	if old := c.previous[def.kind()]; old != nil {
		result.inherited = old.inherited
	}
	c.done[def.kind()] = result
	c.fill(result)
	c.handDown(result)
	return result
}

// maxInheritedDepth ends the tracing in a graph that nests itself.
const maxInheritedDepth = 8

// handDown tells the graphs nested in one which of their spec fields it fills with secrets.
func (c *compiler) handDown(outer *compiled) {
	if outer.graph == nil {
		return
	}
	grew := false
	for _, node := range outer.graph.Nodes() {
		if inner := c.done[node.Kind.GVK.GroupKind()]; !node.External && inner != nil && inner.graph != nil && inner.inherit(node.Sensitive) {
			c.fill(inner)
			c.handDown(inner)
			grew = true
		}
	}
	if grew { // the inner status may be sensitive now
		c.fill(outer)
		c.handDown(outer)
	}
}

// inherit reports whether any of the paths is a spec field that was not sensitive yet.
func (c *compiled) inherit(paths []field.Path) bool {
	known := len(c.inherited)
	for _, path := range paths {
		if path.HasPrefix(field.Keys("spec")) && !slices.ContainsFunc(slices.Concat(c.inherited, c.graph.Kind().Sensitive), path.HasPrefix) {
			c.inherited = append(slices.Clip(c.inherited), path[:min(len(path), maxInheritedDepth)])
		}
	}
	return len(c.inherited) > known
}

func (c *compiler) fill(result *compiled) {
	if result.doc.Object == nil {
		return
	}
	if c.inForce != nil {
		current, err := c.inForce(result.definition)
		if result.err = err; err != nil {
			return
		}
		result.definition = current
	}
	result.used = make([]*kinds.Kind, len(result.Uses))
	for i, gvk := range result.Uses {
		if result.used[i], result.err = c.kind(gvk); result.err != nil {
			return
		}
	}

	rgd := result.doc.Object.Object
	if old := c.previous[result.kind()]; old != nil && old.graph != nil && old.Name == result.Name &&
		reflect.DeepEqual(old.doc.Object.Object["spec"], rgd["spec"]) && slices.EqualFunc(old.used, result.used, (*kinds.Kind).Equal) &&
		reflect.DeepEqual(old.inherited, result.inherited) {
		result.graph, result.problems, result.admitter = old.graph, old.problems, old.admitter
		return
	}
	options := c.limits.compileOptions(func(gvk schema.GroupVersionKind) *kinds.Kind {
		if i := slices.Index(result.Uses, gvk); i >= 0 {
			return result.used[i]
		}
		return nil
	})
	options.Inherited = result.inherited
	g, problems := graph.Compile(rgd, options)
	result.graph, result.problems = g, problems
	result.admitter = sync.OnceValues(func() (*crd.Admitter, error) { return crd.NewAdmitter(g.CRD()) })
}

// kind prefers what the user gave, and what this run will install, to what the
// cluster has now.
func (c *compiler) kind(gvk schema.GroupVersionKind) (*kinds.Kind, error) {
	var generated *kinds.Kind
	if def := definitionOf(c.choice.known, gvk.GroupKind()); def != nil && def.GVK == gvk {
		if inner := c.compile(def); inner.graph != nil {
			generated = inner.graph.Kind()
			if def.fromFile || slices.Contains(c.choice.chosen, def) {
				return generated, nil
			}
		}
	}
	kind := c.schemas[gvk]
	if kind == nil {
		kind = builtinKind(gvk)
	}
	if kind == nil && c.served != nil {
		var err error
		if kind, err = c.served(gvk); err != nil {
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

func (l Limits) compileOptions(lookup func(schema.GroupVersionKind) *kinds.Kind) graph.Options {
	return graph.Options{Kinds: lookup, CostLimit: l.Cost, CollectionLimit: l.Collection}
}
