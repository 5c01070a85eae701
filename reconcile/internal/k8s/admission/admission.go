// Package admission predicts, without a server, why the API server would reject an object.
//
// Custom resources are validated by the API server's own code. Its code for built-in kinds cannot be imported,
// so those get their types and enums from client-go, and their most common rules from the tables here. The
// tables may miss a rejection, but must never report a false one.
package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

type object = map[string]any

// A Write is one server-side apply. A [field.Unknown] in it passes every check.
type Write struct {
	Kind *kinds.Kind
	// Schema validates a custom resource. If it is nil, only a custom resource's metadata is checked.
	Schema *crd.Admitter
	// Applied is the object that is sent. Merged is the result of applying it to Old, with defaults.
	Applied, Merged map[string]any
	// Old is the stored object, or nil for a create.
	Old map[string]any
}

// Check returns the reasons why the API server would reject a write, one per field, sorted by path.
func Check(w Write) []crd.Violation {
	c := &checker{merged: w.Merged, old: w.Old}
	applied, merged := w.Applied, w.Merged
	if w.Kind.HasStatus { // an apply cannot write the status subresource
		applied, merged = field.Keys("status").Without(applied), field.Keys("status").Without(merged)
	}
	root := w.Kind.MergeSchema()
	visit(cursor{schema: root, value: applied}, c.checkShape)
	if w.Schema != nil {
		// The old object may have fields that were since removed from the schema. The server prunes those, and
		// rejects only new ones.
		normalized, _ := w.Schema.Normalize(merged)
		c.found = slices.Concat(c.found, w.Schema.Undeclared(applied), w.Schema.Validate(normalized, w.Old))
	}
	if len(c.found) == 0 || w.Kind.Builtin {
		visit(cursor{schema: root, value: withoutReplacedVolumes(merged)}, c.checkRules)
	}
	c.checkName(w.Kind, cursor{value: merged})
	if w.Old != nil {
		c.checkUpdate(w.Kind, merged)
	}
	return c.sorted()
}

// Misfits returns the fields of a partial object that are unknown to its kind or have the wrong type. The schema may be nil.
func Misfits(kind *kinds.Kind, schema *crd.Admitter, part map[string]any) []crd.Violation {
	c := &checker{}
	visit(cursor{schema: kind.MergeSchema(), value: part}, c.checkShape)
	if schema != nil {
		c.found = append(c.found, schema.Undeclared(part)...)
	}
	return c.sorted()
}

// A cursor points at a value in an object. Its schema is nil if the value is not declared.
type cursor struct {
	path   field.Path
	schema *kinds.MergeSchema
	value  any
}

// at follows a path such as "spec.selector". The result has no schema. Everything below an unknown value is unknown.
func (p cursor) at(dotted string) cursor {
	steps := field.Keys(strings.Split(dotted, ".")...)
	value := p.value
	for i := 0; i < len(steps) && value != field.Unknown; i++ {
		value, _ = steps[i : i+1].Get(value)
	}
	return cursor{path: slices.Concat(p.path, steps), value: value}
}

func (p cursor) items() (items []cursor) {
	list, _ := p.value.([]any)
	for i, item := range list {
		items = append(items, cursor{path: p.path.Index(i), value: item})
	}
	return items
}

func (p cursor) entries() (entries []cursor) {
	fields, _ := p.value.(object)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		entries = append(entries, cursor{path: p.path.Key(key), value: fields[key]})
	}
	return entries
}

func (p cursor) key() string { return p.path[len(p.path)-1].Key }

// text returns the value if it is a known string that is not empty.
func (p cursor) text() (string, bool) {
	text, _ := p.value.(string)
	return text, text != "" && text != field.Unknown
}

// scalar returns the value in a form that can be compared with ==. That is nil for "", and a marker for a list or a mapping.
func (p cursor) scalar() any {
	switch p.value.(type) {
	case object, []any:
		return struct{}{}
	}
	if p.value == "" {
		return nil
	}
	return p.value
}

// isUnset reports whether the value is null, "" or an empty list, all of which a Go struct treats as absent.
func (p cursor) isUnset() bool {
	list, isList := p.value.([]any)
	return p.value == nil || p.value == "" || isList && len(list) == 0
}

// isSet reports whether the value is certainly set. An unknown value is not, because it may turn out to be null.
func (p cursor) isSet() bool { return !p.isUnset() && p.value != field.Unknown }

// visit calls check for each known value that the server decodes into a Go type.
func visit(p cursor, check func(cursor)) {
	if p.schema == nil || p.value == nil || p.value == field.Unknown {
		return
	}
	if p.schema.Typed {
		check(p)
	}
	for _, inner := range append(p.items(), p.entries()...) {
		inner.schema = p.schema.Below(inner.key()).MergeSchema
		visit(inner, check)
	}
}

type checker struct {
	found []crd.Violation
	// merged and old are as in [Write].
	merged, old object
}

func (c *checker) refuse(p cursor, format string, args ...any) {
	c.found = append(c.found, crd.Violation{Path: p.path, Message: fmt.Sprintf(format, args...)})
}

func (c *checker) sorted() []crd.Violation {
	slices.SortStableFunc(c.found, func(a, b crd.Violation) int { return strings.Compare(a.Path.String(), b.Path.String()) })
	return slices.CompactFunc(c.found, func(a, b crd.Violation) bool {
		return slices.Equal(a.Path, b.Path) && (a.Message == b.Message || len(a.Path) > 1)
	})
}

// checkShape reports the errors that the server finds while decoding: wrong types, unknown fields and duplicate keys.
func (c *checker) checkShape(p cursor) {
	_, isObject := p.value.(object)
	_, isList := p.value.([]any)
	switch form := p.schema.Form; {
	case form == kinds.Scalar:
		if want, ok := p.schema.Takes(p.value); !ok {
			c.refuse(p, "must be %s", want)
		}
	case form == kinds.List && !isList:
		c.refuse(p, "must be a list")
	case form == kinds.List:
		c.checkDistinct(p)
	case form != kinds.FreeForm && !isObject:
		c.refuse(p, "must be a mapping")
	case form == kinds.Struct:
		for _, inner := range p.entries() {
			if _, declared := p.schema.Fields[inner.key()]; !declared {
				c.found = append(c.found, crd.UndeclaredField(inner.path, slices.Collect(maps.Keys(p.schema.Fields))))
			}
		}
	}
}

// checkDistinct rejects list items with the same merge key, which server-side apply could not tell apart.
func (c *checker) checkDistinct(list cursor) {
	seen := map[string]bool{}
	for _, item := range list.items() {
		id := ""
		for _, key := range list.schema.Keys {
			value := item.at(key).value
			if value == nil {
				value = list.schema.Elem.Fields[key].Default
			}
			id += fmt.Sprint(value, "\n")
		}
		if seen[id] && id != "" && item.value != field.Unknown && !strings.Contains(id, field.Unknown) {
			c.refuse(item, "has the %s of an earlier item", strings.Join(list.schema.Keys, " and "))
		}
		seen[id] = true
	}
}

// checkRules reports the errors that the server finds while validating a decoded value.
func (c *checker) checkRules(p cursor) {
	oneOf(p.schema.Enum()...)(c, p)
	if _, isObject := p.value.(object); !isObject {
		return
	}
	r := rules()[p.schema.Name]
	requires(r.required...)(c, p)
	for names, check := range r.fields {
		for name := range strings.FieldsSeq(names) {
			inField(name, check)(c, p)
		}
	}
	if r.crossField != nil {
		r.crossField(c, p)
	}
}

// mayHaveAnnotation reports whether the object has an annotation, or has unknown annotations.
func (c *checker) mayHaveAnnotation(key string) bool {
	annotations := cursor{value: c.merged}.at("metadata.annotations").value
	return annotations == field.Unknown || field.At[any](annotations, key) != nil
}
