package crd

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
)

// A place is where in an instance a schema applies. Its fields are as in [Difference].
type place struct {
	text    string
	field   field.Path
	literal bool
	// inElement is set below a list or a map.
	inElement bool
}

func (p place) child(name string) place {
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

func (p place) element() place {
	p.text, p.inElement = p.text+"[*]", true
	return p
}

func (p place) ofLiteral() place {
	p.literal = true
	return p
}

// A Literal is a default or an enum: values of an instance's field, in its schema.
type Literal struct {
	// Field is as in [Difference], and At leads to the values in the encoded CRD.
	Field, At field.Path
}

// Literals returns all that a CRD has.
func Literals(c *apiextensionsv1.CustomResourceDefinition) (found []Literal) {
	var visit func(p place, at field.Path, s *props)
	visit = func(p place, at field.Path, s *props) {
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
			visit(place{}, field.Keys("spec", "versions").Index(i).Key("schema").Key("openAPIV3Schema"), version.Schema.OpenAPIV3Schema)
		}
	}
	return found
}
