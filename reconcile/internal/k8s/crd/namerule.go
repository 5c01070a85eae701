package crd

import (
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// nameRuleOf returns the schema of metadata.name, which is empty if there is none.
func nameRuleOf(root *props) *props { return new(root.Properties["metadata"].Properties["name"]) }

func withoutNameRule(root *props) *props {
	if root.Properties["metadata"].Properties == nil {
		return root
	}
	bare := *root
	bare.Properties = maps.Clone(root.Properties)
	bare.Properties["metadata"] = props{Type: "object"}
	return &bare
}

// nameRule compares the rules for metadata.name. Any change that could reject an existing instance's name is breaking.
func (c *comparison) nameRule(live, desired *props) {
	at, rule := location{}.child("metadata").child("name"), comparison{firstEnumBreaks: true}
	rule.constraints(at, live, desired)
	isNew := func(r apiextensionsv1.ValidationRule) bool {
		return !slices.ContainsFunc(live.XValidations, func(old apiextensionsv1.ValidationRule) bool { return old.Rule == r.Rule })
	}
	rule.value(at, "validation rules", live.XValidations, desired.XValidations, breakingIf(slices.ContainsFunc(desired.XValidations, isNew)))
	for _, d := range rule.differences {
		d.Noticed = true
		c.differences = append(c.differences, d)
	}
}
