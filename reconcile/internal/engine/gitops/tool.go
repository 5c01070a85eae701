package gitops

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

// The field managers of kubectl apply and of Flux.
const (
	clientSideManager = "kubectl-client-side-apply"
	fluxManager       = "kustomize-controller"
)

var (
	gitOpsManagers = []string{fluxManager, "argocd-controller", "helm-controller", "helm"}
	// helmManagers patch by the manifest in their release, which only their managedFields entry reflects on the object.
	helmManagers = []string{"helm-controller", "helm"}
)

// A tool is a writer that applies an object from a file. The zero value stands for none.
type tool struct {
	manager string
	// lastApplied is what the tool applied last, if it computes its own patch. It is nil for a tool that applies on the server.
	lastApplied map[string]any
}

func (t tool) serverSideManager() string {
	if t.lastApplied != nil {
		return ""
	}
	return t.manager
}

// A candidate is a writer that may be the object's tool, with the evidence for that.
type candidate struct {
	tool tool
	// isGitOps is 1 for a well-known tool. shared counts the writer's fields that the file has too, and owned all of them.
	isGitOps, shared, owned int
}

// toolOf returns the writer whose earlier writes look most like the file, or like its earlier version, which may be nil.
func toolOf(live *unstructured.Unstructured, file, before map[string]any) tool {
	var candidates []candidate
	isFileWritten := false
	weigh := func(t tool, written map[string]any) candidate {
		c := candidate{tool: t}
		if slices.Contains(gitOpsManagers, t.manager) {
			c.isGitOps = 1
		}
		field.Leaves(written, func(at field.Path, _ any) {
			if len(at) == 0 || slices.Contains([]string{"apiVersion", "kind", "metadata"}, at[0].Key) {
				return
			}
			_, inFile := at.Field().Get(file)
			if _, inBefore := at.Field().Get(before); inFile || inBefore {
				c.shared++
			}
			c.owned++
		})
		isFileWritten = isFileWritten || c.shared > 0
		return c
	}

	annotationWriter := clientSideManager
	for entry, written := range writes(live) {
		switch _, wroteAnnotation := object.MetadataPath("annotations", corev1.LastAppliedConfigAnnotation).Get(written); {
		case entry.Operation == metav1.ManagedFieldsOperationApply:
			candidates = append(candidates, weigh(tool{manager: entry.Manager}, written))
		case slices.Contains(helmManagers, entry.Manager):
			candidates = append(candidates, weigh(tool{manager: entry.Manager, lastApplied: written}, written))
		case wroteAnnotation:
			annotationWriter = entry.Manager
		default:
			weigh(tool{}, written)
		}
	}
	// An unknown manager is no candidate if it sets only metadata, or none of the file's fields although someone else does.
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.isGitOps == 0 && (c.owned == 0 || c.shared == 0 && isFileWritten) })
	var lastApplied map[string]any
	if utiljson.Unmarshal([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &lastApplied) == nil && lastApplied != nil {
		lastApplied = object.Authored(object.Wrap(lastApplied))
		candidates = append(candidates, weigh(tool{manager: annotationWriter, lastApplied: lastApplied}, lastApplied))
	}
	if len(candidates) == 0 {
		return tool{}
	}
	return slices.MaxFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.isGitOps, b.isGitOps), cmp.Compare(a.shared, b.shared), cmp.Compare(a.owned, b.owned))
	}).tool
}

// IsManagedByFlux reports whether Flux has applied an object, which may be nil.
func IsManagedByFlux(live *unstructured.Unstructured) bool {
	return live != nil && !object.LastWriteBy(live, fluxManager).IsZero()
}

// writtenByKubectl returns the fields that Flux takes over at its next sync: those of each manager whose name begins with kubectl.
func writtenByKubectl(live *unstructured.Unstructured) (parts []map[string]any) {
	for entry, written := range writes(live) {
		if strings.HasPrefix(entry.Manager, "kubectl") {
			parts = append(parts, object.Authored(object.Wrap(written)))
		}
	}
	return parts
}

// OwnedSpec returns the fields of an object's spec that some manager owns. The others can only be defaults.
func OwnedSpec(live *unstructured.Unstructured) map[string]any {
	owned := field.Draft{Object: map[string]any{}}
	for _, written := range writes(live) {
		field.Leaves(written["spec"], func(at field.Path, _ any) {
			if i := slices.IndexFunc(at, func(step field.Step) bool { return step.IsIndex }); i >= 0 {
				at = at[:i]
			}
			if value, _ := at.Get(written["spec"]); len(at) > 0 {
				owned.Set(at, value)
			}
		})
	}
	return owned.Object
}

// writes yields each entry of managedFields that is not for a subresource, with the part of the object that it owns.
func writes(live *unstructured.Unstructured) iter.Seq2[metav1.ManagedFieldsEntry, map[string]any] {
	return func(yield func(metav1.ManagedFieldsEntry, map[string]any) bool) {
		for _, entry := range live.GetManagedFields() {
			var set map[string]any
			if entry.Subresource == "" && entry.FieldsV1 != nil && utiljson.Unmarshal(entry.FieldsV1.GetRawBytes(), &set) == nil && !yield(entry, project(set, live.Object)) {
				return
			}
		}
	}
}

// project returns the part of an object that a field set of managedFields covers. It takes a list as a whole.
func project(set, content map[string]any) map[string]any {
	part := map[string]any{}
	for key, below := range set {
		name, isField := strings.CutPrefix(key, "f:")
		value, exists := content[name]
		if !isField || !exists {
			continue
		}
		part[name] = value
		innerSet, _ := below.(map[string]any)
		if inner, isMap := value.(map[string]any); isMap {
			part[name] = project(innerSet, inner)
		}
	}
	return part
}

// Declares reports whether the file from which a tool applies an object sets a field.
func Declares(live *unstructured.Unstructured, at field.Path) bool {
	t := toolOf(live, object.Authored(live), nil)
	_, found := at.Get(t.lastApplied)
	for entry, written := range writes(live) {
		if _, owns := at.Get(written); owns && (entry.Manager == t.manager || slices.Contains(gitOpsManagers, entry.Manager)) {
			return true
		}
	}
	return found
}
