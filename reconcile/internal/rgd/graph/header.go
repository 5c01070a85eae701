package graph

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/crd"
)

const defaultGroup = "kro.run"

// ReadHeader reads the names in a definition, even an invalid one. It returns false if the instance kind or version is missing.
func ReadHeader(rgd Object) (Header, bool) {
	declared := field.At[Object](rgd, "spec", "schema")
	h := Header{
		Name: field.At[string](rgd, "metadata", "name"),
		GVK: schema.GroupVersionKind{
			Group:   cmp.Or(field.At[string](declared, "group"), defaultGroup),
			Version: field.At[string](declared, "apiVersion"),
			Kind:    field.At[string](declared, "kind"),
		},
		Namespaced: declared["scope"] != "Cluster",
		ShortNames: stringList(declared["shortNames"]),
		Manual:     field.At[string](rgd, "spec", "rollout", "strategy") == strategyManual,
	}
	for _, previous := range field.At[[]any](declared, "previousVersions") {
		h.PreviousVersions = append(h.PreviousVersions, field.At[string](previous, "apiVersion"))
	}
	for _, resource := range field.At[[]any](rgd, "spec", "resources") {
		key, body := bodyOf(resource)
		gvk, ok := kindOf(body)
		if ok && !slices.Contains(h.Uses, gvk) {
			h.Uses = append(h.Uses, gvk)
		}
		among := &h.Templates
		if key == "externalRef" {
			among = &h.RefersTo
		}
		if ok && !slices.Contains(*among, gvk.GroupKind()) {
			*among = append(*among, gvk.GroupKind())
		}
	}
	if h.GVK.Kind == "" || h.GVK.Version == "" {
		return h, false
	}
	h.Plural = cmp.Or(field.At[string](declared, "plural"), crd.Plural(h.GVK.Kind))
	return h, true
}

// Defines reports whether a kind is the instance kind, in its stored API version or a previous one.
func (h Header) Defines(gvk schema.GroupVersionKind) bool {
	return gvk == h.GVK || gvk.GroupKind() == h.GVK.GroupKind() && slices.Contains(h.PreviousVersions, gvk.Version)
}

// TemplatePaths yields the index and path of each resource that has a template.
func TemplatePaths(rgd Object) iter.Seq2[int, field.Path] {
	return func(yield func(int, field.Path) bool) {
		for i, resource := range field.At[[]any](rgd, "spec", "resources") {
			if key, _ := bodyOf(resource); key == "template" && !yield(i, resourcesPath.Index(i)) {
				return
			}
		}
	}
}

// InstancesOnly returns a definition without its resources and status. That is enough to validate instances.
func InstancesOnly(rgd Object) Object {
	return resourcesPath.Without(statusPath.Without(rgd))
}

// bodyOf returns a resource's template, or else its externalRef.
func bodyOf(resource any) (key string, body Object) {
	if reference := field.At[Object](resource, "externalRef"); reference != nil && field.At[any](resource, "template") == nil {
		return "externalRef", reference
	}
	return "template", field.At[Object](resource, "template")
}

func kindOf(body Object) (schema.GroupVersionKind, bool) {
	apiVersion, kind := field.At[string](body, "apiVersion"), field.At[string](body, "kind")
	gv, err := schema.ParseGroupVersion(apiVersion)
	return gv.WithKind(kind), err == nil && gv.Version != "" && kind != "" && !strings.Contains(apiVersion+kind, "${")
}

func stringList(list any) []string {
	var result []string
	for _, item := range field.At[[]any](list) {
		if s, ok := item.(string); ok {
			result = append(result, s)
		}
	}
	return result
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
