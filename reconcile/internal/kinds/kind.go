// Package kinds describes Kubernetes kinds: where they are served and what
// schema they have. It makes no request.
package kinds

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
)

// A Kind is immutable once made, and may be copied. Compare kinds with [Kind.Equal].
type Kind struct {
	GVK        schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// Schema has no references, and includes a full ObjectMeta and the
	// x-kubernetes extensions. It is nil if unknown. Set it with
	// [Kind.WithSchema].
	Schema *spec.Schema
	// Builtin is set for a kind that has a typed struct in this binary.
	Builtin bool
	// HasStatus is set if status is a subresource, which an apply cannot write.
	HasStatus bool
	// Sensitive lists the fields whose values must not be shown: a Secret's
	// data, or what another graph's instance passes into a Secret or takes out.
	Sensitive []field.Path

	// mergeSchema is worked out once, and shared by the copies of the kind.
	mergeSchema func() *MergeSchema
}

// Resource returns where the kind is served.
func (k *Kind) Resource() schema.GroupVersionResource {
	return k.GVK.GroupVersion().WithResource(k.Plural)
}

// WithSchema returns a copy of k with another schema, which may be nil.
func (k *Kind) WithSchema(s *spec.Schema) *Kind {
	kind := *k
	switch {
	case s == nil:
		kind.Schema, kind.mergeSchema = nil, nil
	case s != k.Schema || k.mergeSchema == nil:
		kind.Schema, kind.mergeSchema = s, sync.OnceValue(func() *MergeSchema { return structMergeSchema(s, true) })
	}
	return &kind
}

// Equal reports whether two kinds say the same. Either may be nil.
func (k *Kind) Equal(other *Kind) bool {
	if k == nil || other == nil {
		return k == other
	}
	return k.GVK == other.GVK && k.Plural == other.Plural && k.Namespaced == other.Namespaced &&
		k.Builtin == other.Builtin && k.HasStatus == other.HasStatus &&
		slices.EqualFunc(k.Sensitive, other.Sensitive, slices.Equal) && reflect.DeepEqual(k.Schema, other.Schema)
}
