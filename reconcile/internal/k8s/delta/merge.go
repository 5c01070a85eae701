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
type merger struct {
	prediction
	kind   *kinds.Kind
	claims claims
	// trail and path both lead to the current value: trail by managedFields keys, and path by the live object's list indexes.
	trail []step
	path  field.Path
}

func (a Applier) merge(desired, live Object) prediction {
	const usualDepth = 12
	m := merger{kind: a.Kind, claims: a.claimsOf(live), trail: make([]step, 0, usualDepth), path: make(field.Path, 0, usualDepth)}
	ours := m.claims.latest(ourApply)
	// If we last applied another API version, the same fields may have other names there.
	m.unsure = live == nil || ours.entry != nil && text(ours.entry, "apiVersion") != text(desired, "apiVersion")
	m.object, m.touched = m.fields(a.Kind.MergeSchema(), desired, live, ours.set)
	if isSecret(a.Kind) && m.touched {
		m.object = foldStringData(m.object)
	}
	return m.prediction
}

func (m *merger) enterField(name string) {
	m.trail, m.path = append(m.trail, step{name: name}), append(m.path, field.Step{Key: name})
}

func (m *merger) enterItem(id string, position int) {
	m.trail, m.path = append(m.trail, step{name: id, isItem: true}), append(m.path, field.Step{Index: position, IsIndex: true})
}

func (m *merger) leave() {
	m.trail, m.path = m.trail[:len(m.trail)-1], m.path[:len(m.path)-1]
}

func (m *merger) owners() claims {
	return m.claims.at(m.trail...)
}

// mergeSchema is a faster mergeSchemaOf, which looks up the owners only when it needs them.
func (m *merger) mergeSchema(f kinds.Field, desired, live any, ours fieldSet) *kinds.MergeSchema {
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
	return inferMergeSchema(desired, live, m.owners())
}

func (m *merger) value(f kinds.Field, desired, live any, ours fieldSet) (any, bool) {
	if desired == field.Unknown {
		return desired, true
	}
	if live == absent {
		m.checkCoOwners()
	}
	if live == absent && !isTyped(f) && ours.isLeaf() && isZero(desired) && !isSecret(m.kind) {
		// The server dropped the value that we last sent. It always drops null, but drops a zero value only if it has a Go type for
		// the field that we do not know.
		m.unsure = m.unsure || desired != nil
		return absent, false
	}
	s := m.mergeSchema(f, desired, live, ours)
	if object, ok := desired.(Object); mergesByField(s) && (ok || desired == nil) {
		m.checkContainer(f, len(object), live, ours)
		if desired == nil && asObject(live) == nil {
			m.unsure = m.unsure || ours.children() > 0
			return m.normalizeEmpty(f, nil, live, nil, false)
		}
		merged, touched := m.fields(s, object, asObject(live), ours)
		return m.normalizeEmpty(f, desired, live, merged, touched)
	}
	if list, ok := desired.([]any); mergesByItem(s) && (ok || desired == nil) {
		// An apply takes ownership of a null list, but not of an empty one.
		m.unsure = m.unsure || ok && ours.isLeaf()
		merged, touched := m.items(s, list, asList(live), ours)
		return m.normalizeEmpty(f, desired, live, merged, touched)
	}
	return m.replace(f, desired, live, ours)
}

// replace merges a scalar or an atomic value, which is owned as a whole.
func (m *merger) replace(f kinds.Field, desired, live any, ours fieldSet) (any, bool) {
	m.unsure = m.unsure || !ours.isLeaf()
	if equal(desired, live) {
		return live, false
	}
	m.checkCoOwners()
	merged := stored(f, desired)
	return merged, !equal(merged, live)
}

// checkCoOwners sets unsure if another manager also owns a value that we send in another form than the stored one. The server takes
// ownership away from that manager, even if it then stores the same value.
func (m *merger) checkCoOwners() {
	m.unsure = m.unsure || len(m.claims) > 1 && m.owners().members().has(otherManager)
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
func (m *merger) normalizeEmpty(f kinds.Field, desired, live, merged any, touched bool) (any, bool) {
	switch {
	case !isZero(merged) && touched:
		return merged, true
	case !isZero(merged), equal(desired, live):
		return live, false
	case isZero(desired):
		m.checkCoOwners()
	}
	switch {
	case desired == nil:
		merged = stored(f, nil)
	case f.OmitsZero:
		merged = absent
	}
	return merged, !equal(merged, live)
}

func (m *merger) fields(s *kinds.MergeSchema, desired, live Object, ours fieldSet) (Object, bool) {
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
		if !isContent(m.kind, m.path, name) {
			continue
		}
		owned := ours.field(name)
		if owned != nil {
			stillOurs++
		}
		m.enterField(name)
		value, touched := m.value(fieldOf(s, name), want, get(live, name), owned)
		m.leave()
		keep(name, value, touched)
	}
	if stillOurs < ours.children() {
		for name, owned := range ours.fields() {
			if _, wanted := desired[name]; !wanted && isContent(m.kind, m.path, name) {
				value, touched := m.dropField(s, name, get(live, name), owned)
				keep(name, value, touched)
			}
		}
	}
	switch {
	case merged != nil:
		if len(merged) == 0 && len(live) > 0 && desired != nil {
			m.noteEmptied(s, Object{})
		}
		return withDefaults(s, merged, live), true
	case live == nil:
		return withDefaults(s, Object{}, nil), true
	default:
		return live, false
	}
}

func (m *merger) noteEmptied(s *kinds.MergeSchema, empty any) {
	if s.Typed || m.kind.Builtin {
		return
	}
	m.emptied = append(m.emptied, edit{slices.Clone(m.path), empty})
	// Also give up our ownership of its fields, or the apply would drop a default that comes back with the same value.
	ours := slices.IndexFunc(m.claims, func(c claim) bool { return c.role == ourApply })
	if len(withDefaults(s, Object{}, nil)) > 0 && ours >= 0 {
		path := field.Keys("metadata", "managedFields").Index(ours).Key("fieldsV1")
		for _, st := range m.trail {
			path = path.Key(st.key())
		}
		m.emptied = append(m.emptied, edit{path, Object{}})
	}
}

func (m *merger) dropField(parent *kinds.MergeSchema, name string, live any, ours fieldSet) (any, bool) {
	// kro owns the empty metadata fields that Clean omits.
	harmless := ours.isLeaf() && isMetadata(m.path) && slices.Contains(droppedIfEmpty, name)
	m.unsure = m.unsure || !harmless
	f := fieldOf(parent, name)
	m.enterField(name)
	defer m.leave()
	named := parent.Form == kinds.Struct && (f.MergeSchema != nil || m.kind.Schema == nil)
	return m.drop(f, live, ours, named)
}

// drop removes a value that we own and no longer send. If another manager holds the value, it removes only our part. A manager
// holds a named struct field by owning anything below it, but a map entry or list item only by owning the entry itself.
func (m *merger) drop(f kinds.Field, live any, ours fieldSet, named bool) (any, bool) {
	if live == absent {
		return absent, false
	}
	holders := m.owners()
	if !named {
		holders = holders.members()
	}
	m.heldByPatch = m.heldByPatch || holders.has(ourPatch)
	if !holders.has(otherManager) {
		return unset(f), true
	}
	switch s := m.mergeSchema(f, absent, live, ours); {
	case mergesByField(s):
		return m.fields(s, Object{}, asObject(live), ours)
	case mergesByItem(s):
		return m.items(s, []any{}, asList(live), ours)
	default:
		return live, false
	}
}
