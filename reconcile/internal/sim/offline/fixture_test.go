package offline

import (
	"errors"
	"io"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func options(t testing.TB, documents ...string) (opts api.Options) {
	t.Helper()
	text := strings.Join(documents, "\n---\n")
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var next unstructured.Unstructured
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return opts
		} else if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		opts.Documents = append(opts.Documents, api.Document{Object: &next})
	}
}

// graphOf and instanceOf take the insides of flow mappings.
func graphOf(kind, spec string, resources ...string) string {
	return "{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: " + strings.ToLower(kind) + "}, spec: {schema: {apiVersion: v1, kind: " + kind +
		", spec: {" + spec + "}}, resources: [" + strings.Join(resources, ", ") + "]}}"
}

func instanceOf(kind, name, spec string) string {
	return "{apiVersion: kro.run/v1, kind: " + kind + ", metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

// node is named after its id.
func node(id, apiVersion, kind, body string) string {
	return "{id: " + id + ", template: {apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: " + id + "}, " + body + "}}"
}

func pod(container string) string {
	return node("pod", "v1", "Pod", "spec: {containers: [{name: a, image: a, "+container+"}]}")
}

const widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Namespaced,
	names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {
		type: object, required: [size], x-kubernetes-validations: [{rule: "!has(self.spare) || self.spare < self.size", message: spare must be below size}],
		properties: {size: {type: integer}, spare: {type: integer}, shape: {type: string, enum: [round, flat]}, ratio: {type: number},
			since: {type: string, format: date-time}, every: {type: string, format: duration}}}}}}}]}}`

func widget(spec string) string {
	return node("widget", "example.com/v1", "Widget", "spec: {"+spec+"}")
}
