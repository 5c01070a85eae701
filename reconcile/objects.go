package reconcile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/applyset"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/kube"
)

// An objectKey identifies an object across the versions of its kind.
type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
}

func keyOf(object *unstructured.Unstructured) objectKey {
	return objectKey{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

// String returns namespace/name.
func (k objectKey) String() string {
	return strings.TrimPrefix(k.namespace+"/"+k.name, "/")
}

func (k objectKey) compare(other objectKey) int {
	return cmp.Or(
		cmp.Compare(k.kind.Kind, other.kind.Kind), cmp.Compare(k.kind.Group, other.kind.Group),
		cmp.Compare(k.namespace, other.namespace), cmp.Compare(k.name, other.name))
}

func sortedKeys[V any](m map[objectKey]V) []objectKey {
	return slices.SortedFunc(maps.Keys(m), objectKey.compare)
}

func (k objectKey) at(kind *kinds.Kind) kube.Ref {
	return kube.Ref{Resource: kind.Resource(), Namespace: k.namespace, Name: k.name}
}

func refTo(object *unstructured.Unstructured) ObjectRef {
	return ObjectRef{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

func refToKind(kind *kinds.Kind) ObjectRef {
	return ObjectRef{APIVersion: kind.GVK.GroupVersion().String(), Kind: kind.GVK.Kind}
}

func wrap(object map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object}
}

// content returns nil for a nil object.
func content(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	return object.Object
}

func isDeleting(object *unstructured.Unstructured) bool {
	value, _ := metadataPath("deletionTimestamp").Get(object.Object)
	return value != nil
}

func hasFinalizer(instance *unstructured.Unstructured) bool {
	return slices.Contains(instance.GetFinalizers(), applyset.Finalizer)
}

func metadataPath(keys ...string) field.Path {
	return field.Keys(append([]string{"metadata"}, keys...)...)
}

// withEntries returns object with more labels or annotations, leaving it as it is.
func withEntries(object map[string]any, section string, entries ...map[string]string) map[string]any {
	existing, _ := metadataPath(section).Get(object)
	merged := map[string]any{}
	if existing, ok := existing.(map[string]any); ok {
		maps.Copy(merged, existing)
	}
	for _, more := range entries {
		for key, value := range more {
			merged[key] = value
		}
	}
	return metadataPath(section).With(object, merged)
}

// hasEntries reports whether all of want is in have.
func hasEntries(have, want map[string]string) bool {
	for key, value := range want {
		if got, found := have[key]; !found || got != value {
			return false
		}
	}
	return true
}

var digestSeed = maphash.MakeSeed()

// digest is equal, within this process, for values that are equal as JSON.
func digest[T any](value T) uint64 {
	var hash maphash.Hash
	hash.SetSeed(digestSeed)
	if err := json.NewEncoder(&hash).Encode(value); err != nil {
		// Only NaN and the infinities get here. The server will refuse them.
		_, _ = fmt.Fprint(&hash, value)
	}
	return hash.Sum64()
}

// count returns "1 resource" or "2 resources".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// andMore returns the first of some texts and says how many follow.
func andMore(first string, total int) string {
	if total <= 1 {
		return first
	}
	return fmt.Sprintf("%s (and %d more)", first, total-1)
}
