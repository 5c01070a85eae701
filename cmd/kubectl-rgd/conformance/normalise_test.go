package conformance

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const nodePath = "internal.kro.run/node-path"

// differenceFrom returns a unified diff for each object that is not as recorded.
func differenceFrom(s harness.Snapshot, t testing.TB, want checkpoint, ignoredAnnotations []string) string {
	withoutIgnored := func(o *harness.Object) {
		for _, key := range ignoredAnnotations {
			unstructured.RemoveNestedField(o.Object, "metadata", "annotations", key)
		}
	}
	crds := map[string]map[string]any{}
	for _, crd := range normalised(s, t, s.CRDs, normaliseCRD) {
		crds[(&harness.Object{Object: crd}).GetName()] = crd
	}
	return diffObjects(t, want.CRDs, crds) +
		diffObjects(t, want.Instances, normalised(s, t, s.Instances, func(o *harness.Object) { withoutIgnored(o); normaliseInstance(o) })) +
		diffObjects(t, want.Children, normalised(s, t, s.Children, withoutIgnored))
}

func diffObjects(t testing.TB, want, got map[string]map[string]any) string {
	var text strings.Builder
	for _, key := range sets.List(sets.KeySet(want).Union(sets.KeySet(got))) {
		text.WriteString(udiff.Unified("kro: "+key, "ours: "+key, indented(t, want[key]), indented(t, got[key])))
	}
	return text.String()
}

// indented spells equal numbers alike, whatever their Go type.
func indented(t testing.TB, value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	harness.Check(t, encoder.Encode(value))
	return text.String()
}

// normalised returns copies without what varies from run to run.
func normalised(s harness.Snapshot, t testing.TB, objects map[string]*harness.Object, normalise func(*harness.Object)) map[string]map[string]any {
	copies := map[string]map[string]any{}
	for key, original := range objects {
		var o harness.Object
		harness.Check(t, kjson.Unmarshal([]byte(withPlaceholders(s, indented(t, original.Object))), &o.Object))
		normaliseMetadata(o.Object["metadata"].(map[string]any))
		normalise(&o)
		copies[key] = o.Object
	}
	return copies
}

func withPlaceholders(s harness.Snapshot, text string) string {
	for key, o := range s.All() {
		if s.CRDs[key] == nil {
			text = strings.ReplaceAll(text, string(o.GetUID()), "<uid "+key+">")
		}
		if ip, _, _ := unstructured.NestedString(o.Object, "spec", "clusterIP"); o.GetKind() == "Service" && ip != "" && ip != "None" {
			text = regexp.MustCompile(regexp.QuoteMeta(ip)+`(\D)`).ReplaceAllString(text, "<cluster-ip>$1")
		}
	}
	return text
}

func normaliseMetadata(metadata map[string]any) {
	for _, name := range harness.Bookkeeping {
		delete(metadata, name)
	}
	replaceIfSet(metadata, "deletionTimestamp", "<time>")

	labels, _ := metadata["labels"].(map[string]any)
	delete(labels, "kro.run/resource-graph-definition-id")
	replaceIfSet(labels, "kro.run/kro-version", "<version>")

	const toolingKey = "applyset.kubernetes.io/tooling"
	annotations, _ := metadata["annotations"].(map[string]any)
	tooling, _ := annotations[toolingKey].(string)
	if tool, _, versioned := strings.Cut(tooling, "/"); versioned {
		annotations[toolingKey] = tool + "/<version>"
	}
}

func replaceIfSet(m map[string]any, key, value string) {
	if _, ok := m[key]; ok {
		m[key] = value
	}
}

func normaliseCRD(crd *harness.Object) {
	delete(crd.Object, "status")
	sortRequired(crd.Object)
}

func sortRequired(value any) {
	switch value := value.(type) {
	case map[string]any:
		if names, ok := value["required"].([]any); ok {
			slices.SortFunc(names, func(a, b any) int { return cmp.Compare(a.(string), b.(string)) })
		}
		for _, child := range value {
			sortRequired(child)
		}
	case []any:
		for _, child := range value {
			sortRequired(child)
		}
	}
}

func normaliseInstance(instance *harness.Object) {
	if isSuspended(instance) {
		instance.Object["status"] = map[string]any{}
		return
	}
	for _, condition := range harness.MapsAt(instance.Object, "status", "conditions") {
		maps.DeleteFunc(condition, func(key string, _ any) bool { return key != "type" && key != "status" && key != "reason" })
	}
	value, _, _ := unstructured.NestedFieldNoCopy(instance.Object, "status", "conditions")
	conditions, _ := value.([]any)
	slices.SortFunc(conditions, func(a, b any) int {
		return cmp.Compare(a.(map[string]any)["type"].(string), b.(map[string]any)["type"].(string))
	})
}

func isSuspended(instance *harness.Object) bool {
	value := strings.ToLower(instance.GetAnnotations()["kro.run/reconcile"])
	return value == "suspended" || value == "disabled"
}
