package watch

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// A version is a resourceVersion as a number. Zero stands for a resourceVersion that cannot be ordered, which some aggregated API
// servers send. In that case, the observation that arrives last wins.
type version uint64

func parseVersion(resourceVersion string) version {
	n, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return 0
	}
	return version(n)
}

type objectKey struct{ namespace, name string }

// compare orders keys as the API server does: by the text namespace/name.
func (k objectKey) compare(other objectKey) int {
	if k.namespace != other.namespace {
		return strings.Compare(k.namespace+"/", other.namespace+"/")
	}
	return strings.Compare(k.name, other.name)
}

// An entry is an object together with the metadata that indexes it. It is immutable.
type entry struct {
	objectKey
	uid     types.UID
	version version
	labels  labelView
	owners  []types.UID
	object  *unstructured.Unstructured
}

func newEntry(content map[string]any) *entry {
	object := &unstructured.Unstructured{Object: content}
	e := &entry{
		objectKey: objectKey{object.GetNamespace(), object.GetName()},
		uid:       object.GetUID(),
		version:   parseVersion(object.GetResourceVersion()),
		object:    object,
	}
	metadata, _ := content["metadata"].(map[string]any)
	e.labels, _ = metadata["labels"].(map[string]any)
	for _, owner := range object.GetOwnerReferences() {
		e.owners = append(e.owners, owner.UID)
	}
	return e
}

// metadataOf returns what a MetadataOnly source keeps. It drops annotations, as last-applied-configuration can
// hold a Secret's data.
func metadataOf(content map[string]any) map[string]any {
	metadata, _ := content["metadata"].(map[string]any)
	kept := make(map[string]any, len(metadata))
	for name, value := range metadata {
		if name != "annotations" && name != "managedFields" {
			kept[name] = value
		}
	}
	return map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": kept}
}

// A labelView implements labels.Labels on an object's labels without copying them.
type labelView map[string]any

func (v labelView) Lookup(name string) (string, bool) {
	value, ok := v[name].(string)
	return value, ok
}

func (v labelView) Has(name string) bool {
	_, ok := v.Lookup(name)
	return ok
}

func (v labelView) Get(name string) string {
	value, _ := v.Lookup(name)
	return value
}
