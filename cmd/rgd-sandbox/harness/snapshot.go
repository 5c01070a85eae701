package harness

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// A Subject is what some definitions can touch.
type Subject struct {
	graphs                    []string
	instanceKinds, otherKinds []api.ObjectRef
}

// With adds the definitions' names and kinds.
func (s Subject) With(rgds []*Object) Subject {
	s = Subject{slices.Clone(s.graphs), slices.Clone(s.instanceKinds), slices.Clone(s.otherKinds)}
	for _, rgd := range rgds {
		s.graphs = append(s.graphs, rgd.GetName())
		kind := kindAt(rgd.Object, "spec", "schema")
		group, _, _ := unstructured.NestedString(rgd.Object, "spec", "schema", "group")
		kind.APIVersion = schema.GroupVersion{Group: cmp.Or(group, "kro.run"), Version: kind.APIVersion}.String()
		s.instanceKinds = append(s.instanceKinds, kind)
		for _, node := range MapsAt(rgd.Object, "spec", "resources") {
			s.otherKinds = append(s.otherKinds, cmp.Or(kindAt(node, "template"), kindAt(node, "externalRef")))
		}
	}
	return s
}

func kindAt(o map[string]any, path ...string) (kind api.ObjectRef) {
	kind.APIVersion, _, _ = unstructured.NestedString(o, append(path, "apiVersion")...)
	kind.Kind, _, _ = unstructured.NestedString(o, append(path, "kind")...)
	return kind
}

// A Snapshot is a sandbox's objects, each under its [KeyOf].
type Snapshot struct {
	CRDs, Instances, Children map[string]*Object
}

// KeyOf returns Kind/namespace/name, or Kind/name.
func KeyOf(ref api.ObjectRef) string {
	return path.Join(ref.Kind, ref.Namespace, ref.Name)
}

// Snapshot reads the sandbox's objects of the subject's kinds, and its CRDs.
func (s *Sandbox) Snapshot(of Subject) Snapshot {
	s.T.Helper()
	instanceKinds := sets.New(of.instanceKinds...)
	generated := metav1.ListOptions{LabelSelector: "kro.run/resource-graph-definition-name in (" + strings.Join(of.graphs, ",") + ")"}
	return Snapshot{
		CRDs:      byKey(s.Cluster.ListObjects(s.T, s.Ref(crdKind.Kind), generated)),
		Instances: s.owned(instanceKinds),
		Children:  s.owned(sets.New(of.otherKinds...).Difference(instanceKinds)),
	}
}

// owned lists the objects whose namespace, or else name, is or starts with the sandbox's.
func (s *Sandbox) owned(kinds sets.Set[api.ObjectRef]) map[string]*Object {
	s.T.Helper()
	var all []Object
	for kind := range kinds {
		all = append(all, s.Cluster.ListObjects(s.T, kind, metav1.ListOptions{})...)
	}
	return byKey(Filter(all, func(o Object) bool {
		return strings.HasPrefix(cmp.Or(o.GetNamespace(), o.GetName())+"-", s.NS+"-")
	}))
}

func byKey(objects []Object) map[string]*Object {
	keyed := map[string]*Object{}
	for _, o := range objects {
		keyed[KeyOf(api.ObjectRef{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()})] = &o
	}
	return keyed
}

// All returns the CRDs, instances and children together.
func (s Snapshot) All() map[string]*Object {
	all := maps.Clone(s.CRDs)
	maps.Copy(all, s.Instances)
	maps.Copy(all, s.Children)
	return all
}

// Bookkeeping is the metadata that the API server maintains.
var Bookkeeping = []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "deletionGracePeriodSeconds"}

// HasReadyCondition reports whether the condition Ready is True.
func HasReadyCondition(instance map[string]any) bool {
	return slices.ContainsFunc(MapsAt(instance, "status", "conditions"), func(condition map[string]any) bool {
		return condition["type"] == "Ready" && condition["status"] == "True"
	})
}

// MapsAt returns the mappings in the list at that path, uncopied.
func MapsAt(o map[string]any, path ...string) (found []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(o, path...)
	items, _ := value.([]any)
	for _, item := range items {
		if m, ok := item.(map[string]any); ok {
			found = append(found, m)
		}
	}
	return found
}
