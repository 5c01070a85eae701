package graph

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

var statusPath = schemaPath.Key("status")

// compileStatus compiles schema.status and returns the schema of its fields, or nil.
func (c *compiler) compileStatus() *apiextensionsv1.JSONSchemaProps {
	fields := field.At[Object](c.rgd, "spec", "schema", "status")
	if conditions := fields["conditions"]; conditions != nil {
		c.compileConditions(conditions)
		fields = field.Keys("conditions").Without(fields)
	}
	status := &template{base: statusPath}
	status.root = c.compileStatusValue(status, statusPath, fields)
	c.graph.status = status
	return status.schemaOf(status.root)
}

func (c *compiler) compileStatusValue(status *template, at field.Path, value any) *piece {
	switch value.(type) {
	case Object, []any:
		return container(value, func(step field.Step, inner any) *piece {
			return c.compileStatusValue(status, append(slices.Clip(at), step), inner)
		})
	}
	x := c.compileValue(at, field.At[string](value), exprContext{env: c.env, noOmit: "status"})
	if x == nil || c.isValid(slot{x, at}) && len(x.Variables) == 0 {
		c.mistake(at, "%s must be an expression that reads a resource or schema, not a constant", at[len(schemaPath):])
		return &piece{}
	}
	if x.Type.HasBytes() {
		c.noteUse(dialect.BytesInStatus, at, x.Offset, "fails on bytes in a status field")
	} else if x.Type.HasUint() {
		c.noteUse(dialect.UintInStatus, at, x.Offset, "fails on a uint in a status field; convert it with int()")
	}
	return status.add(slot{x, at})
}

// markGuessedStatus marks the status fields that may lack a type only because a node lacks a schema. With that schema they could be
// selected, so a graph that nests this one may select them.
func (c *compiler) markGuessedStatus() {
	kind := c.graph.kind
	if kind == nil || kind.Schema == nil {
		return
	}
	for _, s := range c.graph.status.slots {
		if slices.ContainsFunc(s.expression.Variables, func(m expr.Mention) bool { return c.graph.byID[m.Name].isUnchecked() }) {
			kind.HasGuessedTypes = true
			expr.MarkGuessed(kind.Schema, s.path[len(schemaPath):])
		}
	}
}

// schemaOf infers the schema of a piece from the types of its expressions. It returns nil if the piece has none.
func (t *template) schemaOf(p *piece) *apiextensionsv1.JSONSchemaProps {
	switch {
	case p.isSlot:
		return new(t.slots[p.slot].expression.Type.OpenAPI())
	case p.fields != nil:
		object := &apiextensionsv1.JSONSchemaProps{Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{}}
		for key, inner := range p.fields {
			if property := t.schemaOf(inner); property != nil {
				object.Properties[key] = *property
			}
		}
		return object
	case p.items != nil:
		var items *apiextensionsv1.JSONSchemaProps
		for _, inner := range p.items {
			items = mergeSchemas(items, t.schemaOf(inner))
		}
		return &apiextensionsv1.JSONSchemaProps{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: items}}
	}
	return nil
}

// mergeSchemas adds b's properties to a, in place. Where the two conflict, a wins.
func mergeSchemas(a, b *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.JSONSchemaProps {
	switch {
	case a == nil:
		return b
	case b == nil:
	case a.Items != nil && b.Items != nil:
		a.Items.Schema = mergeSchemas(a.Items.Schema, b.Items.Schema)
	case a.Properties != nil:
		for key, property := range b.Properties {
			if existing, ok := a.Properties[key]; ok {
				property = *mergeSchemas(&existing, &property)
			}
			a.Properties[key] = property
		}
	}
	return a
}

func (c *compiler) compileConditions(conditions any) {
	entries, isList := conditions.([]any)
	if !isList {
		c.mistake(statusPath.Key("conditions"), "status.conditions must be a list").Hint = "each entry builds conditions of the instance; to copy those of a resource, give the field another name"
	}
	where, types := exprContext{env: c.env, noOmit: "status", runtime: true}, map[string]bool{}
	for i, entry := range entries {
		s, ok := c.compileStandalone(statusPath.Key("conditions").Index(i), entry, "status.conditions", where)
		if !ok || !c.isValid(s) {
			continue
		}
		switch {
		case !s.expression.Type.IsConditions():
			p := c.mistake(s.path, "status.conditions needs a condition or a list of them, but this is %s", s.expression.Type)
			p.Offset, p.Hint = s.expression.Offset, `build one with runtime.newCondition({type: "Name", status: "True"})`
		case s.expression.ConditionType != "" && types[s.expression.ConditionType]:
			c.mistake(s.path, "there is already a condition of type %s", s.expression.ConditionType).Offset = s.expression.Offset
		}
		types[s.expression.ConditionType] = true
		c.graph.conditions = append(c.graph.conditions, s)
	}
}
