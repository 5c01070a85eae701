package delta

import (
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// A Declaration is one value of a desired object, together with the corresponding live value.
type Declaration struct {
	// Change holds both paths and both values, which may be equal. Its Manager is not set.
	Change Change
	// Managers lists the field managers of the live value, each followed by its subresource in parentheses if it has one.
	Managers []string
}

// Declared returns a Declaration for each scalar and each empty map or list in desired. Live may be nil.
func (a Applier) Declared(desired, live Object) []Declaration {
	root := a.rootCursor(desired, live)
	found := declared(root, a.Kind.MergeSchema(), live)
	if !isSecret(a.Kind) {
		return found
	}
	folded := foldStringData(desired)
	for i, d := range found {
		if path := d.Change.Path; len(path) == 2 && path[0].Key == "stringData" {
			stored := root.field("data").field(path[1].Key)
			found[i].Change.Path = stored.path
			found[i].Change.Live, _ = stored.path.Get(live)
			found[i].Change.Desired, _ = stored.path.Get(folded)
			if _, isEdited := root.owners.onSecretKey(path[1].Key); isEdited {
				found[i].Managers = stored.owners.names()
			}
		}
	}
	return found
}

func declared(at cursor, s *kinds.MergeSchema, live any) (found []Declaration) {
	below := func(part cursor, described kinds.Field, live any) {
		inner := mergeSchemaOf(described, part.declared, live, part.owners)
		part.inAtomic = part.inAtomic || inner.Atomic
		found = append(found, declared(part, inner, live)...)
	}
	fields, items, liveItems := asObject(at.declared), asList(at.declared), asList(live)
	switch {
	case len(fields) > 0:
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			below(at.field(name), fieldOf(s, name), get(asObject(live), name))
		}
	case len(items) > 0:
		ids := make([]string, len(items))
		positions := make([]int, len(items))
		for i := range positions {
			positions[i] = i
		}
		if mergesByItem(s) && !at.inAtomic && !field.HasUnknown(items) {
			ids = itemIDs(s, items)
			positions = match(ids, itemIDs(s, liveItems))
		}
		for i, position := range positions {
			if position >= 0 && position < len(liveItems) {
				below(at.item(ids[i], position, i), elementOf(s), liveItems[position])
			} else {
				below(at.item(ids[i], max(i, len(liveItems)), i), elementOf(s), absent)
			}
		}
	default:
		d := Declaration{Change: Change{Path: at.path, Template: at.template, Live: orNil(live), Desired: at.declared}}
		if live != absent || at.path[0].Key == "stringData" {
			d.Managers = at.owners.names()
		}
		found = append(found, d)
	}
	return found
}

func (cs claims) names() (names []string) {
	for _, c := range cs {
		name := text(c.entry, "manager")
		if subresource := text(c.entry, "subresource"); subresource != "" {
			name += " (" + subresource + ")"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
