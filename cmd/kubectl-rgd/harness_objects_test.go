package main_test

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// ref reads "[APIVERSION ]Kind[/[NAMESPACE/]name]", which is how the methods
// below name an object. A kind that is neither built in nor kro's is taken to be
// in $NS.example.com/v1alpha1.
func (s *sandbox) ref(name string) reconcile.ObjectRef {
	words := strings.Fields(s.expand(name))
	parts := strings.Split(words[len(words)-1], "/")
	ref := reconcile.ObjectRef{APIVersion: s.apiVersionOf(parts[0]), Kind: parts[0], Namespace: s.ns}
	if len(words) > 1 {
		ref.APIVersion = words[0]
	}
	if len(parts) > 1 {
		ref.Name = parts[len(parts)-1]
	}
	if len(parts) > 2 {
		ref.Namespace = parts[1]
	}
	return ref
}

func (s *sandbox) apiVersionOf(kind string) string {
	switch kind {
	case crdKind.Kind:
		return crdKind.GroupVersion().String()
	case "ResourceGraphDefinition":
		return "kro.run/v1alpha1"
	case "GraphRevision":
		return "internal.kro.run/v1alpha1"
	}
	for _, group := range []string{"", "apps", "batch", "autoscaling", "policy",
		"rbac.authorization.k8s.io", "networking.k8s.io", "coordination.k8s.io", "admissionregistration.k8s.io"} {
		if version := (schema.GroupVersion{Group: group, Version: "v1"}); scheme.Scheme.Recognizes(version.WithKind(kind)) {
			return version.String()
		}
	}
	return s.ns + ".example.com/v1alpha1"
}

// apply applies YAML documents in order, by force, as authorManager.
func (s *sandbox) apply(manifests string) {
	s.t.Helper()
	// The separator keeps a flow mapping from being taken for JSON.
	for _, o := range parseObjects(s.t, "---\n"+s.expand(manifests)) {
		s.cluster.applyObject(s.t, s.ns, o)
	}
}

// patch edits an object as editorManager. The patch is YAML or JSON: a mapping
// is a merge patch, and a list a JSON patch.
func (s *sandbox) patch(name, patch string, subresources ...string) {
	s.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(s.expand(patch)))
	check(s.t, err)
	s.cluster.patchObject(s.t, s.ref(name), body, subresources...)
}

// delete does not wait for the object to go.
func (s *sandbox) delete(name string) {
	s.t.Helper()
	s.cluster.deleteObject(s.t, s.ref(name))
}

// find returns nil if there is no such object, or no such kind.
func (s *sandbox) find(name string) (found *object) {
	s.t.Helper()
	ref := s.ref(name)
	client, err := s.cluster.client(kindOf(ref), ref.Namespace)
	if err == nil {
		found, err = client.Get(s.t.Context(), ref.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	check(s.t, err)
	return found
}

// get returns an object that must exist.
func (s *sandbox) get(name string) *object {
	s.t.Helper()
	found := s.find(name)
	if found == nil {
		s.t.Fatalf("%s does not exist", name)
	}
	return found
}

// names lists the objects of a kind in the namespace, sorted.
func (s *sandbox) names(kind string) (names []string) {
	s.t.Helper()
	for _, o := range s.cluster.listObjects(s.t, s.ref(kind), metav1.ListOptions{}) {
		names = append(names, o.GetName())
	}
	return names
}

// field returns what a JSONPath such as .spec.replicas gives, as kubectl prints
// it. It is empty where the field or the object is absent.
func (s *sandbox) field(name, path string) string {
	s.t.Helper()
	query := jsonpath.New(path).AllowMissingKeys(true)
	check(s.t, query.Parse("{"+path+"}"))
	var text strings.Builder
	if found := s.find(name); found != nil {
		check(s.t, query.Execute(&text, found.Object))
	}
	return text.String()
}

func (s *sandbox) compareField(name, path, want string) error {
	s.t.Helper()
	if got := s.field(name, path); got != s.expand(want) {
		return fmt.Errorf("%s %s: got %q, want %q", name, path, got, s.expand(want))
	}
	return nil
}

// wantField checks a field now.
func (s *sandbox) wantField(name, path, want string) {
	s.t.Helper()
	if err := s.compareField(name, path, want); err != nil {
		s.t.Error(err)
	}
}

// awaitField waits for a field to have a value.
func (s *sandbox) awaitField(name, path, want string) {
	s.t.Helper()
	eventually(s.t, func() error { return s.compareField(name, path, want) })
}

// awaitGone waits until there is no such object.
func (s *sandbox) awaitGone(name string) {
	s.t.Helper()
	s.awaitField(name, ".metadata.name", "")
}
