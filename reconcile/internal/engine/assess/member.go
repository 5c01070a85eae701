package assess

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// SparedNote explains an entry of [Removal.Spared].
const SparedNote = "not deleted: it has this instance's labels, but no reconciler applied it and the RGD does not declare it"

// A Member is a live object that belongs to the instance, and so may be deleted.
type Member struct {
	Live *unstructured.Unstructured
	Kind *kinds.Kind
	// Unwanted is the reason why the member must be removed. It is empty if the member stays.
	Unwanted string
	// Release, if set, is the reason why the member is released: it loses the instance's labels and is not deleted.
	Release string
	// Disowned is set if the release also removes the member's owner reference to the instance.
	Disowned bool
	// Held, if set, holds back the removal of this member only.
	Held Hold
	// Shared is set if the member is held back because it holds the children of another instance.
	Shared bool
	// Rank is the position of the member's node in dependency order. A node that is no longer in the graph ranks
	// last, and so is deleted first. Some versions of kro use the member's apply-order annotation instead.
	Rank int
}

// Node returns the node ID that the member is marked with. The graph may no longer have that node.
func (m Member) Node() string { return applyset.NodeOf(m.Live) }

// Key identifies the member.
func (m Member) Key() object.Key { return object.KeyOf(m.Live) }

// Ref names the member in a result.
func (m Member) Ref() api.ObjectRef { return object.Ref(m.Live) }

// Why returns the reason why the member is removed, and what else is deleted with it.
func (m Member) Why() string { return strings.TrimSuffix(m.Unwanted+"; "+m.Collateral(), "; ") }

// Collateral describes what else is deleted with a Namespace or a CRD. It is empty for other kinds and for a release.
func (m Member) Collateral() string {
	switch kind := m.Key().Kind; {
	case m.Release != "":
	case kind == namespaceKind:
		return "everything in it is deleted too"
	case kind == crdKind:
		return "every object of its kind is deleted too"
	}
	return ""
}

func (m Member) isContainer() bool { return m.Key().Kind == namespaceKind || m.Key().Kind == crdKind }

// Remains reports whether later, a newer state of the member, is the same object and still belongs to the instance.
func (m Member) Remains(later *unstructured.Unstructured) bool {
	id := applyset.Label(m.Live, applyset.LabelPartOf)
	return later.GetUID() == m.Live.GetUID() && applyset.IsPartOf(later, id) && (IsMember(later, id) || !IsMember(m.Live, id))
}

// IsMember reports whether the ApplySet may delete an object, regardless of what the graph declares.
// The ApplySet label is not enough, because other controllers copy it onto their own objects.
func IsMember(obj *unstructured.Unstructured, id string) bool {
	managed, applied := delta.AppliedBy(applyset.ChildManager, obj.Object)
	return applyset.IsPartOf(obj, id) && (applied || !managed)
}

// containersOf returns the keys of the Namespace and the CRD whose deletion would also delete an object.
func containersOf(kind *kinds.Kind, key object.Key) [2]object.Key {
	return [2]object.Key{{Kind: namespaceKind, Name: key.Namespace}, {Kind: crdKind, Name: kind.Resource().GroupResource().String()}}
}
