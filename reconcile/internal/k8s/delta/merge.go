package delta

import (
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// A prediction is what a forced apply is expected to do.
type prediction struct {
	object Object
	// touched is set if object may differ from the live one.
	touched bool
	// unsure is set if field ownership would change, or if the result cannot be predicted.
	unsure bool
	// heldByPatch is set if a dropped field would remain only because an earlier Fixup owns it. The field is not in object.
	heldByPatch bool
	// emptied holds the maps and lists of a custom resource that lose their last entry. The server turns them into null, and then
	// usually rejects the object.
	emptied []edit
}

// A merger walks the desired object, the live object and our field set together. Each method returns the merged value, and whether
// it may differ from the live value. Unchanged values are not copied.
//
// The methods append to path in place. A step to a list item has both the item's index in the live list and its [itemID].
type merger struct {
	prediction
	kind   *kinds.Kind
	claims claims
}

func (a Applier) merge(desired, live Object) prediction {
	const usualDepth = 32
	m := merger{kind: a.Kind, claims: a.claimsOf(live)}
	ours := m.claims.latest(ourApply)
	// If we last applied another API version, the same fields may have other names there.
	m.unsure = live == nil || ours.entry != nil && text(ours.entry, "apiVersion") != text(desired, "apiVersion")
	m.object, m.touched = m.fields(make(field.Path, 0, usualDepth), a.Kind.MergeSchema(), desired, live, ours.set)
	if isSecret(a.Kind) && m.touched {
		m.object = foldStringData(m.object)
	}
	return m.prediction
}

// mergeSchema is a faster mergeSchemaOf, which looks up the owners only when it needs them.
func (m *merger) mergeSchema(path field.Path, f kinds.Field, desired, live any, ours fieldSet) *kinds.MergeSchema {
	if isDeclared(f) {
		return f.MergeSchema
	}
	switch desired.(type) {
	case string, bool, int64, float64:
		return atomicValue
	case Object:
		if ours.children() > 0 {
			return granularMap
		}
	}
	return inferMergeSchema(desired, live, m.claims.at(path...))
}

func (m *merger) value(path field.Path, f kinds.Field, desired, live any, ours fieldSet) (any, bool) {
	if desired == field.Unknown {
		return desired, true
	}
	if live == absent {
		m.checkCoOwners(path)
	}
	if live == absent && !isTyped(f) && ours.isLeaf() && isZero(desired) && !isSecret(m.kind) {
		// The server dropped the value that we last sent. It always drops null, but drops a zero value only if it has a Go type for
		// the field that we do not know.
		m.unsure = m.unsure || desired != nil
		return absent, false
	}
	s := m.mergeSchema(path, f, desired, live, ours)
	if object, ok := desired.(Object); mergesByField(s) && (ok || desired == nil) {
		m.checkContainer(f, len(object), live, ours)
		if desired == nil && asObject(live) == nil {
			m.unsure = m.unsure || ours.children() > 0
			return m.normalizeEmpty(path, f, nil, live, nil, false)
		}
		merged, touched := m.fields(path, s, object, asObject(live), ours)
		return m.normalizeEmpty(path, f, desired, live, merged, touched)
	}
	if list, ok := desired.([]any); mergesByItem(s) && (ok || desired == nil) {
		// An apply takes ownership of a null list, but not of an empty one.
		m.unsure = m.unsure || ok && ours.isLeaf()
		merged, touched := m.items(path, s, list, asList(live), ours)
		return m.normalizeEmpty(path, f, desired, live, merged, touched)
	}
	return m.replace(path, f, desired, live, ours)
}

// replace merges a scalar or an atomic value, which is owned as a whole.
func (m *merger) replace(path field.Path, f kinds.Field, desired, live any, ours fieldSet) (any, bool) {
	m.unsure = m.unsure || !ours.isLeaf()
	if equal(desired, live) {
		return live, false
	}
	m.checkCoOwners(path)
	merged := stored(f, desired)
	return merged, !equal(merged, live)
}

// checkCoOwners sets unsure if another manager also owns a value that we send in another form than the stored one. The server takes
// ownership away from that manager, even if it then stores the same value.
func (m *merger) checkCoOwners(path field.Path) {
	m.unsure = m.unsure || len(m.claims) > 1 && m.claims.at(path...).members().has(otherManager)
}

// checkContainer sets unsure if our ownership of a map itself would change. Owning an empty map matters only if
// the map would otherwise be removed.
func (m *merger) checkContainer(f kinds.Field, declared int, live any, ours fieldSet) {
	switch {
	case declared > 0:
		m.unsure = m.unsure || ours.isLeaf()
	case ours == nil && !f.ZeroIsUnset && isZero(live):
		m.unsure = true
	}
}

// normalizeEmpty returns the result of merging a map or list. If it is empty, the server stores it as null, absent or empty.
func (m *merger) normalizeEmpty(path field.Path, f kinds.Field, desired, live, merged any, touched bool) (any, bool) {
	switch {
	case !isZero(merged) && touched:
		return merged, true
	case !isZero(merged), equal(desired, live):
		return live, false
	case isZero(desired):
		m.checkCoOwners(path)
	}
	switch {
	case desired == nil:
		merged = stored(f, nil)
	case f.OmitsZero:
		merged = absent
	}
	return merged, !equal(merged, live)
}

func (m *merger) fields(path field.Path, s *kinds.MergeSchema, desired, live Object, ours fieldSet) (Object, bool) {
	var merged Object
	keep := func(name string, value any, touched bool) {
		if touched && merged == nil {
			merged = clone(live)
		}
		if touched {
			put(merged, name, value)
		}
	}
	stillOurs := 0
	for name, want := range desired {
		if !isContent(m.kind, path, name) {
			continue
		}
		owned := ours.field(name)
		if owned != nil {
			stillOurs++
		}
		value, touched := m.value(append(path, field.Step{Key: name}), fieldOf(s, name), want, get(live, name), owned)
		keep(name, value, touched)
	}
	if stillOurs < ours.children() {
		for name, owned := range ours.fields() {
			if _, wanted := desired[name]; !wanted && isContent(m.kind, path, name) {
				value, touched := m.dropField(path, s, name, get(live, name), owned)
				keep(name, value, touched)
			}
		}
	}
	switch {
	case merged != nil:
		if len(merged) == 0 && len(live) > 0 && desired != nil {
			m.noteEmptied(path, s, Object{})
		}
		return withDefaults(s, merged, live), true
	case live == nil:
		return withDefaults(s, Object{}, nil), true
	default:
		return live, false
	}
}

func (m *merger) noteEmptied(path field.Path, s *kinds.MergeSchema, empty any) {
	if s.Typed || m.kind.Builtin {
		return
	}
	ours := slices.IndexFunc(m.claims, func(c claim) bool { return c.role == ourApply })
	inObject, inOurSet := field.Path{}, field.Keys("metadata", "managedFields").Index(ours).Key("fieldsV1")
	for _, step := range path {
		if step.IsIndex {
			inObject, inOurSet = inObject.Index(step.Index), inOurSet.Key(step.Key)
		} else {
			inObject, inOurSet = inObject.Key(step.Key), inOurSet.Key("f:"+step.Key)
		}
	}
	m.emptied = append(m.emptied, edit{inObject, empty})
	// Also give up our ownership of its fields, or the apply would drop a default that comes back with the same value.
	if len(withDefaults(s, Object{}, nil)) > 0 && ours >= 0 {
		m.emptied = append(m.emptied, edit{inOurSet, Object{}})
	}
}

func (m *merger) dropField(path field.Path, parent *kinds.MergeSchema, name string, live any, ours fieldSet) (any, bool) {
	// kro owns the empty metadata fields that Clean omits.
	harmless := ours.isLeaf() && isMetadata(path) && slices.Contains(droppedIfEmpty, name)
	m.unsure = m.unsure || !harmless
	f := fieldOf(parent, name)
	named := parent.Form == kinds.Struct && (f.MergeSchema != nil || m.kind.Schema == nil)
	return m.drop(append(path, field.Step{Key: name}), f, live, ours, named)
}

// drop removes a value that we own and no longer send. If another manager holds the value, it removes only our part. A manager
// holds a named struct field by owning anything below it, but a map entry or list item only by owning the entry itself.
func (m *merger) drop(path field.Path, f kinds.Field, live any, ours fieldSet, named bool) (any, bool) {
	if live == absent {
		return absent, false
	}
	holders := m.claims.at(path...)
	if !named {
		holders = holders.members()
	}
	m.heldByPatch = m.heldByPatch || holders.has(ourPatch)
	if !holders.has(otherManager) {
		return unset(f), true
	}
	switch s := m.mergeSchema(path, f, absent, live, ours); {
	case mergesByField(s):
		return m.fields(path, s, Object{}, asObject(live), ours)
	case mergesByItem(s):
		return m.items(path, s, []any{}, asList(live), ours)
	default:
		return live, false
	}
}
