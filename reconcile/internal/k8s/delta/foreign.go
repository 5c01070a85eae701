package delta

import (
	"maps"
	"slices"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// Foreign returns the fields that other managers added to live and that an apply would keep, with Live and Manager set. It omits
// status, defaults, and the annotations that kubectl and rollouts write.
func (a Applier) Foreign(desired, live Object) []Change {
	additions := a.additions(desired, live)
	if len(additions) == 0 {
		return nil
	}
	changes := a.Compare(desired, live).Changes
	return slices.DeleteFunc(additions, func(addition Change) bool {
		_, inStringData := asObject(desired["stringData"])[addition.Path[len(addition.Path)-1].Key]
		return isSecret(a.Kind) && addition.Path[0].Key == "data" && inStringData ||
			slices.ContainsFunc(changes, func(c Change) bool { return undoes(c, addition) })
	})
}

// additions returns the fields of live that another manager owns and desired does not declare, whether or not an apply would keep them.
func (a Applier) additions(desired, live Object) []Change {
	root := a.rootCursor(desired, live)
	root.owners = slices.DeleteFunc(root.owners, func(c claim) bool { return text(c.entry, "subresource") == "status" })
	f := foreignFinder{kind: a.Kind}
	f.fields(root, a.Kind.MergeSchema(), live)
	return f.additions
}

// IsOwnedByOther reports whether another manager owns the field that the keys lead to.
func (a Applier) IsOwnedByOther(live Object, keys ...string) bool {
	return a.claimsOf(live).under(keys...).has(otherManager)
}

// Lingering returns those of the [Applier.Foreign] fields that we have applied before, and that would go if we alone owned them.
func (a Applier) Lingering(desired, live Object) []Change {
	foreign := a.Foreign(desired, live)
	if len(foreign) == 0 {
		return nil
	}
	ours := slices.DeleteFunc(slices.Clone(managedFields(live)), func(entry any) bool { return a.claimOf(entry).role == otherManager })
	alone := a.Compare(desired, field.Keys("metadata", "managedFields").With(live, ours)).Changes
	return slices.DeleteFunc(foreign, func(addition Change) bool {
		return !slices.ContainsFunc(alone, func(c Change) bool { return c.Ours && c.Desired == nil && c.Path.HasPrefix(addition.Path) })
	})
}

func undoes(c, addition Change) bool {
	return c.Live != nil && (c.Path.HasPrefix(addition.Path) || c.Desired == nil && addition.Path.HasPrefix(c.Path))
}

type foreignFinder struct {
	kind      *kinds.Kind
	additions []Change
}

func (f *foreignFinder) fields(at cursor, s *kinds.MergeSchema, live Object) {
	for _, name := range slices.Sorted(maps.Keys(live)) {
		child := at.field(name)
		switch {
		case !child.owners.has(otherManager), !isContent(f.kind, at.path, name), len(at.path) == 0 && name == "status":
		case isAnnotation(at.path, name, derivedAnnotations), isAnnotation(at.path, name, rolloutAnnotations):
		case child.declared == absent && isDefault(s, live, name):
		default:
			f.value(child, fieldOf(s, name), live[name])
		}
	}
}

func (f *foreignFinder) value(at cursor, described kinds.Field, live any) {
	s := mergeSchemaOf(described, absent, live, at.owners)
	holder := at.owners.members().latest(otherManager)
	added := at.declared == absent && holder.entry != nil
	// Such a container exists whether or not anyone added it, so only its contents count as additions.
	implied := described.ZeroIsUnset || s.Form == kinds.Map
	switch {
	case mergesByItem(s):
		f.items(at, s, asList(live))
	case mergesByField(s) && (!added || implied):
		f.fields(at, s, asObject(live))
	case added && !isUnset(described, live):
		addition := Change{Path: at.path, Live: live}
		holder.attribute(&addition)
		f.additions = append(f.additions, addition)
	}
}

func (f *foreignFinder) items(at cursor, s *kinds.MergeSchema, live []any) {
	ids := itemIDs(s, live)
	declaredAt := match(ids, itemIDs(s, asList(at.declared)))
	for i, item := range live {
		f.value(at.item(ids[i], i, declaredAt[i]), elementOf(s), item)
	}
}
