package harness

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// Ref reads "[APIVERSION ]Kind[/[NAMESPACE/]name]", which is how the methods
// below name an object. A kind that is neither built in nor kro's is taken to be
// in $NS.example.com/v1alpha1.
func (s *Sandbox) Ref(name string) api.ObjectRef {
	words := strings.Fields(s.Expand(name))
	parts := strings.Split(words[len(words)-1], "/")
	ref := api.ObjectRef{APIVersion: s.apiVersionOf(parts[0]), Kind: parts[0], Namespace: s.NS}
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

func (s *Sandbox) apiVersionOf(kind string) string {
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
	return s.NS + ".example.com/v1alpha1"
}

// Apply applies YAML documents in order, by force, as [AuthorManager].
func (s *Sandbox) Apply(manifests string) {
	s.T.Helper()
	// The separator keeps a flow mapping from being taken for JSON.
	for _, o := range ParseObjects(s.T, "---\n"+s.Expand(manifests)) {
		s.Cluster.ApplyObject(s.T, s.NS, o)
	}
}

// Patch edits an object as [EditorManager]. The patch is YAML or JSON: a mapping
// is a merge patch, and a list a JSON patch.
func (s *Sandbox) Patch(name, patch string, subresources ...string) {
	s.T.Helper()
	body, err := yaml.YAMLToJSON([]byte(s.Expand(patch)))
	Check(s.T, err)
	s.Cluster.PatchObject(s.T, s.Ref(name), body, subresources...)
}

// Delete does not wait for the object to go.
func (s *Sandbox) Delete(name string) {
	s.T.Helper()
	s.Cluster.DeleteObject(s.T, s.Ref(name))
}

// Find returns nil if there is no such object, or no such kind.
func (s *Sandbox) Find(name string) (found *Object) {
	s.T.Helper()
	ref := s.Ref(name)
	client, err := s.Cluster.client(kindOf(ref), ref.Namespace)
	if err == nil {
		found, err = client.Get(s.T.Context(), ref.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	Check(s.T, err)
	return found
}

// Get returns an object that must exist.
func (s *Sandbox) Get(name string) *Object {
	s.T.Helper()
	found := s.Find(name)
	if found == nil {
		s.T.Fatalf("%s does not exist", name)
	}
	return found
}

// Names lists the objects of a kind in the namespace, sorted.
func (s *Sandbox) Names(kind string) (names []string) {
	s.T.Helper()
	for _, o := range s.Cluster.ListObjects(s.T, s.Ref(kind), metav1.ListOptions{}) {
		names = append(names, o.GetName())
	}
	return names
}

// Field returns what a JSONPath such as .spec.replicas gives, as kubectl prints
// it. It is empty where the field or the object is absent.
func (s *Sandbox) Field(name, path string) string {
	s.T.Helper()
	query := jsonpath.New(path).AllowMissingKeys(true)
	Check(s.T, query.Parse("{"+path+"}"))
	var text strings.Builder
	if found := s.Find(name); found != nil {
		Check(s.T, query.Execute(&text, found.Object))
	}
	return text.String()
}

func (s *Sandbox) compareField(name, path, want string) error {
	s.T.Helper()
	if got := s.Field(name, path); got != s.Expand(want) {
		return fmt.Errorf("%s %s: got %q, want %q", name, path, got, s.Expand(want))
	}
	return nil
}

// WantField checks a field now.
func (s *Sandbox) WantField(name, path, want string) {
	s.T.Helper()
	if err := s.compareField(name, path, want); err != nil {
		s.T.Error(err)
	}
}

// AwaitField waits for a field to have a value.
func (s *Sandbox) AwaitField(name, path, want string) {
	s.T.Helper()
	Eventually(s.T, func() error { return s.compareField(name, path, want) })
}

// AwaitGone waits until there is no such object.
func (s *Sandbox) AwaitGone(name string) {
	s.T.Helper()
	s.AwaitField(name, ".metadata.name", "")
}

// WantObjects checks the sorted names of the objects of a kind.
func (s *Sandbox) WantObjects(kind string, want ...string) {
	s.T.Helper()
	if got := s.Names(kind); !slices.Equal(got, want) {
		s.T.Errorf("got the %ss %v, want %v", kind, got, want)
	}
}
