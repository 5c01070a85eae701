package revision

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/phrase"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
)

// namedEdits is how many nodes or fields EditSince names for each of "removed", "added" and "changed".
const namedEdits = 4

// Nodes holds the entries of a definition's spec.resources, by id.
type Nodes map[string]any

// NodesOf returns a definition's nodes. It copies the whole spec, so callers should keep the result.
func NodesOf(d *definition.Definition) Nodes {
	resources := Nodes{}
	listed, _ := d.Spec()["resources"].([]any)
	for _, resource := range listed {
		id, _ := field.Keys("id").Get(resource)
		name, _ := id.(string)
		resources[name] = resource
	}
	return resources
}

// Same reports whether both definitions have the node, with the same value at the given path in it.
func (n Nodes) Same(other Nodes, id string, at ...string) bool {
	own, others := n[id], other[id]
	return own != nil && others != nil && sameAt(field.Keys(at...), own, others)
}

// SameInSchema reports whether both definitions declare a field of the instance, such as status.url, in the same way.
func SameInSchema(d, other *definition.Definition, at field.Path) bool {
	return sameAt(slices.Concat(field.Keys("spec", "schema"), at), d.Document.Object.Object, other.Document.Object.Object)
}

// DigestAt returns the digest of the value at a path from the root of the definition.
func DigestAt(d *definition.Definition, at field.Path) uint64 {
	value, _ := at.Get(d.Document.Object.Object)
	return object.Digest(value)
}

// sameAt compares the values at a path. If the path leads into a non-map such as an expression, it compares that value instead.
func sameAt(at field.Path, a, b any) bool {
	inA, foundA := at.Get(a)
	inB, foundB := at.Get(b)
	if !foundA && !foundB && len(at) > 0 {
		above := at[:len(at)-1]
		value, _ := above.Get(a)
		if _, isMapping := value.(map[string]any); !isMapping {
			return sameAt(above, a, b)
		}
	}
	return object.Digest(inA) == object.Digest(inB)
}

// EditSince describes in one line how d differs from an earlier definition. It names nodes and fields, but never values.
func EditSince(d, earlier *definition.Definition) string {
	edits := map[string][]string{}
	note := func(prefix string, was, is map[string]any, changed func(key string)) {
		for _, key := range sets.List(sets.KeySet(was).Union(sets.KeySet(is))) {
			switch {
			case was[key] == nil:
				edits["added"] = append(edits["added"], prefix+key)
			case is[key] == nil:
				edits["removed"] = append(edits["removed"], prefix+key)
			case object.Digest(was[key]) != object.Digest(is[key]):
				changed(key)
			}
		}
	}

	before, after := NodesOf(earlier), NodesOf(d)
	note("node ", before, after, func(id string) {
		edits["changed"] = append(edits["changed"], id+" ("+phrase.Some(differingPaths(before[id], after[id]), 2)+")")
	})
	was, is := schemaFields(earlier), schemaFields(d)
	note("", was, is, func(name string) { edits["changed"] = append(edits["changed"], name) })

	var clauses []string
	for _, verb := range []string{"removed", "added", "changed"} {
		if len(edits[verb]) > 0 {
			clauses = append(clauses, verb+" "+phrase.Some(edits[verb], namedEdits))
		}
	}
	if clauses == nil && !d.SameSpec(earlier) {
		return "reordered the nodes"
	}
	return cmp.Or(strings.Join(clauses, "; "), "no change to the spec")
}

// schemaFields returns the schema's settings and the instance's fields, by their paths.
func schemaFields(d *definition.Definition) map[string]any {
	fields := map[string]any{}
	var add func(at field.Path, value any)
	add = func(at field.Path, value any) {
		entries, descends := value.(map[string]any)
		if !descends {
			fields[at.String()] = value
		}
		for key, inner := range entries {
			add(at.Key(key), inner)
		}
	}
	add(nil, d.Spec()["schema"])
	return fields
}

// differingPaths returns the paths at which two versions of a node differ, without the prefix "template.".
func differingPaths(was, is any) []string {
	paths := sets.New[string]()
	compare := func(one, other any) {
		field.Leaves(one, func(at field.Path, leaf any) {
			if value, _ := at.Get(other); object.Digest(value) != object.Digest(leaf) {
				paths.Insert(strings.TrimPrefix(at.String(), "template."))
			}
		})
	}
	compare(was, is)
	compare(is, was)
	return sets.List(paths)
}
