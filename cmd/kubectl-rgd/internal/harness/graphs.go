package harness

import (
	"fmt"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// Graph returns the RGD $NS-<kind>, whose instances have the field text.
func Graph(kind string, nodes ...string) string {
	return fmt.Sprintf(`---
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: $NS-%s}
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: %s
    spec:
      text: string
  resources:
    - %s
`, strings.ToLower(kind), kind, strings.Join(nodes, "\n    - "))
}

// Instance returns an instance for [Graph], with its own name as text.
func Instance(kind, name string) string {
	return fmt.Sprintf("---\napiVersion: $NS.example.com/v1alpha1\nkind: %s\nmetadata: {name: %[2]s}\nspec: {text: %[2]s}\n", kind, name)
}

// ChildNode declares the object <instance>-<id>.
func ChildNode(id, apiVersion, kind, content string) string {
	return fmt.Sprintf(`{id: %s, template: {apiVersion: %s, kind: %s, metadata: {name: "${schema.metadata.name}-%[1]s"}, %[4]s}}`,
		id, apiVersion, kind, content)
}

// PageSaying declares the ConfigMap <instance>-page.
func PageSaying(text string) string {
	return ChildNode("page", "v1", "ConfigMap", fmt.Sprintf("data: {text: %q}", text))
}

// CustomNode declares an object of a kind from [CustomKind].
func CustomNode(kind string) string {
	return ChildNode(strings.ToLower(kind), "$NS.example.com/v1alpha1", kind, `spec: {text: "${schema.spec.text}"}`)
}

// Nodes for [Graph].
var (
	Page  = PageSaying("${schema.spec.text}")
	Vault = ChildNode("vault", "v1", "Secret", `stringData: {key: fixed}`)
)

// CustomKind returns a CRD whose spec has the string text, and any further ones.
func CustomKind(kind string, fields ...string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]ss}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[3]s: {type: string}}}}}
`, strings.ToLower(kind), kind, strings.Join(append(fields, "text"), ": {type: string}, "))
}

// CRDNamed names the CRD of a kind, as [Sandbox.Ref] reads it.
func CRDNamed(kind string) string {
	return "CustomResourceDefinition/" + strings.ToLower(kind) + "s.$NS.example.com"
}

// Repairs edits a page, and waits until the process has said so and put it right.
func (s *Sandbox) Repairs(p *Process, page string) {
	s.T.Helper()
	want := s.Field("ConfigMap/"+page, ".data.text")
	s.Patch("ConfigMap/"+page, `data: {text: scribble}`)
	p.AwaitEvent(reconcile.EventDrift, `"name":"`+page+`"`)
	p.AwaitEvent(reconcile.EventRepair, `"name":"`+page+`"`)
	s.WantField("ConfigMap/"+page, ".data.text", want)
}
