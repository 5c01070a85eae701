package delta

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// Record returns object with a managedFields entry for our apply of desired, for commands that have no API server to write one. The
// entries of other managers are kept.
func (a Applier) Record(desired, object Object) Object {
	entries := slices.DeleteFunc(slices.Clone(managedFields(object)), func(entry any) bool { return a.claimOf(entry).role == ourApply })
	entries = append(entries, Object{
		"manager": a.Manager, "operation": "Apply", "apiVersion": desired["apiVersion"],
		"fieldsType": "FieldsV1", "fieldsV1": a.owned(nil, a.Kind.MergeSchema(), desired),
	})
	return field.Keys("metadata", "managedFields").With(object, entries)
}

// owned returns the field set that applying value would own. It appends to at in place.
func (a Applier) owned(at field.Path, s *kinds.MergeSchema, value any) Object {
	set := Object{}
	switch {
	case mergesByField(s):
		for name, inner := range asObject(value) {
			if isContent(a.Kind, at, name) {
				set["f:"+name] = a.owned(append(at, field.Step{Key: name}), mergeSchemaOf(fieldOf(s, name), inner, absent, nil), inner)
			}
		}
	case mergesByItem(s):
		for i, item := range asList(value) {
			owned := a.owned(append(at, field.Step{Index: i, IsIndex: true}), mergeSchemaOf(elementOf(s), item, absent, nil), item)
			if len(s.Keys) > 0 {
				owned[self] = Object{}
			}
			set[itemID(s, item)] = owned
		}
	}
	return set
}
