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

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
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
	amount := builtin(t, "v1", "ResourceQuota").MergeSchema().Fields["spec"].Fields["hard"].Elem
	moment := objectMetaMergeSchema().Fields["creationTimestamp"].MergeSchema
	for _, c := range []struct {
		merge       *MergeSchema
		given, want any
	}{
		{amount, 0.5, "500m"},
		{amount, int64(1000), "1k"},
		{amount, "1024Mi", "1Gi"},
		{amount, "0.0001", "1m"},
		{amount, "plenty", "plenty"},
		{amount, "1e-999999999", "1e-999999999"},
		{moment, "2026-01-01T12:00:00+02:00", "2026-01-01T10:00:00Z"},
		{objectMetaMergeSchema().Fields["name"].MergeSchema, "0.5", "0.5"},
	} {
		if got := c.merge.Canonical(c.given); got != c.want {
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
	fields := k.MergeSchema().Fields
	if routes := fields["routes"]; !slices.Equal(routes.Keys, []string{"method", "path"}) || routes.Elem.Fields["method"].Default != "GET" {
		t.Errorf("routes = %+v", routes.MergeSchema)
	}
	if !fields["selector"].Atomic || !fields["inner"].Fields["metadata"].Typed {
		t.Errorf("selector = %+v, inner = %+v", fields["selector"].MergeSchema, fields["inner"].MergeSchema)
	}
}

func TestWithSchema(t *testing.T) {
	widget, _ := FromCRD(widgetDefinition(t), "v1")
	deployment := builtin(t, "apps/v1", "Deployment")
	bare := &Kind{GVK: widget.GVK, Plural: widget.Plural}
	for name, c := range map[string]struct {
		kind      *Kind
		hasRoutes bool
	}{
		"from a CRD": {widget, true},
		"a literal":  {bare, false},
		"added":      {bare.WithSchema(widget.Schema), true},
		"removed":    {widget.WithSchema(nil), false},
		"replaced":   {widget.WithSchema(deployment.Schema), false},
	} {
		merge, copied := c.kind.MergeSchema(), *c.kind
		if _, hasRoutes := merge.Fields["routes"]; hasRoutes != c.hasRoutes || !merge.Fields["metadata"].Typed {
			t.Errorf("%s: got the fields %v", name, merge.Fields)
		}
		if copied.MergeSchema() != merge {
			t.Errorf("%s: a copy works the merge schema out again", name)
		}
	}
	if bare.Schema != nil || widget.Schema == nil {
		t.Error("the receiver changed")
	}
	if _, hasRoutes := (&Kind{Schema: widget.Schema}).MergeSchema().Fields["routes"]; !hasRoutes {
		t.Error("the schema of a literal is ignored")
	}
	if !deployment.WithSchema(deployment.Schema).MergeSchema().Typed {
		t.Error("a built-in kind lost its types")
	}
}

func TestEqual(t *testing.T) {
	widget, _ := FromCRD(widgetDefinition(t), "v1")
	again, _ := FromCRD(widgetDefinition(t), "v1")
	widget.MergeSchema() // only one of the two has worked it out
	if !widget.Equal(again) || !(*Kind)(nil).Equal(nil) || widget.Equal(nil) || (*Kind)(nil).Equal(widget) {
		t.Error("wrong about the same CRD, or about nil")
	}
	changes := map[string]func(*Kind){
		"GVK":             func(k *Kind) { k.GVK.Version = "v2" },
		"Plural":          func(k *Kind) { k.Plural = "gadgets" },
		"Namespaced":      func(k *Kind) { k.Namespaced = true },
		"Schema":          func(k *Kind) { *k = *k.WithSchema(ObjectMeta()) },
		"Builtin":         func(k *Kind) { k.Builtin = true },
		"HasStatus":       func(k *Kind) { k.HasStatus = false },
		"Unwatchable":     func(k *Kind) { k.Unwatchable = true },
		"HasGuessedTypes": func(k *Kind) { k.HasGuessedTypes = true },
		"MayBeAggregated": func(k *Kind) { k.MayBeAggregated = true },
		"Sensitive":       func(k *Kind) { k.Sensitive = []field.Path{field.Keys("spec")} },
	}
	for f := range reflect.TypeFor[Kind]().Fields() {
		if !f.IsExported() {
			continue
		}
		changed := *widget
		if change := changes[f.Name]; change != nil {
			change(&changed)
		}
		if widget.Equal(&changed) {
			t.Errorf("%s is not compared", f.Name)
		}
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
	merge := mergeSchemaOf(s)
	var alternatives []string
	for _, alternative := range s.OneOf {
		alternatives = append(alternatives, alternative.Type...)
	}
	return fmt.Sprintf("type %v format %q oneOf %v atomic %t keys %v", s.Type, s.Format, alternatives, merge.Atomic, merge.Keys)
}

func BenchmarkBuiltin(b *testing.B) {
	gvk := builtin(b, "apps/v1", "Deployment").GVK
	for b.Loop() {
		newBuiltin(gvk, served{})
	}
}
