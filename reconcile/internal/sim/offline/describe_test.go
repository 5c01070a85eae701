package offline

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/object"
)

func described(t *testing.T, graph string) *api.InstanceAPI {
	t.Helper()
	result, err := Describe(t.Context(), options(t, graph))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestTheExampleValidates(t *testing.T) {
	graphs := []string{
		graphOf("App", ""),
		graphOf("App", "cpu: string | required=true", pod(`resources: {limits: {cpu: "${schema.spec.cpu}"}}`)),
		graphOf("App", "wanted: boolean", strings.Replace(pod(""), "id: pod,", `id: pod, includeWhen: ["${schema.spec.wanted}"],`, 1)),
		graphOf("App", "db: {size: integer | required=true minimum=5, tier: string | default=a}"),
		graphOf("App", "word: string, person: string", node("card", "v1", "ConfigMap", `data: {a: "${schema.spec.word}", b: "${schema.spec.person}"}`)),
		graphOf("App", "a: string, b: string, c: {d: string, e: integer}", node("first", "v1", "ConfigMap", `data: {a: "${schema.spec.a}"}`),
			node("second", "v1", "ConfigMap", `data: {k: "${first.data.a}${schema.spec.b}${schema.spec.c.d}${string(schema.spec.c.e)}"}`)),
	}
	for _, field := range []string{
		`string | enum="b,c"`, `string | minLength=12`, `string | maxLength=3`, `string | pattern="^[A-Z]{2}-\\d+(\\.x)?$"`, `string | pattern="^[a-f0-9]+$" minLength=32`,
		`string | pattern="^(dev|prod)-.*$" maxLength=5`, `string | validation="self.startsWith(\"team-\")"`, `string | validation="size(self) == 9"`,
		`string | validation="self.matches(\"^[0-9]{4}$\")"`, `string | immutable=true`,
		`integer | minimum=1024`, `integer | maximum=-3`, `integer | validation="self > 100"`, `integer | validation="self % 2 == 0"`, `float | minimum=0.1 maximum=0.9`,
		`boolean | validation="self"`, `[]string | minItems=3 uniqueItems=true`, `[]integer | maxItems=0`, `map[string]integer |`, `object |`,
	} {
		graphs = append(graphs, graphOf("App", "x: '"+field+" required=true'"))
	}
	for _, graph := range graphs {
		result, opts := described(t, graph), options(t, graph)
		opts.Documents = append(opts.Documents, api.Document{Object: object.Wrap(result.Example)})
		if found := Validate(t.Context(), opts).Diagnostics; len(found)+len(result.Faults) > 0 {
			t.Errorf("%s:\n%v has %v, %v", graph, result.Example, found, result.Faults)
		}
	}
	if result := described(t, graphOf("App", `x: 'integer | required=true validation="self != self"'`)); len(result.Faults) != 1 {
		t.Errorf("a rule that nothing meets: got the faults %q", result.Faults)
	}
}

func TestTheJSONSchemaAgreesWithTheCRD(t *testing.T) {
	graph := graphOf("App", `a: integer | required=true default=1 minimum=1, b: 'string | enum="x,y"', c: {d: string | required=true, e: integer | default=1},
		f: "[]string | uniqueItems=true", g: object, h: "map[string]integer"`)
	var plain spec.Schema
	if data, err := json.Marshal(described(t, graph).JSONSchema); err != nil || json.Unmarshal(data, &plain) != nil {
		t.Fatal("the schema cannot be read back")
	}
	const c = "c: {d: x}, "
	accepted := 0
	for _, fields := range []string{"", c, "c: {}", c + "a: 0", c + "b: z", c + "b: x", c + "f: [a, a]", c + "f: [a]", c + "g: {any: [1]}", c + "h: {k: v}", c + "h: {k: 1}", c + "z: 1", "c: {d: x, z: 1}",
		c + "a: null", c + "f: null", c + "h: {k: null}", c + "f: [null]", "c: {d: null}", "c: {d: x, e: null}"} {
		opts := options(t, graph, instanceOf("App", "one", fields))
		byCRD := len(Validate(t.Context(), opts).Diagnostics) == 0
		if err := validate.AgainstSchema(&plain, opts.Documents[1].Object.Object, strfmt.Default); (err == nil) != byCRD {
			t.Errorf("{%s}: the CRD accepts it: %t; the JSON Schema says %v", fields, byCRD, err)
		} else if byCRD {
			accepted++
		}
	}
	if enum := plain.Properties["spec"].Properties["b"].Enum; !slices.Contains(enum, nil) { // this validator overlooks a null in an enum
		t.Errorf("an optional enum does not take null: %v", enum)
	}
	if accepted < 5 {
		t.Errorf("only %d were accepted", accepted)
	}
}

func TestADescriptionHoldsNoSecret(t *testing.T) {
	graph := graphOf("App", `db: {password: string | default="hunter2" required=true}, pin: 'string | enum="hunter2,hunter3"'`,
		node("key", "v1", "Secret", `stringData: {a: "${schema.spec.db.password}", b: "${schema.spec.?pin.orValue('')}"}`))
	result := described(t, graph)
	if text, _ := json.Marshal(result); strings.Contains(string(text), "hunter") || result.Hidden != 2 || len(result.Faults) > 0 {
		t.Errorf("got %s", text)
	}
}
