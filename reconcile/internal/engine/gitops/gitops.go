// Package gitops predicts how the tool that manages an object, such as Flux, Argo CD, Helm or kubectl, applies a new version of its file.
package gitops

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/delta"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
)

// A Write is the request with which a tool applies a file.
type Write struct {
	// Manager is the tool's field manager, or empty if no tool is known to manage the object.
	Manager string
	// Applied is the object of a forced server-side apply. If Patch is set, the tool sends that JSON merge patch instead.
	Applied, Patch map[string]any
	// Result is the object after the write, by the local forecast.
	Result map[string]any
}

// An Applier predicts the writes to objects of one kind.
type Applier struct {
	Kind *kinds.Kind
	// Normalize, if set, prunes and defaults an object as its CRD does.
	Normalize func(map[string]any) map[string]any
	// PresumesFlux takes Flux to be the tool of an object that no well-known tool manages yet.
	PresumesFlux bool
}

// Predict returns how edit.After will be applied to live, which may be nil. A field that the tool applied earlier, or that
// edit.Before has, is removed if the file lacks it. A field that only another writer has set stays, unless Flux takes it over from kubectl.
func (a Applier) Predict(edit input.Edit, live *unstructured.Unstructured) Write {
	kind, normalize := a.Kind, a.Normalize
	if normalize == nil {
		normalize = func(content map[string]any) map[string]any { return content }
	}
	file := object.Authored(edit.After)
	if live == nil {
		return Write{Applied: file, Result: normalize(delta.Applier{Kind: kind}.Forecast(file, nil))}
	}
	var before map[string]any
	if edit.Before != nil {
		before = object.Authored(edit.Before)
	}
	t := toolOf(live, file, before)
	w := Write{Manager: t.manager, Applied: withToolMarks(file, live)}
	w.Result = normalize(delta.Applier{Kind: kind, Manager: t.serverSideManager()}.Forecast(w.Applied, live.Object))

	// A client-side tool removes a map as a whole. For the base, only what it has itself is certain to be removed.
	stored := delta.AsStored(kind, w.Applied)
	patched := withoutDropped(w.Result, delta.AsStored(kind, t.lastApplied), stored, true)
	if t.manager == fluxManager || a.PresumesFlux && !slices.Contains(gitOpsManagers, t.manager) {
		for _, written := range writtenByKubectl(live) {
			patched = withoutDropped(patched, written, stored, false)
		}
	}
	patched = normalize(withoutDropped(patched, delta.AsStored(kind, before), delta.AsStored(kind, file), false))
	if t.lastApplied != nil || object.Digest(patched) != object.Digest(w.Result) {
		w.Result, w.Patch = patched, mergePatch(live.Object, patched)
	}
	return w
}

// withoutDropped returns content without the fields that the earlier file has and the present file lacks.
func withoutDropped(content, earlier, present map[string]any, wholeMaps bool) map[string]any {
	draft := field.Draft{Object: content}
	var visit func(at field.Path, earlier, present map[string]any)
	visit = func(at field.Path, earlier, present map[string]any) {
		for name, value := range earlier {
			path, isKept := at.Key(name), present[name] != nil
			inner, isMap := value.(map[string]any)
			if isMap && (isKept || !wholeMaps || path[0].Key == "metadata") {
				kept, _ := present[name].(map[string]any)
				visit(path, inner, kept)
				rest, _ := path.Get(draft.Object)
				if entries, _ := rest.(map[string]any); len(entries) > 0 {
					continue
				}
			}
			if !isKept {
				draft.Remove(path)
			}
		}
	}
	visit(nil, earlier, present)
	return draft.Object
}

// toolMarks are the prefixes of the labels and annotations that tools add to what they apply.
var toolMarks = []string{
	"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name", "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance",
	"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "meta.helm.sh/", "applyset.kubernetes.io/part-of",
}

// withToolMarks returns the file with the marks that the tool will add to it again.
func withToolMarks(file map[string]any, live *unstructured.Unstructured) map[string]any {
	marksIn := func(entries map[string]string) map[string]string {
		maps.DeleteFunc(entries, func(key, _ string) bool {
			return !slices.ContainsFunc(toolMarks, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		})
		return entries
	}
	if labels := marksIn(live.GetLabels()); len(labels) > 0 {
		file = object.WithLabels(file, labels, object.Wrap(file).GetLabels())
	}
	if annotations := marksIn(live.GetAnnotations()); len(annotations) > 0 {
		file = object.WithAnnotations(file, annotations, object.Wrap(file).GetAnnotations())
	}
	return file
}

// mergePatch returns the JSON merge patch that turns one object into another. Both came from JSON, so nothing here can fail.
func mergePatch(from, to map[string]any) map[string]any {
	encode := func(content map[string]any) []byte {
		text, _ := json.Marshal(object.MetadataPath("managedFields").Without(object.StatusPath.Without(content)))
		return text
	}
	patch := map[string]any{}
	text, _ := jsonpatch.CreateMergePatch(encode(from), encode(to))
	_ = utiljson.Unmarshal(text, &patch)
	return patch
}
