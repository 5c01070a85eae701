package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

const (
	maxIterators = 10
	// engineID is an id that some versions of kro reserve.
	engineID = "graphengine"
)

var (
	namePattern   = lazyRegexp(`^[a-z][a-zA-Z0-9]*$`)
	reservedNames = strings.Fields(`apiVersion as break const context continue dependencies dependency each else
		externalRef externalReference externalReferences externalRefs false for function graph if import in instance
		item items kind kro let loop metadata namespace null object package resource resourceGraphDefinition
		resourcegraphdefinition resources return root runtime schema self serviceAccountName spec status this true
		var variables vars version void while`)
)

// An iterator is an entry of forEach.
type iterator struct {
	name string
	list slot
}

// newNode creates a node with only what other nodes' expressions need: its id, its kind and whether it is a collection.
func (c *compiler) newNode(at field.Path, resource any) *Node {
	key, body := bodyOf(resource)
	n := &Node{
		ID: field.At[string](resource, "id"), path: at, External: key == "externalRef",
		Conditional:  len(field.At[[]any](resource, "includeWhen")) > 0,
		OwnNamespace: field.At[string](body, "metadata", "namespace") != "",
	}
	n.Collection = len(field.At[[]any](resource, "forEach")) > 0 || c.malformed(at.Key("forEach"))
	if n.External {
		n.Collection = field.At[any](body, "metadata", "selector") != nil
	}
	if n.ID == "" {
		c.missing(at, "id", "the resource has no id")
	} else if first := c.graph.byID[n.ID]; first != nil {
		c.mistake(at.Key("id"), "the id %q is already that of %s", n.ID, first.path[1:])
	} else {
		c.checkName(at.Key("id"), "id", n.ID)
	}
	if n.ID == engineID {
		c.noteUse(dialect.EngineID, at.Key("id"), 0, "the id "+engineID)
	}
	c.resolveKind(n, at.Key(key), body)
	return n
}

// checkName applies the rules for ids, and returns the problem if there is one.
func (c *compiler) checkName(at field.Path, what, name string) *Problem {
	switch {
	case slices.Contains(reservedNames, name):
		p := c.mistake(at, "the %s %q is a reserved word", what, name)
		if name == "true" || name == "false" {
			p.Hint = "YAML also reads y, n, yes, no, on and off as booleans, unless they are in quotes"
		}
		return p
	case !namePattern().MatchString(name):
		return c.mistake(at, "the %s %q must be in lowerCamelCase: a small letter, then letters and digits", what, name)
	}
	return nil
}

func (c *compiler) resolveKind(n *Node, at field.Path, body Object) {
	gvk, ok := kindOf(body)
	if ok && c.options.Kinds != nil {
		n.Kind = c.options.Kinds(gvk)
	}
	if n.scopeKnown = n.Kind != nil; !n.scopeKnown {
		n.Kind = &kinds.Kind{GVK: gvk, Namespaced: true}
		if ok {
			n.Kind.Plural = crd.Plural(gvk.Kind)
		}
		// A Secret with a mistyped kind or apiVersion must still be masked.
		if strings.EqualFold(field.At[string](body, "kind"), secretKind.Kind) && !strings.Contains(gvk.Group, ".") {
			meant, _ := kinds.Builtin(secretKind)
			n.Kind.Sensitive = meant.Sensitive
		}
	}
	n.schema = expr.NewSchema(cmp.Or(n.ID, gvk.Kind), n.Kind.Schema)
	if c.graph.byID[n.ID] != nil || n.ID == instanceVariable {
		n.schema = expr.NewSchema(n.path.String(), n.Kind.Schema)
	}
	switch served, isGone := kinds.Successor(gvk); {
	case ok && isGone && (n.Kind.Builtin || n.Kind.Schema == nil):
		p := c.warning(at.Key("apiVersion"), "Kubernetes does not serve %s in %s", gvk.Kind, gvk.GroupVersion())
		p.Hint, p.Schemaless = "write apiVersion: "+served.String(), gvk
	case ok && n.Kind.Schema == nil:
		p := c.warning(at.Key("kind"), "no schema for %s %s: its fields are not checked", gvk.GroupVersion(), gvk.Kind)
		p.Hint, p.Schemaless = kindHint(gvk), gvk
	case !ok && body != nil:
		c.explainBadKind(at, body)
	}
}

func kindHint(gvk schema.GroupVersionKind) string {
	switch meant, ok := kinds.Misspelt(gvk); {
	case !ok:
		return ""
	case meant.GroupVersion() != gvk.GroupVersion():
		return suggest.DidYouMean(meant.Kind, "with apiVersion: "+meant.GroupVersion().String())
	default:
		return suggest.DidYouMean(meant.Kind)
	}
}

func (c *compiler) explainBadKind(at field.Path, body Object) {
	for _, key := range []string{"apiVersion", "kind"} {
		text := field.At[string](body, key)
		gv, err := schema.ParseGroupVersion(text)
		switch {
		case text == "":
			c.missing(at, key, "the %s needs a string for %s", at[len(at)-1].Key, key)
		case strings.Contains(text, "${"):
			c.mistake(at.Key(key), "%s must be a literal, not an expression", key).Offset = strings.Index(text, "${")
		case key == "apiVersion" && (err != nil || gv.Version == ""):
			c.mistake(at.Key(key), "apiVersion %q must be VERSION or GROUP/VERSION", text)
		}
	}
}

func (c *compiler) compileNode(n *Node) {
	resource, _ := n.path.Get(c.rgd)
	key, body := bodyOf(resource)
	switch {
	case body == nil && !c.malformed(n.path.Key("externalRef")):
		c.missing(n.path, key, "the resource needs a template or an externalRef")
	case !n.External && field.At[any](resource, "externalRef") != nil:
		c.mistake(n.path.Key("externalRef"), "a resource cannot have both a template and an externalRef").Offset = -1
	}
	forEach := field.At[[]any](resource, "forEach")
	if n.External && len(forEach) > 0 {
		c.mistake(n.path.Key("forEach"), "forEach needs a template; to read several objects, give the externalRef a selector").Offset = -1
	}
	inBody := c.compileIterators(n, forEach)
	outside := exprContext{env: c.env, outOfScope: iteratorsOutOfScope(forEach)}
	n.includeWhen = c.compileTests(n, "includeWhen", outside, nil)
	c.compileReadyWhen(n, outside)
	n.body = &template{}
	if body != nil {
		c.compileBody(n, n.path.Key(key), body, inBody)
	}
}

// reportUnnamedForEach reports a forEach that gives a list without a name for its items.
func (c *compiler) reportUnnamedForEach(at field.Path, list string) {
	c.mistake(at, "forEach needs a name for the items of its list").Hint = fmt.Sprintf(
		"write it as\n  forEach:\n    - element: %s\nand use ${element} in the template", expr.Quotable(list))
	c.unnamedForEach[c.nodeAt(at)] = true
}

func iteratorsOutOfScope(forEach []any) map[string]string {
	hints := map[string]string{}
	for _, entry := range forEach {
		for name := range field.At[Object](entry) {
			hints[name] = "an iterator can only be used in the template"
		}
	}
	return hints
}

// compileIterators compiles forEach, and returns the environment for the template, in which the iterators are declared.
func (c *compiler) compileIterators(n *Node, forEach []any) *expr.Env {
	at, variables := n.path.Key("forEach"), map[string]expr.Type{}
	if len(forEach) > maxIterators {
		c.mistake(at.Index(maxIterators), "forEach has %d iterators, more than the limit of %d", len(forEach), maxIterators)
	}
	where := exprContext{env: c.env, noOmit: "forEach", outOfScope: iteratorsOutOfScope(forEach)}
	for i, entry := range forEach {
		if len(field.At[Object](entry)) != 1 && !c.malformed(at.Index(i)) {
			c.mistake(at.Index(i), "an entry of forEach must have one key, as in name: ${list}")
		}
		for _, name := range sortedKeys(field.At[Object](entry)) {
			list, element := c.compileList(n, at.Index(i).Key(name), field.At[any](entry, name), where)
			if _, repeated := variables[name]; repeated || c.graph.byID[name] != nil {
				c.mistake(at.Index(i).Key(name), "the name %q is taken by a resource or another iterator", name).Offset = -1
				continue
			}
			if p := c.checkName(at.Index(i).Key(name), "iterator", name); p != nil {
				p.Offset = -1
			}
			if name != instanceVariable {
				variables[name] = element
			}
			if list.expression != nil {
				n.iterators = append(n.iterators, iterator{name, list})
			}
		}
	}
	c.declareMisplaced(n, variables)
	if len(variables) == 0 {
		return c.env
	}
	return c.env.With(variables)
}

// declareMisplaced declares the iterators of a forEach that is a mapping instead of a list, so their uses are not reported too.
func (c *compiler) declareMisplaced(n *Node, variables map[string]expr.Type) {
	forEach, _ := n.path.Key("forEach").Get(c.rgd)
	for name := range field.At[Object](forEach) {
		if c.graph.byID[name] == nil && name != instanceVariable {
			variables[name] = expr.Type{}
		}
	}
}

func (c *compiler) compileList(n *Node, at field.Path, value any, where exprContext) (list slot, element expr.Type) {
	list, ok := c.compileStandalone(at, value, "forEach", where)
	if !ok || !c.isValid(list) {
		return list, element
	}
	if element, ok = list.expression.Type.Element(); !ok && !c.readsUnchecked(n, list) {
		p := c.mistake(at, "forEach needs a list, but %s is %s", brief(list.expression.Code()), list.expression.Type)
		p.Offset, p.Hint = list.expression.Offset, "x.map(e, e) makes a list of a dyn, x.map(k, k).sort() of a map's keys, and x.orValue([]) of an optional"
	}
	return list, element
}

// compileTests compiles includeWhen or readyWhen. If vet is not nil, it is called on each entry before the type check.
func (c *compiler) compileTests(n *Node, key string, where exprContext, vet func(slot)) []slot {
	var tests []slot
	entries, _ := n.path.Key(key).Get(c.rgd)
	for i, entry := range field.At[[]any](entries) {
		test, ok := c.compileStandalone(n.path.Key(key).Index(i), entry, key, where)
		if !ok {
			continue
		}
		if vet != nil {
			vet(test)
		}
		tests = append(tests, test)
		if !c.isValid(test) || test.expression.Type.IsBool() || c.readsUnchecked(n, test) {
			continue
		}
		p := c.mistake(test.path, "%s needs a bool, but %s is %s", key, brief(test.expression.Code()), test.expression.Type)
		p.Offset, p.Hint = test.expression.Offset, test.expression.Type.TestHint(test.expression.Code())
	}
	return tests
}

// readsUnchecked reports whether an expression may be dyn only because a schema is missing or has a mistake.
func (c *compiler) readsUnchecked(n *Node, s slot) bool {
	return s.expression.Type.Unwrapped().IsDyn() && slices.ContainsFunc(s.expression.Variables, func(m expr.Mention) bool {
		if m.Name == instanceVariable {
			return c.graph.instance == nil || c.brokenInSchema().Overlaps(schemaPath.Key("spec"))
		}
		if m.Name == memberVariable {
			return n.isUnchecked()
		}
		return c.graph.byID[m.Name].isUnchecked()
	})
}

// isUnchecked reports whether a missing schema leaves the types of some of a node's fields unknown. The receiver may be nil.
func (n *Node) isUnchecked() bool { return n != nil && (n.schema == nil || n.Kind.HasGuessedTypes) }

func (c *compiler) compileReadyWhen(n *Node, where exprContext) {
	own := n.ID
	where.noOmit = "readyWhen"
	if n.Collection && !n.External {
		own = memberVariable
		where.env = c.env.With(map[string]expr.Type{own: c.env.TypeOf(n.schema)})
	}
	where.subject = own
	n.readyWhen = c.compileTests(n, "readyWhen", where, func(test slot) {
		if i := slices.IndexFunc(test.expression.Variables, func(m expr.Mention) bool { return m.Name != own }); i >= 0 && own != "" {
			c.mistake(test.path, "readyWhen can only look at %s, not at %s", own, test.expression.Variables[i].Name).Offset = test.expression.Variables[i].Offset
		}
	})
	at := n.path.Key("readyWhen")
	switch {
	case len(n.readyWhen) == 0 || !n.Collection:
	case n.External:
		c.warning(at, "kro does not pass the objects that a selector matches to readyWhen: if any object matches, the resource never becomes ready").Offset = -1
	case c.eachKind == nil:
		c.eachKind = n.Kind
	case c.eachKind.GVK != n.Kind.GVK:
		c.noteUse(dialect.EachOfSeveralKinds, at, -1, "has one type for each, and may refuse readyWhen on collections of both "+c.eachKind.GVK.Kind+" and "+n.Kind.GVK.Kind)
	}
}
