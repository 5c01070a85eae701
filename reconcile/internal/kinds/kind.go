// Package kinds describes Kubernetes kinds: where they are served and what
// shape they have. It makes no request.
package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
)

// A Kind is immutable once made.
type Kind struct {
	GVK        schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// Schema has no references, and includes a full ObjectMeta and the
	// x-kubernetes extensions. It is nil if the shape is not known.
	Schema *spec.Schema
	// Builtin is set for a kind that has a typed struct in this binary.
	Builtin bool
	// HasStatus is set if status is a subresource, which an apply cannot write.
	HasStatus bool
	// Sensitive lists the fields whose values must not be shown: a Secret's
	// data, or what another graph's instance passes into a Secret or takes out.
	Sensitive []field.Path

	shape *Shape // of a built-in kind
}

// Resource returns where the kind is served.
func (k *Kind) Resource() schema.GroupVersionResource {
	return k.GVK.GroupVersion().WithResource(k.Plural)
}
