package main_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// A subject is what some definitions can touch.
type subject struct {
	graphs                    []string
	instanceKinds, otherKinds []reconcile.ObjectRef
}

// with adds the definitions' names and kinds.
func (s subject) with(rgds []*object) subject {
	s = subject{slices.Clone(s.graphs), slices.Clone(s.instanceKinds), slices.Clone(s.otherKinds)}
	for _, rgd := range rgds {
		s.graphs = append(s.graphs, rgd.GetName())
		kind := kindAt(rgd.Object, "spec", "schema")
		group, _, _ := unstructured.NestedString(rgd.Object, "spec", "schema", "group")
		kind.APIVersion = schema.GroupVersion{Group: cmp.Or(group, "kro.run"), Version: kind.APIVersion}.String()
		s.instanceKinds = append(s.instanceKinds, kind)
		for _, node := range mapsAt(rgd.Object, "spec", "resources") {
			s.otherKinds = append(s.otherKinds, cmp.Or(kindAt(node, "template"), kindAt(node, "externalRef")))
		}
	}
	return s
}

func kindAt(o map[string]any, path ...string) (kind reconcile.ObjectRef) {
	kind.APIVersion, _, _ = unstructured.NestedString(o, append(path, "apiVersion")...)
	kind.Kind, _, _ = unstructured.NestedString(o, append(path, "kind")...)
	return kind
}

// A snapshot is a sandbox's objects, each under its [keyOf].
type snapshot struct {
	crds, instances, children map[string]*object
}

// keyOf returns Kind/namespace/name, or Kind/name.
func keyOf(ref reconcile.ObjectRef) string {
	return path.Join(ref.Kind, ref.Namespace, ref.Name)
}

func (s *sandbox) snapshot(of subject) snapshot {
	s.t.Helper()
	instanceKinds := sets.New(of.instanceKinds...)
	generated := metav1.ListOptions{LabelSelector: "kro.run/resource-graph-definition-name in (" + strings.Join(of.graphs, ",") + ")"}
	return snapshot{
		crds:      byKey(s.cluster.listObjects(s.t, s.ref(crdKind.Kind), generated)),
		instances: s.owned(instanceKinds),
		children:  s.owned(sets.New(of.otherKinds...).Difference(instanceKinds)),
	}
}

// owned lists the objects whose namespace, or else name, is or starts with the sandbox's.
func (s *sandbox) owned(kinds sets.Set[reconcile.ObjectRef]) map[string]*object {
	s.t.Helper()
	var all []object
	for kind := range kinds {
		all = append(all, s.cluster.listObjects(s.t, kind, metav1.ListOptions{})...)
	}
	return byKey(filter(all, func(o object) bool {
		return strings.HasPrefix(cmp.Or(o.GetNamespace(), o.GetName())+"-", s.ns+"-")
	}))
}

func byKey(objects []object) map[string]*object {
	keyed := map[string]*object{}
	for _, o := range objects {
		keyed[keyOf(reconcile.ObjectRef{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()})] = &o
	}
	return keyed
}

func (s snapshot) all() map[string]*object {
	all := maps.Clone(s.crds)
	maps.Copy(all, s.instances)
	maps.Copy(all, s.children)
	return all
}

// differenceFrom returns a unified diff for each object that is not as recorded.
func (s snapshot) differenceFrom(t testing.TB, want checkpoint) string {
	crds := map[string]map[string]any{}
	for _, crd := range s.normalised(t, s.crds, normaliseCRD) {
		crds[(&object{Object: crd}).GetName()] = crd
	}
	return diffObjects(t, want.CRDs, crds) +
		diffObjects(t, want.Instances, s.normalised(t, s.instances, normaliseInstance)) +
		diffObjects(t, want.Children, s.normalised(t, s.children, func(*object) {}))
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
	check(t, encoder.Encode(value))
	return text.String()
}

// normalised returns copies without what varies from run to run.
func (s snapshot) normalised(t testing.TB, objects map[string]*object, normalise func(*object)) map[string]map[string]any {
	copies := map[string]map[string]any{}
	for key, original := range objects {
		var o object
		check(t, kjson.Unmarshal([]byte(s.withPlaceholders(indented(t, original.Object))), &o.Object))
		normaliseMetadata(o.Object["metadata"].(map[string]any))
		normalise(&o)
		copies[key] = o.Object
	}
	return copies
}

func (s snapshot) withPlaceholders(text string) string {
	for key, o := range s.all() {
		if s.crds[key] == nil {
			text = strings.ReplaceAll(text, string(o.GetUID()), "<uid "+key+">")
		}
		if ip, _, _ := unstructured.NestedString(o.Object, "spec", "clusterIP"); o.GetKind() == "Service" && ip != "" && ip != "None" {
			text = regexp.MustCompile(regexp.QuoteMeta(ip)+`(\D)`).ReplaceAllString(text, "<cluster-ip>$1")
		}
	}
	return text
}

// bookkeeping is the metadata that the API server maintains.
var bookkeeping = []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "deletionGracePeriodSeconds"}

func normaliseMetadata(metadata map[string]any) {
	for _, name := range bookkeeping {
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

func normaliseCRD(crd *object) {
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

func normaliseInstance(instance *object) {
	if isSuspended(instance) {
		instance.Object["status"] = map[string]any{}
		return
	}
	for _, condition := range mapsAt(instance.Object, "status", "conditions") {
		maps.DeleteFunc(condition, func(key string, _ any) bool { return key != "type" && key != "status" && key != "reason" })
	}
	value, _, _ := unstructured.NestedFieldNoCopy(instance.Object, "status", "conditions")
	conditions, _ := value.([]any)
	slices.SortFunc(conditions, func(a, b any) int {
		return cmp.Compare(a.(map[string]any)["type"].(string), b.(map[string]any)["type"].(string))
	})
}

func isSuspended(instance *object) bool {
	value := strings.ToLower(instance.GetAnnotations()["kro.run/reconcile"])
	return value == "suspended" || value == "disabled"
}
