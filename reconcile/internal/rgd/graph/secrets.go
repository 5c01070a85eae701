package graph

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// secrets holds the sensitive parts of variables, by variable name.
type secrets map[string][]expr.Pattern

// lastApplied is kubectl's annotation with a copy of the whole object, including its sensitive fields.
var lastApplied = expr.Pattern{"metadata", "annotations", corev1.LastAppliedConfigAnnotation}

// maxPatterns bounds the number of sensitive parts that are tracked for one value.
const maxPatterns = 512

// traceSecrets finds the sensitive fields of the instance and of every node. It traces data backwards from fields such as a Secret's
// data to the instance's spec, and then forwards from both of these and from the inherited fields.
func (g *Graph) traceSecrets(inherited Inherited) {
	inSpec := simplified(slices.Concat(g.feedingSpec(), patternsOf(inherited.inInstance("spec"))))
	g.secrets = secrets{instanceVariable: withLastApplied(inSpec)}
	for _, n := range g.nodes {
		g.taint(n, inherited.inNode(g, n))
	}
	kind := *g.kind
	kind.Sensitive = inherited.inInstance("status")
	for _, p := range inSpec {
		kind.Sensitive = append(kind.Sensitive, below(nil, p))
	}
	for _, s := range g.status.slots {
		for _, p := range g.taintedParts(nil, s.expression) {
			kind.Sensitive = append(kind.Sensitive, below(s.path[len(schemaPath):], p))
		}
	}
	if slices.ContainsFunc(g.conditions, func(s slot) bool { return len(g.taintedParts(nil, s.expression)) > 0 }) {
		kind.Sensitive = append(kind.Sensitive, field.Keys("status", "conditions"))
	}
	kind.Sensitive = outermost(kind.Sensitive)
	g.kind = &kind
}

// feedingSpec returns the parts of the instance that end up in a sensitive field.
func (g *Graph) feedingSpec() []expr.Pattern {
	feeding := secrets{}
	for _, n := range slices.Backward(g.nodes) {
		wanted := feeding[n.ID]
		if n.Collection {
			wanted = ofItems(wanted)
		}
		wanted = simplified(slices.Concat(wanted, patternsOf(n.Kind.Sensitive)))
		for _, s := range n.body.slots {
			if at := n.body.relative(s); !n.External && !isIdentity(at) {
				feeding.addSources(s.expression, expr.PatternOf(at), wanted)
			}
		}
		for _, it := range n.iterators {
			feeding.addSources(it.list.expression, nil, ofList(feeding[it.name]))
			delete(feeding, it.name)
		}
	}
	var inSpec []expr.Pattern
	for _, p := range feeding[instanceVariable] {
		if rest, ok := (expr.Pattern{"spec"}).Overlap(p); ok {
			inSpec = append(inSpec, slices.Concat(expr.Pattern{"spec"}, rest))
		}
	}
	return simplified(inSpec)
}

// addSources adds the parts of variables that flow into any wanted pattern through the expression x, which is located by at.
func (s secrets) addSources(x *expr.Expression, at expr.Pattern, wanted []expr.Pattern) {
	for _, flow := range x.Flows {
		for _, p := range wanted {
			rest, ok := slices.Concat(at, flow.To).Overlap(p)
			if !ok || flow.Chooses {
				continue
			}
			if !flow.Copied {
				rest = nil
			}
			s[flow.From[0]] = append(s[flow.From[0]], slices.Concat(flow.From[1:], rest))
		}
	}
}

// taint finds the sensitive parts of a node, given those of its dependencies and those that it inherits.
func (g *Graph) taint(n *Node, inherited []field.Path) {
	n.secrets = secrets{}
	for _, it := range n.iterators {
		n.secrets[it.name] = ofItems(g.taintedParts(nil, it.list.expression))
	}
	paths := slices.Concat(n.Kind.Sensitive, inherited)
	patterns := patternsOf(paths)
	for _, s := range n.body.slots {
		if at := n.body.relative(s); !n.External && !isIdentity(at) {
			for _, p := range g.taintedParts(n, s.expression) {
				paths, patterns = append(paths, below(at, p)), append(patterns, slices.Concat(expr.PatternOf(at), p))
			}
		}
	}
	n.Sensitive, patterns = outermost(paths), withLastApplied(simplified(patterns))
	n.secrets[memberVariable] = patterns
	g.secrets[n.ID] = patterns
	if n.Collection {
		g.secrets[n.ID] = ofList(patterns)
	}
}

// secretsOf returns the sensitive parts of a variable. If n is not nil, the variable may be one of its iterators.
func (g *Graph) secretsOf(n *Node, variable string) []expr.Pattern {
	if n != nil && n.secrets[variable] != nil {
		return n.secrets[variable]
	}
	return g.secrets[variable]
}

// taintedParts returns the parts of an expression's result that sensitive data reaches.
func (g *Graph) taintedParts(n *Node, x *expr.Expression) []expr.Pattern {
	var parts []expr.Pattern
	for _, flow := range x.Flows {
		for _, p := range g.secretsOf(n, flow.From[0]) {
			if rest, ok := flow.From[1:].Overlap(p); ok && flow.Copied {
				parts = append(parts, slices.Concat(flow.To, rest))
			} else if ok {
				parts = append(parts, flow.To)
			}
		}
	}
	return simplified(parts)
}

// touchesSecret reports whether the value that is read is sensitive, or contains a sensitive part.
func (g *Graph) touchesSecret(n *Node, read expr.Read) bool {
	return slices.ContainsFunc(g.secretsOf(n, read.Variable), func(p expr.Pattern) bool {
		_, ok := p.Overlap(expr.PatternOf(read.Path))
		return ok
	})
}

func withLastApplied(patterns []expr.Pattern) []expr.Pattern {
	if len(patterns) == 0 {
		return nil
	}
	return append(slices.Clip(patterns), lastApplied)
}

func patternsOf(paths []field.Path) []expr.Pattern {
	return mapped(paths, expr.PatternOf)
}

// ofList converts patterns relative to an item into patterns relative to its list. ofItems does the reverse.
func ofList(patterns []expr.Pattern) []expr.Pattern {
	return mapped(patterns, func(p expr.Pattern) expr.Pattern { return slices.Concat(expr.Pattern{expr.Any}, p) })
}

func ofItems(patterns []expr.Pattern) []expr.Pattern {
	return mapped(patterns, func(p expr.Pattern) expr.Pattern { return p[min(1, len(p)):] })
}

func mapped[A, B any](list []A, convert func(A) B) []B {
	var result []B
	for _, item := range list {
		result = append(result, convert(item))
	}
	return result
}

// simplified drops the patterns that another pattern covers, and shortens the rest while there are more than maxPatterns.
func simplified(patterns []expr.Pattern) []expr.Pattern {
	slices.SortFunc(patterns, slices.Compare)
	var result []expr.Pattern
	longest := 0
	for _, p := range patterns {
		if n := len(result) - 1; n < 0 || !slices.Equal(result[n], p[:min(len(p), len(result[n]))]) {
			result, longest = append(result, p), max(longest, len(p))
		}
	}
	if len(result) <= maxPatterns || longest <= 2 {
		return result
	}
	return simplified(mapped(result, func(p expr.Pattern) expr.Pattern { return p[:min(len(p), longest-1)] }))
}

// below appends a pattern to a path, up to the pattern's first wildcard.
func below(at field.Path, p expr.Pattern) field.Path {
	if i := slices.Index(p, expr.Any); i >= 0 {
		p = p[:i]
	}
	return slices.Concat(at, field.Keys(p...))
}

// outermost sorts paths, and drops each path that is below another.
func outermost(paths []field.Path) []field.Path {
	slices.SortFunc(paths, func(a, b field.Path) int { return slices.CompareFunc(a, b, compareSteps) })
	var result []field.Path
	for _, p := range paths {
		if len(result) == 0 || !p.HasPrefix(result[len(result)-1]) {
			result = append(result, p)
		}
	}
	return result
}

// fillsSecret reports whether an expression is in a sensitive field of the node's kind. The node may be nil.
func (n *Node) fillsSecret(s slot) bool {
	return n != nil && !n.External && s.path.HasPrefix(n.body.base) && n.keepsSecretAt(n.body.relative(s))
}

func (n *Node) keepsSecretAt(at field.Path) bool {
	return slices.ContainsFunc(n.Kind.Sensitive, at.Overlaps)
}

// spellsOutSecret reports whether an expression must be masked because its own text may contain part of a secret.
func (w *walk) spellsOutSecret(n *Node, s slot) bool {
	return !w.options.ShowSecrets && n.spellsOutSecret(s)
}

func (n *Node) spellsOutSecret(s slot) bool {
	return n.fillsSecret(s) && (!s.expression.Standalone || expr.HasLiteral(s.expression.Text))
}

// WrittenSecret names a part of the definition that may contain a secret value as a literal, or returns "".
func (g *Graph) WrittenSecret() string {
	for _, n := range g.nodes {
		if !n.External && (slices.ContainsFunc(n.body.slots, n.spellsOutSecret) || slices.ContainsFunc(n.Kind.Sensitive, n.body.root.hasLiteralAt)) {
			return "the node " + n.ID
		}
	}
	encoded, places := crd.Encode(g.crd), []string(nil)
	for _, literal := range crd.Literals(g.crd) {
		if value, _ := literal.At.Get(encoded); hasValue(value) && slices.ContainsFunc(g.kind.Sensitive, literal.Field.Overlaps) {
			places = append(places, "the schema of "+literal.Field.String())
		}
	}
	if places == nil {
		return ""
	}
	return slices.Min(places)
}
