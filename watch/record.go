package watch

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Record writes the server's reply to a write or a GET through to the caches: the
// object enters those where it belongs and leaves the others, unless they know
// something newer. Subscribers are told once: before Record returns or, if the watch
// was quicker, before the next [Hub.Flush] does. The hub keeps a copy. Never record
// the reply to a dry run.
func (h *Hub) Record(resource schema.GroupVersionResource, object *unstructured.Unstructured) {
	if object != nil {
		h.RecordShared(resource, &unstructured.Unstructured{Object: h.copyOf(object.Object)})
	}
}

// Decode reads the server's reply as the caches read their objects, so that what is alike is
// decoded and kept once. The result is shared and read-only.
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

// Forget is Record for an object that is known to be gone. It goes by UID: a
// successor of the same name stays, and late events do not bring the object back.
// Only a list that begins afterwards can.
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

// copyOf returns a copy that is cheap to hold, or nil for what is not JSON.
func (h *Hub) copyOf(content map[string]any) map[string]any {
	text, _ := json.Marshal(content)
	copied, _ := h.decoder.Object(text)
	return copied
}
