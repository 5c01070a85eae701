package watch

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Record writes the server's response to a write or a GET through to the caches. The object is added to the caches that it matches
// and removed from the others, unless a cache has a newer version. Subscribers are notified once: before Record returns or, if the
// watch event came first, before the next [Hub.Flush] returns. The hub keeps a copy. Never record a dry run.
func (h *Hub) Record(resource schema.GroupVersionResource, object *unstructured.Unstructured) {
	if object != nil {
		h.RecordShared(resource, &unstructured.Unstructured{Object: h.copyOf(object.Object)})
	}
}

// Decode decodes a server response with the caches' decoder, which stores equal values once. The result is shared and read-only.
func (h *Hub) Decode(reply []byte) (*unstructured.Unstructured, error) {
	content, err := h.decoder.Object(reply)
	if err != nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: content}, nil
}

// RecordShared is Record without the copy, for an object that nobody will modify.
func (h *Hub) RecordShared(resource schema.GroupVersionResource, object *unstructured.Unstructured) {
	if object == nil || object.Object == nil {
		return
	}
	whole := newEntry(object.Object)
	h.update(func(out *outbox) {
		out.recorded = true
		for i := range h.informersFor(resource, whole) {
			contained, known := i.scope.contains(whole)
			if !known {
				continue
			}
			f := observationOf(whole)
			f.outside = !contained
			if i.scope.MetadataOnly {
				f.entry = newEntry(metadataOf(whole.object.Object))
			}
			i.cache.record(out, f)
		}
	})
}

// Forget removes an object that is known to be deleted from the caches. It matches by UID, so a newer object with the same name
// stays. Late watch events do not bring the object back; only a list that starts afterwards can.
func (h *Hub) Forget(resource schema.GroupVersionResource, object *unstructured.Unstructured) {
	if object == nil || object.GetUID() == "" {
		return
	}
	deleted := newEntry(object.Object)
	h.update(func(out *outbox) {
		out.recorded = true
		h.forgotten.add(deleted.uid)
		for i := range h.informersFor(resource, deleted) {
			i.cache.forget(out, deleted)
		}
	})
}

func (h *Hub) informersFor(resource schema.GroupVersionResource, e *entry) map[*informer]struct{} {
	if p := h.pools[resource]; p != nil {
		return p.informers.matching(e)
	}
	return nil
}

// copyOf returns a compact copy of content, or nil if content cannot be encoded as JSON.
func (h *Hub) copyOf(content map[string]any) map[string]any {
	text, _ := json.Marshal(content)
	copied, _ := h.decoder.Object(text)
	return copied
}
