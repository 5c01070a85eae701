// Package delta predicts what a forced server-side apply would do to an object, and which field manager caused each difference. It
// sends no requests and never modifies its arguments, but results may share memory with them.
//
// The package has its own merge. The API server's field manager allocates about 250 times as much for one Deployment, and does not
// handle unknown values, defaults or stringData.
package delta

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// An Applier is a field manager that applies objects of one kind. In this package, "we" and "our" mean that manager.
type Applier struct {
	Kind *kinds.Kind
	// Manager is the field manager's name. If it is empty, we own nothing, and so changes name every owner.
	Manager string
	// ApplyOnly predicts a writer that sends no [Applier.Fixup] before its apply, as kro does.
	ApplyOnly bool
}

// An Object is a JSON object in unstructured form.
type Object = map[string]any

// A Change is a field that differs. Maps are compared leaf by leaf. An added or removed list item is a single change, and so is a
// list of scalars that differs in more than one position. Reordering a keyed list is a change to the list, whose values are the
// keys in the old and the new order. A Secret's values are under data, in base64.
type Change struct {
	// Path uses the list indexes of the live object, except for an added item.
	Path field.Path
	// Live and Desired are nil for an absent or null value.
	Live, Desired any
	// Manager and Subresource identify the other manager that owns the live value. They are empty if we own it or nobody does.
	Manager, Subresource string
	// Ours is set if we still own the field: the input changed, the template dropped it, a webhook rewrote it, or it was reordered.
	Ours bool
	// Template is the field's path in the desired object, or nil if it has none.
	Template field.Path
}

// IsOwnWrite reports whether we last wrote the live value. Ours is not enough: a list keeps its owner when someone reorders it.
func (c Change) IsOwnWrite() bool {
	_, isList := c.Live.([]any)
	return c.Ours && !isList
}

// Overlaps reports whether the change's path is at, above or below the path of any of the others.
func (c Change) Overlaps(others []Change) bool {
	return slices.ContainsFunc(others, func(other Change) bool { return other.Path.Overlaps(c.Path) })
}

// IndexOf indexes changes by path. It is faster than calling [Change.Overlaps] for each of many fields.
func IndexOf(changes []Change) *field.Index {
	return field.IndexBy(changes, func(c Change) field.Path { return c.Path })
}

// A Comparison is the result of comparing locally. If it has no changes but is not InSync, only the API server can decide.
type Comparison struct {
	Changes []Change
	// InSync means that a forced apply would certainly change neither content nor field ownership.
	InSync bool
}

// Compare predicts the changes that a Fixup and a forced apply of desired would make to live. A [field.Unknown] is always a change.
func (a Applier) Compare(desired, live Object) Comparison {
	p := a.predict(desired, live)
	var changes []Change
	if p.touched {
		changes = a.Between(desired, live, p.object)
	}
	return Comparison{Changes: changes, InSync: len(changes) == 0 && !p.unsure}
}

// Forecast predicts the response to a Fixup and a forced apply of desired. Live may be nil. It applies a CRD's defaults and the
// common built-in defaults, but does not run admission.
func (a Applier) Forecast(desired, live Object) Object {
	object := a.predict(desired, live).object
	if live == nil {
		for _, path := range identity {
			if value, ok := path.Get(desired); ok {
				object = path.With(object, value)
			}
		}
		object = withNameLabels(a.Kind, object)
	}
	return object
}

func (a Applier) predict(desired, live Object) prediction {
	p := a.merge(desired, live)
	if edits := a.fixupEdits(desired, live, p); len(edits) > 0 && !a.ApplyOnly {
		for _, e := range edits {
			live = e.applyTo(live)
		}
		p = a.merge(desired, live)
		p.touched, p.unsure = true, true
	}
	return p
}

// AppliedBy reports whether live has any managedFields, and whether manager has an entry in them.
func AppliedBy(manager string, live Object) (managed, applied bool) {
	entries := managedFields(live)
	return len(entries) > 0, slices.ContainsFunc(entries, func(entry any) bool { return isEntryOf(manager, asObject(entry)) })
}

// Clean removes what would make every apply a write: empty metadata fields of a custom resource, and the rules of an aggregated
// ClusterRole, which the control plane owns. Built-in kinds are otherwise unchanged, so that we own the same fields as kro.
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

// Content returns object without server-managed metadata, the status subresource and kubectl's last-applied annotation.
func Content(k *kinds.Kind, object Object) Object {
	content := field.Draft{Object: object}
	for _, name := range bookkeeping {
		content.Remove(field.Keys("metadata", name))
	}
	if k.HasStatus {
		content.Remove(field.Keys("status"))
	}
	annotations := field.Keys("metadata", "annotations")
	content.Remove(annotations.Key(corev1.LastAppliedConfigAnnotation))
	if value, _ := annotations.Get(content.Object); isZero(value) {
		content.Remove(annotations)
	}
	return content.Object
}
