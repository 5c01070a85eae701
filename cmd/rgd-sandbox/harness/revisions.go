package harness

import (
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// This file stands in for the controller of RGDs in a kro that cannot be run here.

// Manual returns a fixture graph with the rollout strategy Manual.
func Manual(rgd string) string {
	return strings.Replace(rgd, "\nspec:\n", "\nspec:\n  rollout: {strategy: Manual}\n", 1)
}

// Activate stores an RGD, issues a revision if its graph has changed, and marks it as Active. It leaves the CRD alone.
func (s *Sandbox) Activate(text string) {
	s.T.Helper()
	s.Apply(text)
	name := ParseObjects(s.T, s.Expand(text))[0].GetName()
	rgd := s.Get("ResourceGraphDefinition/" + name)
	number, _, _ := unstructured.NestedInt64(rgd.Object, "status", "lastIssuedRevision")
	graphIn := func(o *Object, path ...string) map[string]any {
		spec, _, _ := unstructured.NestedMap(o.Object, path...)
		delete(spec, "rollout")
		return spec
	}
	if number == 0 || !reflect.DeepEqual(graphIn(rgd, "spec"), graphIn(s.Get(RevisionNamed(name, number)), "spec", "snapshot", "spec")) {
		number++
		s.Apply(fmt.Sprintf(`{apiVersion: internal.kro.run/v1alpha1, kind: GraphRevision, metadata: {name: %s, labels: {kro.run/resource-graph-definition-name: %s}},
			spec: {revision: %d, snapshot: {name: %[2]s, spec: %[4]s}}}`, s.Ref(RevisionNamed(name, number)).Name, name, number, JSON(rgd.Object["spec"])))
	}
	s.Patch("ResourceGraphDefinition/"+name, fmt.Sprintf(`status: {state: Active, lastIssuedRevision: %d,
		conditions: [{type: Ready, status: "True", observedGeneration: %d}]}`, number, rgd.GetGeneration()), "status")
}

// RevisionNamed names a GraphRevision, as [Sandbox.Ref] reads it.
func RevisionNamed(rgd string, number int64) string {
	return fmt.Sprintf("GraphRevision/%s-r%05d", rgd, number)
}

// InstallCRD applies the CRD of a stored RGD with kro's labels, after edit has changed the schema of each version. edit may be nil.
func (s *Sandbox) InstallCRD(text string, edit func(schema map[string]any)) {
	s.T.Helper()
	crd := ParseObjects(s.T, s.WithStdin(text).Exits(0, "render", "--crd", "--show-secrets", "-f", "-").Stdout)[0]
	rgd := s.Get("ResourceGraphDefinition/" + ParseObjects(s.T, s.Expand(text))[0].GetName())
	labels := crd.GetLabels()
	labels["kro.run/resource-graph-definition-id"] = string(rgd.GetUID())
	crd.SetLabels(labels)
	for _, version := range MapsAt(crd.Object, "spec", "versions") {
		if schema, _, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema"); edit != nil {
			edit(schema.(map[string]any))
		}
	}
	s.Cluster.ApplyObject(s.T, "", crd)
}

// PublishWithPinning does with an RGD what kro does if its feature gate GraphRevisionPinning is on.
func (s *Sandbox) PublishWithPinning(text string) {
	s.T.Helper()
	s.Activate(text)
	s.InstallCRD(text, func(schema map[string]any) {
		for _, name := range []string{"graphRevision", "targetGraphRevision"} {
			Check(s.T, unstructured.SetNestedStringMap(schema, map[string]string{"type": "integer", "format": "int64"}, "properties", "status", "properties", name))
		}
	})
}

// Pin sets the revision annotation of an instance.
func (s *Sandbox) Pin(instance, revision string) {
	s.T.Helper()
	s.Patch(instance, fmt.Sprintf(`metadata: {annotations: {kro.run/graph-revision: %q}}`, revision))
}

// PinnedNotes returns a sandbox in which kro pins revisions, and the graph $NS-note has the strategy Manual. The Note "old" runs
// revision 1, whose page says "first". The Note "new" runs revision 2, whose page says "second".
func PinnedNotes(s *Sandbox) *Sandbox {
	s.T.Helper()
	for _, step := range []struct{ text, instance string }{{"first", "old"}, {"second", "new"}} {
		s.PublishWithPinning(Manual(Graph("Note", PageSaying(step.text))))
		s.Apply(Instance("Note", step.instance))
		s.Exits(0, "reconcile", "--once", "--force", "$NS-note")
	}
	return s
}
