package survey

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/object"
)

// The reasons for which a member is released.
const (
	releaseReferenced = "Referenced"
	releaseOrphaned   = "Orphaned"
)

// release has a member lose the instance's labels in place of being deleted.
func (m *Member) release(reason, why string) {
	if object.IsDeleting(m.Live) || m.Release != "" {
		return
	}
	m.Release, m.Unwanted = reason, why+"; it stays, without this instance's labels"
	instance := applyset.Label(m.Live, applyset.LabelInstanceID)
	if slices.ContainsFunc(m.Live.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return string(owner.UID) == instance }) {
		m.Unwanted += ", until the garbage collector follows its owner reference"
	}
}

// releaseTo keeps a member that a reference finds. A selector may well find what
// another node has dropped, and does not keep that.
func (m *Member) releaseTo(reference *graph.Node) {
	if reference != nil && (!reference.Collection || reference.ID == m.Node()) {
		m.release(releaseReferenced, "the node "+reference.ID+" now only refers to it")
	}
}

// KeepIfOrphaned releases a member whose live deletion policy says so, whichever kro is there.
func (m *Member) KeepIfOrphaned() {
	if applyset.IsKept(m.Live) {
		m.release(releaseOrphaned, m.Unwanted+", and its deletion policy is "+applyset.PolicyOrphaned)
	}
}

// releaseKept releases those that ask to be kept, and each Namespace and CRD that would take a released one along.
func releaseKept(due []*Member) {
	holders := map[object.Key]*Member{}
	for _, m := range due {
		if m.KeepIfOrphaned(); m.Release != "" {
			for _, container := range containersOf(m.Kind, m.Key()) {
				holders[container] = m
			}
		}
	}
	for _, m := range due {
		if kept := holders[m.Key()]; kept != nil {
			m.release(kept.Release, m.Unwanted+", and "+kept.Ref().String()+" would go with it")
		}
	}
}
