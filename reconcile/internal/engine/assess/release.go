package assess

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
)

// The reasons for which a member is released.
const (
	ReleaseReferenced = "Referenced"
	ReleaseOrphaned   = "Orphaned"
	ReleaseOlder      = "OlderThanInstance"
	ReleaseShared     = "Shared"
)

// release marks a member to lose the instance's labels instead of being deleted.
func (m *Member) release(reason, why string) {
	if object.IsDeleting(m.Live) || m.Release != "" {
		return
	}
	m.Release, m.Unwanted = reason, why+"; it is kept, and loses this instance's labels"
	instance := applyset.Label(m.Live, applyset.LabelInstanceID)
	if slices.ContainsFunc(m.Live.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return string(owner.UID) == instance }) {
		m.Unwanted += ", but its owner reference lets the garbage collector delete it with the instance"
	}
}

// orphan releases a member unconditionally, and drops its owner reference so that the garbage collector keeps it too.
func (m *Member) orphan() {
	if !object.IsDeleting(m.Live) {
		m.Release, m.Disowned, m.Unwanted = ReleaseOrphaned, true, "the instance is deleted with --cascade=orphan; it is kept, and loses this instance's labels"
	}
}

// releaseTo releases a member that an externalRef finds. A selector only keeps its own node's former
// members, because it can easily match an object that another node has dropped on purpose.
func (m *Member) releaseTo(reference *graph.Node) {
	if reference != nil && (!reference.Collection || reference.ID == m.Node()) {
		m.release(ReleaseReferenced, "the node "+reference.ID+" now reads it as an externalRef")
	}
}

// KeepIfOrphaned releases a member whose live deletion policy is Orphaned, under every version of kro.
func (m *Member) KeepIfOrphaned() {
	if applyset.IsKept(m.Live) {
		m.release(ReleaseOrphaned, m.Unwanted+", and its deletion policy is "+applyset.PolicyOrphaned)
	}
}
