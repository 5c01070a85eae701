package crd

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/simpleschema"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mapping(t testing.TB, document string) (result map[string]any) {
	t.Helper()
	must(t, utilyaml.Unmarshal([]byte(document), &result))
	return result
}

// thing returns the Spec of a kind whose fields are given as SimpleSchema.
func thing(t testing.TB, fields string) Spec {
	t.Helper()
	converted := simpleschema.Convert(mapping(t, fields), mapping(t, `Route: {path: string | required=true, to: string | default=home}`))
	spec := converted.Schema
	if converted.Problems != nil {
		t.Fatalf("%s: %+v", fields, converted.Problems)
	}
	return Spec{Group: "example.com", Version: "v1", Kind: "Thing", Namespaced: true, Spec: spec}
}

func TestPlural(t *testing.T) {
	for kind, want := range map[string]string{"Index": "indices", "MyChild": "mychildren", "Redis": "redis", "Policy": "policies"} {
		if got := Plural(kind); got != want {
			t.Errorf("Plural(%s) = %s, want %s", kind, got, want)
		}
	}
}

func TestBuild(t *testing.T) {
	data, err := json.Marshal(Build(Spec{
		Group: "example.com", Version: "v2", Kind: "Person", ShortNames: []string{"who"}, Labels: map[string]string{"team": "a"},
		Columns: []column{{Name: "URL", Type: "string", JSONPath: ".status.url"}},
		Status:  &props{Properties: map[string]props{"url": {Type: "string"}}},
	}))
	must(t, err)
	want := mapping(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: people.example.com, labels: {team: a}}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Person, listKind: PersonList, plural: people, singular: person, shortNames: [who]}
  versions:
  - name: v2
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns: [{name: URL, type: string, jsonPath: .status.url}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion: &text {type: string}
          kind: *text
          metadata: {type: object}
          spec: {type: object}
          status:
            type: object
            properties:
              url: *text
              state: *text
              conditions:
                type: array
                items:
                  type: object
                  properties: {type: *text, status: *text, reason: *text, message: *text, lastTransitionTime: *text, observedGeneration: {type: integer}}
`)
	if diff := cmp.Diff(want, field.Keys("status").Without(mapping(t, string(data)))); diff != "" {
		t.Error(diff)
	}
}

func describeDifferences(differences []Difference) string {
	var lines []string
	for _, d := range differences {
		how := map[[2]bool]string{{true, true}: "breaking", {false, true}: "compatible", {false, false}: "unnoticed"}
		lines = append(lines, fmt.Sprintf("%s: %s (%s)", d.Path, d.Message, how[[2]bool{d.Breaking, d.Noticed}]))
	}
	return strings.Join(lines, "; ")
}

func TestCompareSchemas(t *testing.T) {
	const required = `z: string | required=true, ` // keeps spec itself from gaining a default
	for _, c := range [][3]string{
		{`a: string`, ``, `spec.a: property removed (breaking)`},
		{``, `a.b: string`, `spec["a.b"]: property added (compatible)`},
		{``, `a: string | required=true`, `spec.a: required property added without a default (breaking)`},
		{``, `a: string | required=true default=x`, `spec.a: property added (compatible)`},
		{`a: string`, `a: integer`, `spec.a: type changed (breaking)`},
		{`a: '[]string'`, `a: '[]integer'`, `spec.a[*]: type changed (breaking)`},
		{`a: 'map[string]string'`, `a: 'map[string]integer'`, `spec.a[*]: type changed (unnoticed)`},
		{`a: string`, `a: string | required=true`, `spec.a: property made required (breaking)`},
		{`a: string | required=true`, `a: string`, `spec.a: property made optional (compatible)`},
		{`a: string | required=true default=x`, `a: string | required=true`, `spec.a: default removed from a required property (breaking)`},
		{`a: string | default=x`, `a: string | default=`, `spec.a: default changed (compatible)`},
		{`a: float | default=2`, `a: float | default=2.0`, ``},
		{`a: string`, `a: string | enum=x`, `spec.a: enum added (unnoticed)`},
		{`a: string | enum=x`, `a: string | enum=z`, `spec.a: enum value removed (breaking)`},
		{`a: 'string | enum=x'`, `a: 'string | enum=x,z'`, `spec.a: enum value added (compatible)`},
		{`a: string`, `a: string | pattern=x`, `spec.a: pattern added (breaking)`},
		{`a: string | pattern=x`, `a: string`, `spec.a: pattern removed (compatible)`},
		{`a: integer`, `a: integer | minimum=0`, `spec.a: minimum added (breaking)`},
		{`a: integer | minimum=1 maximum=5`, `a: integer | minimum=0 maximum=4`, `spec.a: maximum changed (breaking); spec.a: minimum changed (compatible)`},
		{`a: string | minLength=1 maxLength=5`, `a: string | minLength=2`, `spec.a: maxLength removed (compatible); spec.a: minLength changed (breaking)`},
		{`a: '[]string | minItems=2'`, `a: '[]string | minItems=1 maxItems=3'`, `spec.a: maxItems added (breaking); spec.a: minItems changed (compatible)`},
		{`a: string`, `a: string | description=x immutable=true`, `spec.a: description added (compatible); spec.a: validation rules added (unnoticed)`},
	} {
		live, desired := Build(thing(t, "{"+required+c[0]+"}")), Build(thing(t, "{"+required+c[1]+"}"))
		if got := describeDifferences(Compare(live, desired, dialect.Default)); got != c[2] {
			t.Errorf("%s to %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestCompareOutsideTheSchema(t *testing.T) {
	s := thing(t, `{a: string | required=true, b: string | required=true}`)
	s.Labels = map[string]string{"only-live": "x", "team": "a"}
	live := Build(s)
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(live)
	slices.Reverse(live.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Required)

	s.Labels, s.Columns = map[string]string{"team": "b"}, defaultColumns()[:1]
	got := Compare(live, Build(s), dialect.Default)
	if want := `additionalPrinterColumns: printer columns changed (unnoticed); metadata.labels.team: label changed (unnoticed)`; describeDifferences(got) != want {
		t.Fatalf("got %s", describeDifferences(got))
	}
	if got[1].Live != "a" || got[1].Desired != "b" {
		t.Errorf("got %+v", got[1])
	}
}

func BenchmarkCheck(b *testing.B) {
	crd := Build(thing(b, instanceFields))
	for b.Loop() {
		Check(crd)
	}
}

func TestAFirstEnumBreaksInTheNewerVersion(t *testing.T) {
	live, desired := Build(thing(t, `{a: string}`)), Build(thing(t, `{a: string | enum=x}`))
	if got := describeDifferences(Compare(live, desired, dialect.All[2])); got != "spec.a: enum added (breaking)" {
		t.Errorf("got %s", got)
	}
}

func TestCompareNameRules(t *testing.T) {
	build := func(markers string) *definition {
		s := thing(t, `{}`)
		if markers != "" {
			s.Name, _ = simpleschema.ConvertName(markers)
		}
		return Build(s)
	}
	for _, c := range [][3]string{
		{`maxLength=9`, `maxLength=9`, ``},
		{``, `maxLength=9`, `metadata.name: maxLength added (breaking)`},
		{`maxLength=9`, `maxLength=8`, `metadata.name: maxLength changed (breaking)`},
		{`maxLength=9`, `maxLength=10`, `metadata.name: maxLength changed (compatible)`},
		{`maxLength=9`, ``, `metadata.name: maxLength removed (compatible)`},
		{``, `enum=a`, `metadata.name: enum added (breaking)`},
		{``, `validation="self != 'a'"`, `metadata.name: validation rules added (breaking)`},
		{`validation="self != 'a'"`, ``, `metadata.name: validation rules removed (compatible)`},
	} {
		if got := describeDifferences(Compare(build(c[0]), build(c[1]), dialect.All[2])); got != c[2] {
			t.Errorf("%s to %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestRequiredPropertiesComeInOrderAtAnyDepth(t *testing.T) {
	inner := props{Type: "object", Required: []string{"z", "y"}}
	built := Build(Spec{Kind: "Shop", Version: "v1", Spec: &props{Type: "object", Required: []string{"b", "a"}, Properties: map[string]props{"a": inner}}})
	_, root := storedVersion(InOrder(built))
	if got := slices.Concat(root.Properties["spec"].Required, root.Properties["spec"].Properties["a"].Required); !slices.Equal(got, []string{"a", "b", "y", "z"}) {
		t.Error(got)
	}
}
