package graphtest

import (
	"context"
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/memcluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/sim/offline"
)

// A member is what a test says about one object of a node or, if it has neither name nor index, about all of them.
type member struct {
	at    field.Path
	name  string
	index *int
	// fields is nil for null.
	fields map[string]any
}

// members parses the value under a node's ID in given or objects.
func (s *source) members(node *graph.Node, at field.Path, value any) (members []member) {
	add := func(m member, value any) {
		fields, isMapping := value.(map[string]any)
		m.fields = fields
		if isMapping || value == nil {
			members = append(members, m)
		} else {
			s.addMistake(m.at, "", "%s takes the fields of a %s, or null", m.at[len(at)-1:], node.Kind.GVK.Kind)
		}
	}
	byName, _ := value.(map[string]any)
	switch list, isList := value.([]any); {
	case node.Collection && isList:
		for i, item := range list {
			add(member{at: at.Index(i), index: new(i)}, item)
		}
	case node.Collection && len(byName) > 0:
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			add(member{at: at.Key(name), name: name}, byName[name])
		}
	case node.Collection && value != nil:
		s.addMistake(at, "", "%s is a collection, and takes a list, a mapping by name, or null", node.ID)
	default:
		add(member{at: at}, value)
	}
	return members
}

// A givenPatch is one patch from a step's given field.
type givenPatch struct {
	at    field.Path
	path  string
	patch memcluster.Patch
}

func (s *source) givenPatches(ctx context.Context, fixture *offline.Fixture, node *graph.Node, at field.Path, value any) (patches []givenPatch) {
	path := at[len(at)-1].Key
	if _, isList := value.([]any); isList && node.External { // a list replaces all that the selector finds
		patches = append(patches, givenPatch{at: at, path: path})
	}
	for _, m := range s.members(node, at, value) {
		for _, v := range fixture.Misfits(ctx, node.Kind, m.fields) {
			if _, isField := node.Kind.MergeSchema().Fields[m.name]; isField {
				v.Hint = node.ID + " is a collection: write a list of its objects, or a mapping by their names"
			}
			s.addMistake(slices.Concat(m.at, v.Path), v.Hint, "given %s: %s", path, v)
		}
		for _, identity := range []field.Path{field.Keys("apiVersion"), field.Keys("kind"), field.Keys("metadata", "name"), field.Keys("metadata", "namespace")} {
			if _, found := identity.Get(m.fields); found && !node.External {
				s.addMistake(slices.Concat(m.at, identity), "to pick one object of a collection, use its name as the key", "given %s: a child's %s cannot be changed", path, identity)
			}
		}
		patches = append(patches, givenPatch{m.at, path, memcluster.Patch{Name: m.name, Index: m.index, Fields: m.fields}})
	}
	return patches
}
