package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/assess"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/engine/gitops"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/graph"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// overlay is the plan's [assess.Overlay]. It returns what a reference will find once the documents are applied and the other plans are carried out.
func (ip *instancePlanner) overlay(ref graph.Reference, found []map[string]any) []map[string]any {
	return ip.others.overlay(ip.key, ref, ip.afterDocuments(ref, found, nil))
}

// readsChanges reports whether a reference has found something that the documents or the other plans change.
func (ip *instancePlanner) readsChanges() bool {
	return ip.others.overlaid.Load() || len(ip.editedReferences.Keys()) > 0
}

// afterDocuments returns what a reference finds once all documents but the pending ones are applied.
func (ip *instancePlanner) afterDocuments(ref graph.Reference, found []map[string]any, pending map[object.Key]bool) []map[string]any {
	kind, change := ref.Node.Kind, ip.planner.source.change
	edits := change.Edits(kind.GVK.GroupKind(), kind.Namespaced)
	if ip.planner.source.set.Selection.Chooses(kind.GVK.GroupKind()) { // an instance's document has a plan of its own
		edits = nil
	}
	if len(edits) == 0 && !change.HasBase(input.NamespaceKind) {
		return found
	}
	objects := byKey(found)
	candidates := []object.Key{{Kind: kind.GVK.GroupKind(), Namespace: ref.Namespace, Name: ref.Name}}
	if ref.Selector != nil {
		candidates = slices.AppendSeq(object.SortedKeys(edits), maps.Keys(objects))
	}
	seen := map[object.Key]bool{}
	for _, key := range candidates {
		before, after := objects[key], objects[key]
		switch {
		case seen[key] || pending[key] || ref.Namespace != "" && key.Namespace != ref.Namespace:
			continue
		case change.Namespace(key.Namespace).Removes():
			after = nil
		case edits[key].Changes():
			after = afterEdit(kind, edits[key], before)
		}
		if seen[key] = true; after != nil && assess.Refers(ref, object.Wrap(after)) {
			objects[key] = after
		} else {
			delete(objects, key)
		}
		if object.Digest(objects[key]) != object.Digest(before) {
			ip.editedReferences.Add(key)
		}
	}
	return inOrder(objects)
}

// afterEdit returns an object once its document is applied, or nil if that is removed. live may be nil.
func afterEdit(kind *kinds.Kind, edit input.Edit, live map[string]any) map[string]any {
	if edit.After == nil {
		return nil
	}
	edit.After = object.Wrap(withoutCiphertext(edit.After.Object))
	if live == nil {
		write := gitops.Applier{Kind: kind}.Predict(edit, nil)
		return delta.MarkAllocated(kind, write.Applied, write.Result)
	}
	after := gitops.Applier{Kind: kind}.Predict(edit, object.Wrap(live)).Result
	if object.Digest(delta.Content(kind, after)) == object.Digest(delta.Content(kind, live)) {
		return live
	}
	return object.MetadataPath("resourceVersion").With(after, field.Unknown)
}

// withoutCiphertext makes the values that SOPS has encrypted unknown, as the GitOps tool decrypts them before it applies.
func withoutCiphertext(content map[string]any) map[string]any {
	if content["sops"] == nil {
		return content
	}
	draft := field.Draft{Object: field.Keys("sops").Without(content)}
	field.Leaves(draft.Object, func(at field.Path, value any) {
		if text, _ := value.(string); strings.HasPrefix(text, "ENC[") {
			draft.Set(at, field.Unknown)
		}
	})
	return draft.Object
}

func byKey(objects []map[string]any) map[object.Key]map[string]any {
	keyed := make(map[object.Key]map[string]any, len(objects))
	for _, content := range objects {
		keyed[object.KeyOf(object.Wrap(content))] = content
	}
	return keyed
}

func inOrder[V any](objects map[object.Key]V) []V {
	ordered := make([]V, 0, len(objects))
	for _, key := range object.SortedKeys(objects) {
		ordered = append(ordered, objects[key])
	}
	return ordered
}
