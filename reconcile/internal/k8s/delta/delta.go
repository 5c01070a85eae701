// Package delta works out what a forced server-side apply would do to an
// object, and who made it differ. It makes no request and never modifies its
// arguments; results may share structure with them.
//
// The merge is written here. The API server's field manager allocates some 250
// times as much for one Deployment, and knows neither unknown values, defaults
// nor stringData.
package delta

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// An Applier is a field manager that applies objects of one kind. In this
// package, "we" and "our" mean that manager.
type Applier struct {
	Kind *kinds.Kind
	// Manager may be empty. It then owns nothing, so that every owner is named.
	Manager string
}

// An Object is a JSON object in unstructured form.
type Object = map[string]any

// A Change is a field that differs. Maps differ leaf by leaf, but a list item
// that comes or goes is one change, and so is a list of scalars that differs in
// more than one place. A new order of a keyed list is a change of that list,
// from one list of keys to another. A Secret's values are under data, in base64.
type Change struct {
	// Path has the list positions of the live object, except for a new item.
	Path field.Path
	// Live and Desired are nil for an absent or null value.
	Live, Desired any
	// Manager and Subresource say who else owns the live value. They are empty
	// if we do, or if nobody does.
	Manager, Subresource string
	// Ours is set if we still own the field: the input changed, the template
	// dropped it, a webhook rewrote it, or someone reordered it.
	Ours bool
	// Template is the field's path in the desired object, or nil if it has none.
	Template field.Path
}

// IsOwnWrite reports whether the live value was last set under the applier's
// manager. Ours is not enough: a list keeps its owner when someone reorders it.
func (c Change) IsOwnWrite() bool {
	_, isList := c.Live.([]any)
	return c.Ours && !isList
}

// Overlaps reports whether the change's field contains, or lies in, that of one of the others.
func (c Change) Overlaps(others []Change) bool {
	return slices.ContainsFunc(others, func(other Change) bool { return other.Path.Overlaps(c.Path) })
}

// IndexOf indexes changes by their paths, for asking of many fields what [Change.Overlaps] tells of one.
func IndexOf(changes []Change) *field.Index {
	return field.IndexBy(changes, func(c Change) field.Path { return c.Path })
}

// A Comparison is what can be told without the server. If it has no changes and
// is not in sync, only the server can tell.
type Comparison struct {
	Changes []Change
	// InSync means that a forced apply would certainly change no content and
	// take no field over.
	InSync bool
}

// Compare returns the changes that a Fixup and a forced apply of desired are
// expected to make to live. A [field.Unknown] always counts as a change.
func (a Applier) Compare(desired, live Object) Comparison {
	p := a.predict(desired, live)
	var changes []Change
	if p.touched {
		changes = a.Between(desired, live, p.object)
	}
	return Comparison{Changes: changes, InSync: len(changes) == 0 && !p.unsure}
}

// Forecast guesses the reply to a Fixup and a forced apply of desired. Live
// may be nil. It knows a CRD's defaults and the common built-in ones, but
// nothing of admission.
func (a Applier) Forecast(desired, live Object) Object {
	object := a.predict(desired, live).object
	if live == nil {
		for _, path := range identity {
			if value, ok := path.Get(desired); ok {
				object = path.With(object, value)
			}
		}
	}
	return object
}

func (a Applier) predict(desired, live Object) prediction {
	p := a.merge(desired, live)
	if edits := a.fixupEdits(desired, live, p); len(edits) > 0 {
		for _, e := range edits {
			live = e.applyTo(live)
		}
		p = a.merge(desired, live)
		p.touched, p.unsure = true, true
	}
	return p
}

// AppliedBy reports whether live records its managers at all, and whether
// manager is one of them.
func AppliedBy(manager string, live Object) (managed, applied bool) {
	entries := managedFields(live)
	return len(entries) > 0, slices.ContainsFunc(entries, func(entry any) bool { return isEntryOf(manager, asObject(entry)) })
}

// Clean drops what would make every apply a write: the empty metadata of a custom
// resource, and the rules of an aggregated ClusterRole, which are the control plane's.
// A built-in kind is otherwise left as it is, so that we own what kro would.
func Clean(desired Object) Object {
	gvk := schema.FromAPIVersionAndKind(text(desired, "apiVersion"), text(desired, "kind"))
	if gvk.Group == rbacv1.GroupName && desired["aggregationRule"] != nil {
		return field.Keys("rules").Without(desired)
	}
	if _, builtin := kinds.Builtin(gvk); builtin {
		return desired
	}
	metadata := asObject(desired["metadata"])
	for _, name := range droppedIfEmpty {
		if value, ok := metadata[name]; ok && isZero(value) {
			desired = field.Keys("metadata", name).Without(desired)
		}
	}
	return desired
}

// Content returns object without what the server and kubectl keep for themselves.
func Content(k *kinds.Kind, object Object) Object {
	for _, name := range bookkeeping {
		object = field.Keys("metadata", name).Without(object)
	}
	if k.HasStatus {
		object = field.Keys("status").Without(object)
	}
	annotations := field.Keys("metadata", "annotations")
	object = annotations.Key(corev1.LastAppliedConfigAnnotation).Without(object)
	if value, _ := annotations.Get(object); isZero(value) {
		object = annotations.Without(object)
	}
	return object
}
