package graph

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

var (
	schemaPath    = field.Keys("spec", "schema")
	resourcesPath = field.Keys("spec", "resources")
)

// A compiler compiles one definition. It continues after a mistake, using dyn for any type that it could not determine.
type compiler struct {
	rgd     Object
	options Options
	graph   *Graph
	// env declares the instance and every node.
	env *expr.Env
	// declared holds the nodes in the order of the definition, including nodes with an invalid id.
	declared []*Node

	problems []*Problem
	// schemaProblems holds the problems in spec.schema.spec and spec.schema.types.
	schemaProblems []schemaProblem
	// reported holds the paths that a mistake has been reported for.
	reported map[string]bool
	// unnamedForEach holds the nodes whose forEach names no iterator. An unknown identifier in them may be meant as the iterator.
	unnamedForEach map[string]bool
	// firstUnknown is the path of the first field that was reported as unknown.
	firstUnknown field.Path
	warnedOfOmit bool
	// eachKind is the kind of the first collection that has a readyWhen.
	eachKind *kinds.Kind
}

// Compile compiles a definition and returns every independent problem in it. The graph is nil unless all of them are warnings.
func Compile(rgd Object, options Options) (*Graph, []Problem) {
	header, _ := ReadHeader(rgd)
	if len(options.KroVersions) == 0 {
		options.KroVersions = dialect.Preferring(nil)
	}
	c := &compiler{rgd: rgd, options: options, reported: map[string]bool{}, unnamedForEach: map[string]bool{}, graph: &Graph{
		header:          header,
		byID:            map[string]*Node{},
		costLimit:       cmp.Or(options.CostLimit, DefaultCostLimit),
		collectionLimit: cmp.Or(options.CollectionLimit, DefaultCollectionLimit),
	}}
	if at := tooDeep(rgd["spec"], 0); at != nil {
		c.mistake(append(field.Keys("spec"), at...), "the RGD is past the nesting depth limit of %d", maxDepth)
		return nil, c.sortedProblems()
	}
	c.checkDocument(nil, rgd, documentSchema())
	c.checkRollout()
	definition := c.instanceDefinition()
	c.declare()
	for _, n := range c.declared {
		c.compileNode(n)
	}
	c.order()
	c.hideSecretsInSchema()
	c.checkAutoscalers()
	definition.Status = c.compileStatus()
	c.buildCRD(definition)
	c.markGuessedStatus()
	c.checkPreviousVersions()
	if c.failed() {
		return nil, c.sortedProblems()
	}
	c.graph.traceSecrets(options.Inherited)
	return c.graph, c.sortedProblems()
}

// declare creates the nodes, and declares a variable for each.
func (c *compiler) declare() {
	base := expr.NewEnv(c.options.KroVersions...)
	variables := map[string]expr.Type{instanceVariable: base.TypeOf(c.graph.instance)}
	for i, resource := range field.At[[]any](c.rgd, "spec", "resources") {
		n := c.newNode(resourcesPath.Index(i), resource)
		c.declared = append(c.declared, n)
		if _, taken := variables[n.ID]; taken || n.ID == "" || n.ID == memberVariable {
			if c.graph.byID[n.ID] != nil {
				variables[n.ID] = expr.Type{} // the id is duplicated, so its type is unknown
			}
			continue
		}
		c.graph.byID[n.ID], variables[n.ID] = n, n.typeIn(base)
	}
	c.env = base.With(variables)
}

// typeIn returns the type of the node's variable.
func (n *Node) typeIn(env *expr.Env) expr.Type {
	if n.Collection {
		return env.TypeOf(n.schema).List()
	}
	return env.TypeOf(n.schema)
}

// A slot is an expression and its path in the definition.
type slot struct {
	expression *expr.Expression
	path       field.Path
}

// An exprContext says what the expressions in one part of a definition may use.
type exprContext struct {
	env *expr.Env
	// noOmit is set where omit() is not allowed. It names that part of the definition in the message.
	noOmit              string
	runtime, standalone bool
	// ignoresOrder is set where the order of a list has no effect.
	ignoresOrder bool
	// refusesText is set for a field that does not accept a string, and takesBytes for a field that takes base64.
	refusesText, takesBytes bool
	// subject is the variable whose fields a hint suggests for an unknown identifier. It defaults to the instance.
	subject string
	// redact is set where messages must not quote literals.
	redact bool
	// outOfScope holds a hint for each identifier that exists, but cannot be used here.
	outOfScope map[string]string
}

// compileValue compiles a string and reports its problems. It returns nil if the string contains no expression.
func (c *compiler) compileValue(at field.Path, value string, where exprContext) *expr.Expression {
	compile := where.env.Compile
	if where.standalone {
		compile = where.env.CompileStandalone
	}
	x, issues := compile(value)
	for _, issue := range issues {
		if where.redact {
			issue = issue.Redacted()
		}
		if issue.Feature != 0 {
			c.noteUse(issue.Feature, at, issue.Offset, issue.Message)
			continue
		}
		if issue.Undeclared != "" && c.unnamedForEach[c.nodeAt(at)] {
			continue
		}
		c.graph.ambiguous = c.graph.ambiguous || issue.Ambiguous
		report := c.mistake
		if issue.Warning {
			report = c.warning
		}
		p := report(at, "%s", issue.Message)
		p.Offset, p.Hint = issue.Offset, cmp.Or(where.outOfScope[issue.Undeclared], where.env.FieldHint(cmp.Or(where.subject, instanceVariable), issue), issue.Hint)
		p.KroVersions, p.Refused = issue.KroVersions, issue.KroVersions != nil && !issue.Ambiguous
		if issue.NoSuchField {
			p.Lacking = c.kindsReadBy(x)
		}
		if issue.NotText && where.refusesText {
			p.Hint = textAroundHint
		}
		if issue.NotBytes && where.takesBytes {
			p.Hint = "it takes bytes, and so does this field: write dyn(base64.encode(bytes(...)))"
		}
		if issue.Undeclared == memberVariable {
			p.Hint = "the variable each exists only in the readyWhen of a resource with forEach"
		}
	}
	if x == nil {
		return nil
	}
	if slices.ContainsFunc(x.Reads, reachesOwnMetadata) {
		c.graph.readsOwnMetadata = true
	}
	if x.Disorder.Content || x.Disorder.Exists() && !where.ignoresOrder {
		p := c.warning(at, "the order of this value comes from a map, which kro iterates in random order, so kro keeps rewriting the object")
		p.Offset, p.Hint = x.Disorder.Offset, "sort the keys first, as in m.map(k, k).sort().map(k, m[k])"
	}
	if len(x.Runtime) > 0 && !where.runtime {
		c.mistake(at, "%s can only be used in status.conditions", x.Runtime[0].Name).Offset = x.Runtime[0].Offset
	}
	switch {
	case len(x.Omits) == 0:
	case where.noOmit != "":
		c.mistake(at, "omit() cannot be used in %s", where.noOmit).Offset = x.Omits[0].Offset
	case !c.warnedOfOmit:
		c.warnedOfOmit = true
		c.needsGate(at, x.Omits[0].Offset, "kro accepts omit()", "CELOmitFunction")
	}
	return x
}

// kindsReadBy returns the kinds of the nodes that an expression reads, or all of the graph's kinds if it reads each or an iterator.
func (c *compiler) kindsReadBy(x *expr.Expression) (read []schema.GroupVersionKind) {
	for _, mention := range x.Variables {
		if n := c.graph.byID[mention.Name]; n != nil {
			read = append(read, n.Kind.GVK)
		} else if mention.Name != instanceVariable {
			return c.graph.header.Uses
		}
	}
	return read
}

// stableMetadata lists the metadata fields of an instance that a reconciler's writes never change.
var stableMetadata = []string{"name", "namespace", "uid", "generation", "creationTimestamp"}

func reachesOwnMetadata(read expr.Read) bool {
	if read.Variable != instanceVariable || read.ConditionsOnly || !read.Path.Overlaps(metadataPath) {
		return false
	}
	return len(read.Path) < 2 || !slices.Contains(stableMetadata, read.Path[1].Key)
}

// compileStandalone compiles a value that must be one expression and nothing else.
func (c *compiler) compileStandalone(at field.Path, value any, what string, where exprContext) (slot, bool) {
	if c.malformed(at) {
		return slot{}, false
	}
	text := field.At[string](value)
	if where.env.HasText(text) {
		p := c.mistake(at, "an entry of %s must be one ${...} expression with nothing around it", what)
		if strings.TrimSpace(text) != text {
			p.Hint = `white space counts: end a block scalar's "|" or ">" with "-"`
		}
		return slot{}, false
	}
	where.standalone = true
	return slot{c.compileValue(at, text, where), at}, true
}

// isValid reports whether an expression has no mistake so far, so that further checks on it are meaningful.
func (c *compiler) isValid(s slot) bool { return s.expression.Valid() && !c.reported[s.path.String()] }
