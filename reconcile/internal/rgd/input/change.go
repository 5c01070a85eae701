package input

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/once"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// NamespaceKind is the kind of a Namespace.
var NamespaceKind = schema.GroupKind{Kind: "Namespace"}

// A Change is what a GitOps tool is about to apply: every document of the head, and a delete for each that only the base has.
// It is safe for concurrent use. A nil Change has no edits.
type Change struct {
	base, head map[schema.GroupKind][]*unstructured.Unstructured
	// namespace is the default for documents that name none.
	namespace string
	// isMerge is set if the change is followed into the graphs that it affects only through other graphs.
	isMerge bool
	edits   once.Memo[scopedKind, map[object.Key]Edit]
}

type scopedKind struct {
	kind       schema.GroupKind
	namespaced bool
}

// An Edit is one object's document before and after a change. Before is nil if the base lacks it, and After if it is removed.
type Edit struct {
	Before, After *unstructured.Unstructured
	// InDefaultNamespace is set if the base's document names no namespace.
	InDefaultNamespace bool
}

// Changes reports whether the two documents differ.
func (e Edit) Changes() bool {
	return object.Digest(object.Unwrap(e.Before)) != object.Digest(object.Unwrap(e.After))
}

// Removes reports whether only the base has the document.
func (e Edit) Removes() bool { return e.Before != nil && e.After == nil }

// NewChange returns the change from the base in opts, which may be nil, to its documents.
func NewChange(opts api.DiffOptions) *Change {
	byKind := func(documents []api.Document) map[schema.GroupKind][]*unstructured.Unstructured {
		objects := map[schema.GroupKind][]*unstructured.Unstructured{}
		for _, doc := range documents {
			objects[groupKindOf(doc)] = append(objects[groupKindOf(doc)], doc.Object)
		}
		return objects
	}
	return &Change{base: byKind(cmp.Or(opts.Base, &api.Base{}).Documents), head: byKind(opts.Documents), namespace: api.WithDefaults(opts.Options).Namespace, isMerge: opts.IsMerge()}
}

// Edits returns the documents of a kind, changed or not, each in the namespace that it is applied to. The result must not be modified.
func (c *Change) Edits(kind schema.GroupKind, namespaced bool) map[object.Key]Edit {
	if c == nil || len(c.base[kind])+len(c.head[kind]) == 0 {
		return nil
	}
	edits, _ := c.edits.Get(scopedKind{kind, namespaced}, func() (map[object.Key]Edit, error) {
		edits := map[object.Key]Edit{}
		for _, doc := range c.base[kind] {
			before := c.placed(doc, namespaced)
			edits[object.KeyOf(before)] = Edit{Before: before, InDefaultNamespace: namespaced && doc.GetNamespace() == ""}
		}
		for _, doc := range c.head[kind] {
			after := c.placed(doc, namespaced)
			edit := edits[object.KeyOf(after)]
			edit.After = after
			edits[object.KeyOf(after)] = edit
		}
		return edits, nil
	})
	return edits
}

// placed sets a document's namespace. kustomize gives one to every kind that it does not know, cluster-scoped or not.
func (c *Change) placed(doc *unstructured.Unstructured, namespaced bool) *unstructured.Unstructured {
	if !namespaced {
		return object.Wrap(object.MetadataPath("namespace").Without(doc.Object))
	}
	return object.Wrap(object.MetadataPath("namespace").With(doc.Object, cmp.Or(doc.GetNamespace(), c.namespace)))
}

// HasBase reports whether the base has any document of a kind.
func (c *Change) HasBase(kind schema.GroupKind) bool { return c != nil && len(c.base[kind]) > 0 }

// Removed returns the removed documents of a cluster-scoped kind, in order.
func (c *Change) Removed(kind schema.GroupKind) (removed []*unstructured.Unstructured) {
	edits := c.Edits(kind, false)
	for _, key := range object.SortedKeys(edits) {
		if edits[key].Removes() {
			removed = append(removed, edits[key].Before)
		}
	}
	return removed
}

// Namespace returns the edit of a Namespace. It is zero if neither side has that document.
func (c *Change) Namespace(name string) Edit { return c.editOf(NamespaceKind, name) }

// editOf returns the edit of a cluster-scoped object.
func (c *Change) editOf(kind schema.GroupKind, name string) Edit {
	return c.Edits(kind, false)[object.Key{Kind: kind, Name: name}]
}

// RemovesDefinition reports whether the RGD of a kind is removed, and no other in the head defines that kind.
func (c *Change) RemovesDefinition(d *definition.Definition) bool {
	rgds := definition.RGDKind.GroupKind()
	return c.editOf(rgds, d.Header.Name).Removes() && !slices.ContainsFunc(c.head[rgds], func(rgd *unstructured.Unstructured) bool {
		header, _ := graph.ReadHeader(rgd.Object)
		return header.GVK.GroupKind() == d.GroupKind()
	})
}

// KindOfCRD returns the kind that a CRD's document defines, or the zero value if it is malformed.
func KindOfCRD(doc *unstructured.Unstructured) schema.GroupKind {
	decoded, err := crd.Decode(doc.Object)
	if err != nil {
		return schema.GroupKind{}
	}
	return schema.GroupKind{Group: decoded.Spec.Group, Kind: decoded.Spec.Names.Kind}
}

// reached returns the graphs whose instances the change may affect other than through their own files or an edit of their RGD.
func (c *Change) reached(known []*definition.Definition) map[schema.GroupKind]bool {
	if c == nil {
		return nil
	}
	reached := map[schema.GroupKind]bool{}
	var due []*definition.Definition
	for _, d := range known {
		reached[d.GroupKind()] = c.reachesDirectly(d)
		isEdited := c.editOf(definition.RGDKind.GroupKind(), d.Header.Name).Changes() || c.editsSome(d.GroupKind(), Edit.Changes)
		if c.isMerge && (isEdited || reached[d.GroupKind()]) {
			due = append(due, d)
		}
	}
	// What happens to one graph's instances and children goes on to the graphs that nest it, are nested in it or refer to them.
	for ; len(due) > 0; due = due[1:] {
		from := due[0].Header
		for _, d := range known {
			isLinked := d.Header.UsesKind(from.GVK.GroupKind()) || from.Declares(d.GroupKind()) || slices.ContainsFunc(d.Header.RefersTo, from.Declares)
			if isLinked && d != due[0] && !reached[d.GroupKind()] {
				reached[d.GroupKind()], due = true, append(due, d)
			}
		}
	}
	return reached
}

func (c *Change) reachesDirectly(d *definition.Definition) bool {
	return c.RemovesDefinition(d) || len(c.Removed(NamespaceKind)) > 0 ||
		slices.ContainsFunc(d.Header.RefersTo, func(kind schema.GroupKind) bool { return c.editsSome(kind, Edit.Changes) }) ||
		slices.ContainsFunc(d.Header.Uses, func(gvk schema.GroupVersionKind) bool { return c.editsSome(gvk.GroupKind(), Edit.Removes) }) ||
		slices.ContainsFunc(c.Removed(definition.CRDKind.GroupKind()), func(doc *unstructured.Unstructured) bool { return d.Header.UsesKind(KindOfCRD(doc)) })
}

// editsSome reports whether some document of a kind passes a test. It takes the kind as namespaced, which can only find more.
func (c *Change) editsSome(kind schema.GroupKind, test func(Edit) bool) bool {
	for _, edit := range c.Edits(kind, true) {
		if test(edit) {
			return true
		}
	}
	return false
}
