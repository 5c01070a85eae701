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
const SparedNote = "spared: it has this instance's labels, but no reconciler wrote it and the graph does not declare it"

// A Member is a live object that belongs to the instance, and so may be deleted.
type Member struct {
	Live *unstructured.Unstructured
	Kind *kinds.Kind
	// Unwanted says why it has to go, and is empty if it stays.
	Unwanted string
	// Release, if set, is why it goes by losing the instance's labels, and is not deleted.
	Release string
	// Disowned says that its owner reference to the instance goes with those.
	Disowned bool
	// Held, if set, keeps this member from going, and no other.
	Held Hold
	// Rank is its node's place in dependency order. A node that the graph lacks
	// comes last, and so is deleted first. Some releases go by the member's stamp instead.
	Rank int
}

// Node is the id that the member is marked with. The graph may no longer have it.
func (m Member) Node() string { return applyset.NodeOf(m.Live) }

// Key identifies the member.
func (m Member) Key() object.Key { return object.KeyOf(m.Live) }

// Ref names the member in a result.
func (m Member) Ref() api.ObjectRef { return object.Ref(m.Live) }

// Why says why it goes, and what goes with it.
func (m Member) Why() string { return strings.TrimSuffix(m.Unwanted+"; "+m.Collateral(), "; ") }

// Collateral says what else its deletion deletes, or is empty.
func (m Member) Collateral() string {
	switch kind := m.Key().Kind; {
	case m.Release != "":
	case kind == namespaceKind:
		return "all its contents go too"
	case kind == crdKind:
		return "its contents go too: every object of its kind"
	}
	return ""
}

func (m Member) isContainer() bool { return m.Key().Kind == namespaceKind || m.Key().Kind == crdKind }

// Remains reports whether a later state of the object is as much the instance's as this one.
func (m Member) Remains(later *unstructured.Unstructured) bool {
	id := applyset.Label(m.Live, applyset.LabelPartOf)
	return later.GetUID() == m.Live.GetUID() && applyset.IsPartOf(later, id) && (IsMember(later, id) || !IsMember(m.Live, id))
}

// IsMember reports whether an object is an ApplySet's to delete, whatever the graph declares.
// The label is not enough, as other controllers copy it onto objects of their own.
func IsMember(obj *unstructured.Unstructured, id string) bool {
	managed, applied := delta.AppliedBy(applyset.ChildManager, obj.Object)
	return applyset.IsPartOf(obj, id) && (applied || !managed)
}

// containersOf returns the Namespace and the CRD whose deletion would take an object along.
func containersOf(kind *kinds.Kind, key object.Key) [2]object.Key {
	return [2]object.Key{{Kind: namespaceKind, Name: key.Namespace}, {Kind: crdKind, Name: kind.Resource().GroupResource().String()}}
}
