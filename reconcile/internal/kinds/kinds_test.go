package kinds

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/field"
)

func builtin(t testing.TB, apiVersion, kind string) *Kind {
	t.Helper()
	k, ok := Builtin(schema.FromAPIVersionAndKind(apiVersion, kind))
	if !ok {
		t.Fatalf("%s %s is not built in", apiVersion, kind)
	}
	return k
}

func TestEveryBuiltinHasMetadata(t *testing.T) {
	for gvk := range generatedResources() {
		k := builtin(t, gvk.GroupVersion().String(), gvk.Kind)
		if !reflect.DeepEqual(k.Schema.Properties["metadata"], *ObjectMeta()) {
			t.Errorf("%s lacks the usual metadata", gvk)
		}
		if isSecret := gvk.Kind == "Secret"; isSecret != slices.ContainsFunc(k.Sensitive, field.Keys("stringData").Overlaps) {
			t.Errorf("%s: Sensitive = %v", gvk, k.Sensitive)
		}
	}
	for _, kind := range []string{"PodList", "Status", "Widget"} {
		if _, ok := Builtin(schema.GroupVersionKind{Version: "v1", Kind: kind}); ok {
			t.Errorf("%s is built in", kind)
		}
	}
}

func TestCanonical(t *testing.T) {
	amount := builtin(t, "v1", "ResourceQuota").Shape().Fields["spec"].Fields["hard"].Elem
	moment := objectMetaShape().Fields["creationTimestamp"].Shape
	for _, c := range []struct {
		shape       *Shape
		given, want any
	}{
		{amount, 0.5, "500m"},
		{amount, int64(1000), "1k"},
		{amount, "1024Mi", "1Gi"},
		{amount, "0.0001", "1m"},
		{amount, "plenty", "plenty"},
		{amount, "1e-999999999", "1e-999999999"},
		{moment, "2026-01-01T12:00:00+02:00", "2026-01-01T10:00:00Z"},
		{objectMetaShape().Fields["name"].Shape, "0.5", "0.5"},
	} {
		if got := c.shape.Canonical(c.given); got != c.want {
			t.Errorf("Canonical(%v) = %v, want %v", c.given, got, c.want)
		}
	}
}

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v0, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          metadata: {type: object}
          port: {x-kubernetes-int-or-string: true}
          selector: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
          inner: {type: object, x-kubernetes-embedded-resource: true, properties: {at: {type: string, format: date-time}}}
          routes:
            type: array
            x-kubernetes-list-type: map
            x-kubernetes-list-map-keys: [path, method]
            items: {type: object, required: [path], properties: {path: {type: string}, method: {type: string, default: GET}}}
`

func widgetDefinition(t *testing.T) *apiextensionsv1.CustomResourceDefinition {
	var crd apiextensionsv1.CustomResourceDefinition
	must(t, yaml.UnmarshalStrict([]byte(widgetCRD), &crd))
	return &crd
}

func TestFromCRD(t *testing.T) {
	for _, version := range []string{"v0", "v2"} {
		if _, ok := FromCRD(widgetDefinition(t), version); ok {
			t.Errorf("%s is served", version)
		}
	}
	k, _ := FromCRD(widgetDefinition(t), "v1")
	if k.Resource().String() != "example.com/v1, Resource=widgets" || k.Namespaced || !k.HasStatus || k.Builtin {
		t.Errorf("got %+v", k)
	}
	fields := k.Shape().Fields
	if routes := fields["routes"]; !slices.Equal(routes.Keys, []string{"method", "path"}) || routes.Elem.Fields["method"].Default != "GET" {
		t.Errorf("routes = %+v", routes.Shape)
	}
	if !fields["selector"].Atomic || !fields["inner"].Fields["metadata"].Typed {
		t.Errorf("selector = %+v, inner = %+v", fields["selector"].Shape, fields["inner"].Shape)
	}
}

func TestSchemaFromBadOpenAPI(t *testing.T) {
	const header = `"x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "A"}]`
	for document, want := range map[string]string{
		`<html>`: "reading the OpenAPI document",
		`{}`:     "has no kind A",
		`{"components": {"schemas": {"a": {` + header + `, "properties": {"b": {"$ref": "#/components/schemas/b"}}}}}}`: "cannot resolve",
	} {
		if _, err := SchemaFromOpenAPI([]byte(document), schema.GroupVersionKind{Version: "v1", Kind: "A"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", document, err, want)
		}
	}
}

// summary is what matters of one schema, without those below it, to typing and merging.
func summary(s *spec.Schema) string {
	shape := schemaShape(s)
	var alternatives []string
	for _, alternative := range s.OneOf {
		alternatives = append(alternatives, alternative.Type...)
	}
	return fmt.Sprintf("type %v format %q oneOf %v atomic %t keys %v", s.Type, s.Format, alternatives, shape.Atomic, shape.Keys)
}

func BenchmarkBuiltin(b *testing.B) {
	gvk := builtin(b, "apps/v1", "Deployment").GVK
	for b.Loop() {
		newBuiltin(gvk, served{})
	}
}
