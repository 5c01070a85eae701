// Package kinds describes Kubernetes kinds: where they are served and what
// schema they have. It makes no request.
package kinds

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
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
	// Unwatchable is set if the server has no watch for it.
	Unwatchable bool
	// MayBeAggregated is set if it is neither built in nor known to come from a CRD.
	MayBeAggregated bool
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

// WithFieldsOf returns a copy of a built-in kind that also has the fields which only a
// cluster's schema for it has. An apply merges those as values of no known form.
func (k *Kind) WithFieldsOf(published *spec.Schema) *Kind {
	kind := *k
	kind.Schema = withExtraFields(k.Schema, published)
	return &kind
}

// withExtraFields leaves both schemas as they are. Either may be nil.
func withExtraFields(own, other *spec.Schema) *spec.Schema {
	if own == nil || other == nil {
		return cmp.Or(own, other)
	}
	s := *own
	if len(own.Properties) > 0 {
		s.Properties = maps.Clone(own.Properties)
		for name, theirs := range other.Properties {
			if ours, known := own.Properties[name]; known {
				theirs = *withExtraFields(&ours, &theirs)
			}
			s.Properties[name] = theirs
		}
	}
	if own.Items != nil && other.Items != nil {
		s.Items = &spec.SchemaOrArray{Schema: withExtraFields(own.Items.Schema, other.Items.Schema)}
	}
	if own.AdditionalProperties != nil && other.AdditionalProperties != nil {
		s.AdditionalProperties = &spec.SchemaOrBool{Allows: true, Schema: withExtraFields(own.AdditionalProperties.Schema, other.AdditionalProperties.Schema)}
	}
	return &s
}

// Equal reports whether two kinds say the same. Either may be nil.
func (k *Kind) Equal(other *Kind) bool {
	if k == nil || other == nil {
		return k == other
	}
	return k.GVK == other.GVK && k.Plural == other.Plural && k.Namespaced == other.Namespaced &&
		k.Builtin == other.Builtin && k.HasStatus == other.HasStatus && k.Unwatchable == other.Unwatchable && k.MayBeAggregated == other.MayBeAggregated &&
		slices.EqualFunc(k.Sensitive, other.Sensitive, slices.Equal) && reflect.DeepEqual(k.Schema, other.Schema)
}
