package crd

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

// A location is the position in an instance that a schema describes. Its text, field and literal become the
// Path, Field and Literal of a [Difference].
type location struct {
	text    string
	field   field.Path
	literal bool
	// inElement is set below a list or a map.
	inElement bool
}

func (p location) child(name string) location {
	step := field.Keys(name).String()
	if p.text != "" && step[0] != '[' {
		step = "." + step
	}
	p.text += step
	if !p.inElement {
		p.field = p.field.Key(name)
	}
	return p
}

func (p location) element() location {
	p.text, p.inElement = p.text+"[*]", true
	return p
}

func (p location) ofLiteral() location {
	p.literal = true
	return p
}

// A Literal is a default or an enum in a CRD's schema, and so holds values that a field of an instance can take.
type Literal struct {
	// Field is the instance's field, cut off at its first list or map. At is the path of the values in the encoded CRD.
	Field, At field.Path
}

// Literals returns every default and enum in a CRD.
func Literals(c *apiextensionsv1.CustomResourceDefinition) (found []Literal) {
	var visit func(p location, at field.Path, s *props)
	visit = func(p location, at field.Path, s *props) {
		if s == nil {
			return
		}
		if s.Default != nil {
			found = append(found, Literal{p.field, at.Key("default")})
		}
		if s.Enum != nil {
			found = append(found, Literal{p.field, at.Key("enum")})
		}
		for name, property := range s.Properties {
			visit(p.child(name), at.Key("properties").Key(name), &property)
		}
		visit(p.element(), at.Key("items"), items(s))
		visit(p.element(), at.Key("additionalProperties"), values(s))
	}
	for i, version := range c.Spec.Versions {
		if version.Schema != nil {
			visit(location{}, field.Keys("spec", "versions").Index(i).Key("schema").Key("openAPIV3Schema"), version.Schema.OpenAPIV3Schema)
		}
	}
	return found
}

// WithoutLiterals returns a copy of c without the hidden literals, and their number. A field that loses its default stays optional.
func WithoutLiterals(c *apiextensionsv1.CustomResourceDefinition, hidden func(Literal) bool) (*apiextensionsv1.CustomResourceDefinition, int) {
	draft, n := field.Draft{Object: Encode(c)}, 0
	var optional []field.Path
	for _, literal := range Literals(c) {
		// Keep a default of {}: it reveals nothing, and the defaults of the object's fields depend on it.
		value, _ := literal.At.Get(draft.Object)
		if fields, isObject := value.(map[string]any); !hidden(literal) || isObject && len(fields) == 0 {
			continue
		}
		draft.Remove(literal.At)
		n++
		if at := literal.At; at[len(at)-1].Key == "default" && at[len(at)-3].Key == "properties" {
			optional = append(optional, at[:len(at)-1])
		}
	}
	isOptional, done := field.NewIndex(optional), map[string]bool{}
	for _, property := range optional {
		properties, list := property[:len(property)-1], property[:len(property)-2].Key("required")
		if done[list.String()] {
			continue
		}
		done[list.String()] = true
		required, _ := list.Get(draft.Object)
		names, _ := required.([]any)
		draft.Set(list, slices.DeleteFunc(slices.Clone(names), func(name any) bool {
			key, _ := name.(string)
			return len(isOptional.At(properties.Key(key))) > 0
		}))
	}
	less, _ := Decode(draft.Object) // only optional parts were removed
	return less, n
}
