// Package kinds describes Kubernetes kinds: their resource, scope and schema. It sends no requests.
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

// A Kind describes one version of a Kubernetes kind. It is immutable and may be copied. Compare kinds with [Kind.Equal].
type Kind struct {
	GVK        schema.GroupVersionKind
	Plural     string
	Namespaced bool
	// Schema has no $refs, and includes ObjectMeta and the x-kubernetes extensions. It is nil if unknown. Set it with WithSchema.
	Schema *spec.Schema
	// Builtin is set for a kind that has a typed struct in this binary.
	Builtin bool
	// HasStatus is set if status is a subresource, which an apply cannot write.
	HasStatus bool
	// HasGuessedTypes is set for an RGD's kind if the type of a status field depends on a schema that is missing.
	HasGuessedTypes bool
	// Unwatchable is set if the resource does not support the watch verb.
	Unwatchable bool
	// MayBeAggregated is set if an aggregated API server may serve the kind: it is neither built in nor known to come from a CRD.
	MayBeAggregated bool
	// Sensitive lists the fields whose values must be masked: a Secret's data, or the fields of another RGD's instance that are
	// written to or read from a Secret.
	Sensitive []field.Path

	// mergeSchema is computed once, and shared by all copies of the kind.
	mergeSchema func() *MergeSchema
}

// Resource returns the resource that serves the kind.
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

// WithFieldsOf returns a copy of a built-in kind whose Schema also has the fields that only the cluster's published schema has. The
// merge schema is unchanged, so an apply merges those fields as undeclared values.
func (k *Kind) WithFieldsOf(published *spec.Schema) *Kind {
	kind := *k
	kind.Schema = withExtraFields(k.Schema, published)
	return &kind
}

// withExtraFields returns own plus the fields that only other has. It modifies neither, and either may be nil.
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

// Equal reports whether two kinds have equal contents. Either may be nil.
func (k *Kind) Equal(other *Kind) bool {
	if k == nil || other == nil {
		return k == other
	}
	return k.GVK == other.GVK && k.Plural == other.Plural && k.Namespaced == other.Namespaced &&
		k.Builtin == other.Builtin && k.HasStatus == other.HasStatus && k.Unwatchable == other.Unwatchable && k.MayBeAggregated == other.MayBeAggregated &&
		k.HasGuessedTypes == other.HasGuessedTypes && slices.EqualFunc(k.Sensitive, other.Sensitive, slices.Equal) && reflect.DeepEqual(k.Schema, other.Schema)
}
