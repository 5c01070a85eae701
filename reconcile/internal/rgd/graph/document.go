package graph

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/suggest"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

// maxDepth bounds the nesting of a definition, so that the recursive functions in this package need no limit of their own.
const maxDepth = 200

// documentSchema describes a ResourceGraphDefinition. SimpleSchema and templates are free-form here, and are checked separately.
var documentSchema = sync.OnceValue(func() *expr.Schema {
	type properties = map[string]*spec.Schema
	object := func(p properties) *spec.Schema {
		s := new(spec.Schema).Typed("object", "")
		for name, property := range p {
			s.SetProperty(name, *property)
		}
		return s
	}
	text, anything := spec.StringProperty(), new(spec.Schema)
	texts, textMap, mapping := spec.ArrayProperty(text), spec.MapProperty(text), spec.MapProperty(anything)
	column := object(properties{"name": text, "type": text, "format": text, "description": text, "jsonPath": text, "priority": spec.Int32Property()})
	previousVersion := object(properties{"apiVersion": text, "served": spec.BoolProperty(), "deprecated": spec.BoolProperty(),
		"deprecationWarning": text, "spec": mapping, "types": mapping, "status": mapping})
	selector := object(properties{"matchLabels": textMap,
		"matchExpressions": spec.ArrayProperty(object(properties{"key": text, "operator": text, "values": texts}))})
	return expr.NewSchema("definition", object(properties{
		"apiVersion": text, "kind": text, "metadata": mapping, "status": anything,
		"spec": object(properties{
			"rollout": object(properties{"strategy": text}),
			"schema": object(properties{
				"apiVersion": text, "kind": text, "plural": text, "group": text, "scope": text,
				"spec": mapping, "types": mapping, "status": mapping, "shortNames": texts, "categories": texts,
				"additionalPrinterColumns": spec.ArrayProperty(column),
				"previousVersions":         spec.ArrayProperty(previousVersion),
				"validation":               object(properties{"spec": anything}),
				"metadata":                 object(properties{"labels": textMap, "annotations": textMap, "validation": object(properties{"name": text})}),
			}),
			"resources": spec.ArrayProperty(object(properties{
				"id": text, "template": mapping, "includeWhen": texts, "readyWhen": texts, "forEach": spec.ArrayProperty(textMap),
				"externalRef": object(properties{"apiVersion": text, "kind": text,
					"metadata": object(properties{"name": text, "namespace": text, "selector": selector})}),
			})),
		}),
	}))
})

// referenceSchema is the part of documentSchema that describes an externalRef.
func referenceSchema() *expr.Schema {
	body, _ := documentSchema().Field("spec")
	resources, _ := body.Field("resources")
	reference, _ := resources.Element().Field("externalRef")
	return reference
}

// checkDocument reports unknown fields and values of the wrong type.
func (c *compiler) checkDocument(at field.Path, value any, schema *expr.Schema) {
	if _, fits := schema.Takes(value); !fits && inSelector(at) && strings.Contains(field.At[string](value), "${") {
		c.noteUse(dialect.ComputedSelector, at, 0, "selector that is computed as a whole")
		return
	}
	if text, isText := value.(string); isText && inForEach(at) {
		c.reportUnnamedForEach(at, text)
		return
	}
	if schema == nil || !c.checkType(nil, at, value, schema) {
		return
	}
	for _, key := range sortedKeys(field.At[Object](value)) {
		if inner, ok := c.checkKey(nil, at, value.(Object), key, schema); ok {
			c.checkDocument(at.Key(key), value.(Object)[key], inner)
		}
	}
	for i, item := range field.At[[]any](value) {
		c.checkDocument(at.Index(i), item, schema.Element())
	}
}

// inSelector reports whether a path in the definition leads to an externalRef's selector, or into it.
func inSelector(at field.Path) bool {
	return at.HasPrefix(resourcesPath) && len(at) > len(resourcesPath) && at[len(resourcesPath)+1:].HasPrefix(append(field.Keys("externalRef"), selectorPath...))
}

// inForEach reports whether a path in the definition leads to a resource's forEach, or to one of its entries.
func inForEach(at field.Path) bool {
	below := len(at) - len(resourcesPath) - 1
	return at.HasPrefix(resourcesPath) && (below == 1 || below == 2 && at[len(at)-1].IsIndex) && at[len(resourcesPath)+1].Key == "forEach"
}

// checkType checks the JSON type of the literal at a path below base.
func (c *compiler) checkType(base, at field.Path, value any, schema *expr.Schema) bool {
	want, ok := schema.Takes(value)
	if ok {
		return true
	}
	got := expr.JSONType(value)
	p := c.mistake(slices.Concat(base, at), "%s: got %s, want %s", subject(base, at), got, want)
	switch {
	case want == "string" && got != "object" && got != "array":
		p.Hint = "put it in quotes"
	case want == "array" && got != "array":
		p.Hint = `write it as a list, with "- " in front`
	}
	return false
}

// checkKey returns the schema for a key of the mapping at a path below base. It reports a mistake if the key is unknown.
func (c *compiler) checkKey(base, at field.Path, object Object, key string, schema *expr.Schema) (*expr.Schema, bool) {
	inner, ok := schema.Field(key)
	if ok {
		return inner, true
	}
	path := slices.Concat(base, at)
	if base == nil && object[key] == nil {
		p := c.warning(path.Key(key), "unknown field %s%s", subject(base, at.Key(key)), crd.EmptyUnknownField)
		p.Offset, p.Hint = -1, suggest.Hint(key, schema.Fields())
		return nil, false
	}
	if c.firstUnknown == nil {
		c.firstUnknown = path.Key(key)
	}
	p := c.mistake(path.Key(key), "unknown field %s", subject(base, at.Key(key)))
	p.Offset, p.Hint = -1, suggest.Hint(key, schema.Fields())
	if gvk, ok := kindOf(c.templateAt(base)); ok {
		p.Lacking = append(p.Lacking, gvk)
	} else if p.Hint == "" && path.HasPrefix(field.Keys("spec")) {
		p.Hint = "if the field is correct, the RGD is for a newer kro than this plugin knows"
	}
	if meant, ok := suggest.Closest(key, schema.Fields()); ok && object[meant] == nil {
		c.reported[path.Key(meant).String()] = true
	}
	return nil, false
}

// templateAt returns the template at a path, or nil if the path does not lead to a template.
func (c *compiler) templateAt(base field.Path) Object {
	if len(base) == 0 || base[len(base)-1].Key != "template" {
		return nil
	}
	template, _ := base.Get(c.rgd)
	return field.At[Object](template)
}

// UnknownField returns the path of the first field in a definition's spec that this plugin does not know, or nil.
func UnknownField(rgd Object) field.Path {
	c := &compiler{rgd: rgd, reported: map[string]bool{}, unnamedForEach: map[string]bool{}}
	declared, _ := documentSchema().Field("spec")
	c.checkDocument(field.Keys("spec"), rgd["spec"], declared)
	return c.firstUnknown
}

// subject shortens a path for a message by dropping the prefix spec.resources[i].
func subject(base, at field.Path) field.Path {
	if base == nil && len(at) > len(resourcesPath)+1 && at.HasPrefix(resourcesPath) {
		return at[len(resourcesPath)+1:]
	}
	return at
}

// tooDeep returns the path of a value past maxDepth, or nil.
func tooDeep(value any, depth int) field.Path {
	if depth > maxDepth {
		return field.Path{}
	}
	for key, inner := range field.At[Object](value) {
		if rest := tooDeep(inner, depth+1); rest != nil {
			return append(field.Keys(key), rest...)
		}
	}
	for i, inner := range field.At[[]any](value) {
		if rest := tooDeep(inner, depth+1); rest != nil {
			return append(field.Path{}.Index(i), rest...)
		}
	}
	return nil
}
