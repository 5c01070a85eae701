package memcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// A Patch simulates what another controller or a user writes to the objects of a node.
type Patch struct {
	// Name or else Index, if set, picks one member of a collection.
	Name  string
	Index *int
	// Fields is merged into the object. Nil undoes the earlier patches of a child, and removes a referenced object.
	Fields map[string]any

	// offered is set once the node has had an object, and matched once the patch has selected an object.
	offered, matched bool
}

// Missed reports whether the node has had objects and the patch selected none of them.
func (p *Patch) Missed() bool { return p.offered && !p.matched }

// These limits bound quadratic costs: every write to an object reapplies all of a node's patches, and every list
// item in a patch is searched for in the object's list.
const (
	maxPatches   = 1000
	maxListItems = 1000
)

// Give adds a patch for the node at a path. The patch stays in force, and also applies to objects that are created later.
func (sim *Cluster) Give(path string, p *Patch) error {
	if len(sim.given[path]) == maxPatches {
		return fmt.Errorf("the case is past the limit of %d given patches for one node", maxPatches)
	}
	if hasLongList(p.Fields) {
		return fmt.Errorf("a given list is past the limit of %d items", maxListItems)
	}
	sim.given[path] = append(sim.given[path], p)
	for _, key := range object.SortedKeys(sim.records) {
		if r := sim.records[key]; r.path == path {
			sim.setLive(r, p.applyTo(r, r.live.Object))
		}
	}
	return nil
}

func hasLongList(fields map[string]any) (found bool) {
	field.Leaves(fields, func(at field.Path, _ any) {
		found = found || slices.ContainsFunc(at, func(step field.Step) bool { return step.IsIndex && step.Index >= maxListItems })
	})
	return found
}

func (sim *Cluster) withGiven(r *record) map[string]any {
	content := r.stored
	for _, p := range sim.given[r.path] {
		content = p.applyTo(r, content)
	}
	return content
}

// applyTo returns the content of a record after the patch, given its content after the earlier patches.
func (p *Patch) applyTo(r *record, content map[string]any) map[string]any {
	p.offered = true
	if p.Name != "" && p.Name != object.Wrap(content).GetName() || p.Index != nil && *p.Index != r.index {
		return content
	}
	if p.matched = true; p.Fields == nil {
		return r.stored
	}
	return patched(r.kind, content, p.Fields)
}

// applyToReferenced returns the objects that an externalRef found, after patches have changed, added or removed some.
func applyToReferenced(ref graph.Reference, found []*unstructured.Unstructured, patches []*Patch) []*unstructured.Unstructured {
	for _, p := range patches {
		given := object.Wrap(p.Fields)
		name := cmp.Or(p.Name, given.GetName(), ref.Name)
		if name == "" && p.Index != nil {
			name = fmt.Sprint(strings.ToLower(ref.Node.ID), "-", *p.Index)
		}
		matches := func(o *unstructured.Unstructured) bool {
			return (name == "" || o.GetName() == name) && (given.GetNamespace() == "" || o.GetNamespace() == given.GetNamespace())
		}
		if p.Fields == nil {
			found = slices.DeleteFunc(found, matches)
			continue
		}
		i := slices.IndexFunc(found, matches)
		if i < 0 {
			i, found = len(found), append(found, minimalMatch(ref, name))
		}
		found[i] = object.Wrap(patched(ref.Node.Kind, found[i].Object, p.Fields))
	}
	return found
}

// minimalMatch returns the smallest object that ref would find.
func minimalMatch(ref graph.Reference, name string) *unstructured.Unstructured {
	o := object.Wrap(map[string]any{})
	o.SetGroupVersionKind(ref.Node.Kind.GVK)
	o.SetName(name)
	o.SetNamespace(ref.Namespace)
	if ref.Selector == nil {
		return o
	}
	requirements, _ := ref.Selector.Requirements()
	for _, r := range requirements {
		if op := r.Operator(); op != selection.NotIn && op != selection.NotEquals && op != selection.DoesNotExist {
			o.Object = object.WithLabels(o.Object, map[string]string{r.Key(): cmp.Or(r.ValuesUnsorted()...)})
		}
	}
	return o
}

// patched merges a patch into an object. Lists in the status are replaced whole, as a controller would write them.
func patched(kind *kinds.Kind, content, patch map[string]any) map[string]any {
	content = merged(kind.MergeSchema(), content, object.StatusPath.Without(delta.AsStored(kind, patch)))
	if status, found := patch["status"]; found {
		content = merged(nil, content, map[string]any{"status": status})
	}
	return content
}

// merged applies a JSON merge patch, except that a list with merge keys in the schema is merged item by item.
func merged(s *kinds.MergeSchema, content, patch map[string]any) map[string]any {
	result := make(map[string]any, len(content)+len(patch))
	maps.Copy(result, content)
	for name, value := range patch {
		inner := s.Below(name).MergeSchema
		switch value := value.(type) {
		case nil:
			delete(result, name)
		case map[string]any:
			result[name] = merged(inner, field.At[map[string]any](content, name), value)
		case []any:
			result[name] = mergedItems(inner, field.At[[]any](content, name), value)
		default:
			result[name] = value
		}
	}
	return result
}

func mergedItems(s *kinds.MergeSchema, items, patch []any) []any {
	if s == nil || len(s.Keys) == 0 || len(patch) == 0 {
		return patch
	}
	items = slices.Clone(items)
	for _, item := range patch {
		fields, _ := item.(map[string]any)
		matches := func(other any) bool {
			return !slices.ContainsFunc(s.Keys, func(key string) bool {
				return fields[key] != nil && object.Digest(fields[key]) != object.Digest(field.At[any](other, key))
			})
		}
		i := slices.IndexFunc(items, matches)
		if i < 0 {
			i, items = len(items), append(items, nil)
		}
		existing, _ := items[i].(map[string]any)
		items[i] = merged(s.Elem, existing, fields)
	}
	return items
}
