package harness

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// definition is the fixture graph. Each field and node starts a line, and comes
// with its indentation.
func definition(name, kind, fields string, nodes ...string) string {
	return fmt.Sprintf(`---
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: %s}
spec:
  schema:
    apiVersion: v1alpha1
    group: $NS.example.com
    kind: %s
    spec:%s
  resources:%s
`, name, kind, fields, strings.Join(nodes, ""))
}

// Graph returns the fixture graph at its barest: the RGD $NS-<kind>, with the
// field text and just the given nodes.
func Graph(kind string, nodes ...string) string {
	return definition("$NS-"+strings.ToLower(kind), kind, `
      text: string`, nodes...)
}

// KitGraph returns the fixture graph in full: the RGD $NS, for Kits. Before the
// given nodes it has the ConfigMap <instance>-base and, depending on that, a
// collection of ConfigMaps and an optional Secret.
func KitGraph(nodes ...string) string {
	return definition("$NS", "Kit", `
      text: string | default="hello"
      parts: "[]string | default=[]"
      vault: boolean | default=false
      size: integer | default=2`, append([]string{textNode("base", "${schema.spec.text}"), kitDependents}, nodes...)...)
}

// Instance returns an instance for [Graph], with its own name as text.
func Instance(kind, name string) string {
	return fmt.Sprintf("---\napiVersion: $NS.example.com/v1alpha1\nkind: %s\nmetadata: {name: %[2]s}\nspec: {text: %[2]s}\n", kind, name)
}

// Node makes a node of a YAML flow mapping.
func Node(mapping string) string { return "\n    - " + mapping }

// ChildNode declares the object <instance>-<id>.
func ChildNode(id, apiVersion, kind, content string) string {
	return Node(fmt.Sprintf(`{id: %s, template: {apiVersion: %s, kind: %s, metadata: {name: "${schema.metadata.name}-%[1]s"}, %[4]s}}`,
		id, apiVersion, kind, content))
}

// PageSaying declares the ConfigMap <instance>-page.
func PageSaying(text string) string { return textNode("page", text) }

func textNode(id, text string) string {
	return ChildNode(id, "v1", "ConfigMap", fmt.Sprintf("data: {text: %q}", text))
}

// CustomNode declares an object of a kind from [CustomKind].
func CustomNode(kind string) string {
	return ChildNode(strings.ToLower(kind), "$NS.example.com/v1alpha1", kind, `spec: {text: "${schema.spec.text}"}`)
}

var (
	// Page is a page with the instance's text.
	Page = PageSaying("${schema.spec.text}")
	// Vault is the Secret <instance>-vault.
	Vault = ChildNode("vault", "v1", "Secret", `stringData: {key: fixed}`)
	// Source reads the Widget that has the instance's name.
	Source = Node(`{id: source, externalRef: {apiVersion: $NS.example.com/v1alpha1, kind: Widget, metadata: {name: "${schema.metadata.name}"}}}`)
)

const kitDependents = `
    - id: parts
      forEach:
        - part: ${schema.spec.parts}
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${schema.metadata.name}-${part}
        data:
          text: ${base.data.text}
    - id: vault
      includeWhen:
        - ${schema.spec.vault}
      template:
        apiVersion: v1
        kind: Secret
        metadata:
          name: ${schema.metadata.name}-vault
        stringData:
          owner: of ${base.metadata.name}`

// Nodes that read those of [KitGraph], or its fields. KitWebGate follows KitWeb.
const (
	KitAccount = `
    - id: account
      template:
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: ${base.metadata.name}
`
	KitWeb = `
    - id: web
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${schema.metadata.name}
        spec:
          replicas: ${schema.spec.size}
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers:
                - name: web
                  image: web:1
                  env: [{name: MODE, value: plain}]
                  resources: {requests: {cpu: 1000m}}
`
	KitWebGate = `      readyWhen:
        - ${web.?status.replicas.orValue(0) == web.spec.replicas}
`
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

// NoteGraph makes a ConfigMap for each Note, with the same name and text.
var NoteGraph = Graph("Note",
	Node(`{id: page, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}"}, data: {text: "${schema.spec.text}"}}}`))

// NoteInstance is the Note named first.
const NoteInstance = `
apiVersion: $NS.example.com/v1alpha1
kind: Note
metadata:
  name: first
spec:
  text: hello
`

//go:embed testdata
var testdata embed.FS

// Fixture returns a file from this package's testdata.
func Fixture(t testing.TB, name string) string {
	t.Helper()
	text, err := testdata.ReadFile("testdata/" + name)
	Check(t, err)
	return string(text)
}

// Documented returns the first YAML block under a heading of a page in docs.
func Documented(t testing.TB, page, heading string) string {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	text, err := os.ReadFile(filepath.Join(filepath.Dir(source), "../../../docs", page))
	Check(t, err)
	block := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```yaml\n(.*?)```").FindSubmatch(text)
	if block == nil {
		t.Fatalf("%s has no YAML under %q", page, heading)
	}
	return strings.ReplaceAll(string(block[1]), "example.com", "$NS.example.com")
}
