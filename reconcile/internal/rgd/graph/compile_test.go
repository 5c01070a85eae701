package graph

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"pgregory.net/rapid"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// show writes a problem as path@offset: message | hint, without the leading spec.
func show(p Problem) string {
	return fmt.Sprintf("%s@%d: %s | %s", p.Path[min(1, len(p.Path)):], p.Offset, p.Message, p.Hint)
}

type problemCase struct {
	schema    string
	resources []string
	// want matches the only problem; ... stands for any text.
	want string
}

func of(resources ...string) []string { return resources }

func checkProblems(t *testing.T, warning bool, cases []problemCase) {
	t.Helper()
	for _, tc := range cases {
		g, problems := Compile(definition(t, tc.schema, tc.resources...), builtinKinds)
		want := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(tc.want), `\.\.\.`, ".*"))
		if len(problems) != 1 || !want.MatchString(show(problems[0])) || problems[0].Warning != warning || (g != nil) != warning {
			t.Errorf("want only %s, got:\n%s", tc.want, strings.Join(mapped(problems, show), "\n"))
		}
	}
}

const eachOfList = "forEach: [{x: '${schema.spec.list}'}]"

func TestMistakesInTheSchema(t *testing.T) {
	checkProblems(t, false, []problemCase{
		{"kind: app", nil, "schema.kind@0: ...capital letter"},
		{"kind: null", nil, "schema@-1: the schema has no kind"},
		{"kind: Dns", nil, "schema.kind@0: the API server would refuse"},
		{"apiVersion: example.com/v1", nil, "schema.apiVersion@0: ...bare version"},
		{"group: nodot", nil, "schema.group@0: the API server would refuse"},
		{"scope: cluster", nil, `did you mean "Cluster"?`},
		{"staus: {}", nil, `schema.staus@-1: unknown field ...did you mean "status"?`},
		{"spec: [a]", of(configMap("a", "${schema.spec.text}", "includeWhen: ['${schema.spec.flag}']")), "schema.spec@0: ...got array, want object"},
		{"spec: {flag: bool}", of(configMap("a", "${schema.spec.flag}", "includeWhen: ['${schema.spec.flag}']")), "schema.spec.flag@0: unknown type"},
		{"spec: {list: '[]str'}", of(resource("ConfigMap", "a", "metadata: {name: '${x}'}", eachOfList)), "schema.spec.list@2: unknown type"},
		{"spec: {a: {b: integer | default=1 minimum=2}}", nil, "schema.spec.a.b@0: the API server would refuse"},
		{"additionalPrinterColumns: [{name: A, type: text, jsonPath: .a}]", nil, "schema.additionalPrinterColumns[0].type@0: the API server"},
		{"status: {a: fixed}", nil, "schema.status.a@0: ...not a constant"},
		{"status: {a: ['${1}']}", nil, "schema.status.a[0]@0: ...not a constant"},
		{"status: {a: '${schema.status.a}'}", nil, `schema has no field "status"`},
		{"status: {a: '${schema.spec.flag ? 1 : omit()}'}", nil, "@25: omit() cannot be used in status"},
		{`status: {a: '${runtime.condition(schema, "Ready").status}'}`, nil, "only be used in status.conditions"},
		{`status: {conditions: ['${runtime.condition(schema, "Up")}']}`, nil, "none of the built-in conditions"},
		{"status: {conditions: '${schema.spec.list}'}", nil, "status.conditions must be a list"},
		{"status: {conditions: ['${schema.spec.text}']}", nil, "needs a condition"},
		{`status: {conditions: [&c '${runtime.newCondition({type: "A", status: "True"})}', *c]}`, nil, "conditions[1]@2: there is already"},
		{"scope: Cluster, status: {a: '${schema.metadata.namespace}'}", nil, `no field "namespace"`},
	})
}

func TestMistakesInResources(t *testing.T) {
	checkProblems(t, false, []problemCase{
		{"", of(configMap("my-map", "", "")), "resources[0].id@0: ...lowerCamelCase"},
		{"", of(configMap("item", "", ""), configMap("b", "${item.data.k}", "")), "reserved"},
		{"", of(configMap("a", "", ""), pod("a")), "resources[1].id@0: ...already that of resources[0]"},
		{"", of("{id: a, template: null}"), "resources[0]@-1: ...needs a template or an externalRef"},
		{"", of("{id: a, templte: {}}"), `resources[0].templte@-1: unknown field templte | did you mean "template"?`},
		{"", of(configMap("a", "", "externalRef: {}")), "both a template and an externalRef"},
		{"", of(configMap("a", "", "includeWhen: '${true}'")), "includeWhen: got string, want array"},
		{"", of(configMap("a", "", "includeWhen: [true]")), "includeWhen[0]: got boolean, want string"},
		{"", of(configMap("a", "", "includeWhen: ['true']")), "must be one ${...} expression"},
		{"", of(configMap("a", "", `includeWhen: ["${true}\n"]`)), "must be one ${...} expression...white space"},
		{"", of(configMap("a", "", "includeWhen: ['${dyn(true)}']")), "needs a bool, but dyn(true) is dyn"},
		{"", of(configMap("a", "", "readyWhen: ['${schema.spec.flag}']")), "readyWhen[0]@2: readyWhen can only look at a, not at schema"},
		{"", of(configMap("a", "", "readyWhen: ['${has(each.data)}']")), "each exists only"},
		{"", of(resource("'${schema.spec.text}'", "a", "", "")), "kind must be a literal"},
		{"", of(resource("ConfigMap", "a", "metadata: '${schema.metadata}'", "")), "metadata must be written as a mapping"},
		{"", of(resource("ConfigMap", "a", "dat: {}", "")), `template.dat@-1: unknown field dat | did you mean "data"?`},
		{"", of(resource("ConfigMap", "a", "data: {k: 1}", "")), "data.k: got integer, want string | put it in quotes"},
		{"", of(resource("ConfigMap", "a", "immutable: ' ${schema.spec.text}'", "")), "immutable: got string, want boolean"},
		{"", of(configMap("a", "${schema.spec.number}", "")), "data.k@2: ...got int, want string | convert it: ${string(schema.spec.number)}"},
		{"", of(resource("ConfigMap", "a", "metadata: {name: a, labels: {kro.run/x: b}}", "")), "reserved"},
		{"", of(resource("ConfigMap", "a", "metadata: {name: '${omit()}'}", "")), "omit() cannot be used in metadata.name"},
		{"", of(resource("Namespace", "a", "metadata: {name: a, namespace: b}", "")), "Namespace is cluster-scoped"},
		{"scope: Cluster", of(configMap("a", "", "")), "ConfigMap needs a metadata.namespace"},
		{"", of(`{id: a, template: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, spec: {group: "${schema.spec.text}"}}}`), "only in its metadata"},
		{"", of(configMap("a", "x${a.data.k}", "")), "data.k@3: dependency cycle: a -> a"},
		{"", of(configMap("z", "${a.data.k}", ""), configMap("a", "${b.data.k}", ""), configMap("b", "${c.data.k}", ""), configMap("c", "${a.data.k}", "")), "resources[1]...dependency cycle: a -> b -> c -> a"},
		{"", of(configMap("a", "${x}", eachOfList)), "the iterator x must occur in metadata.name"},
		{"", of(resource("ConfigMap", "a", "metadata: {name: '${x}'}", "forEach: [{x: '${schema.spec.text}'}]")), "forEach needs a list"},
		{"", of(resource("ConfigMap", "a", "metadata: {name: '${x}'}", "forEach: {x: '${schema.spec.list}'}")), "forEach: got object, want array"},
		{"", of(resource("ConfigMap", "a", "metadata: {name: '${x}${z}'}", "forEach: [{x: '${schema.spec.list}'}, {z: '${[x]}'}]")), "only be used in the template"},
		{"", of(resource("ConfigMap", "a", "metadata: {name: '${x}'}", eachOfList+", readyWhen: ['${size(a) > 0}']")), "can only look at each, not at a"},
		{"", of(external("ConfigMap", "a", "name: a, selector: {}", "")), "both a name and a selector"},
		{"", of(external("ConfigMap", "a", "namespace: a", "")), "needs a metadata.name or a metadata.selector"},
		{"", of(external("ConfigMap", "a", "selector: {matchLabels: all}", "")), "got string, want object"},
		{"", of(external("ConfigMap", "a", "name: '${schema.spec.number}'", "")), "got int, want string"},
	})
}

func TestWarnings(t *testing.T) {
	collection := func(kind, id string) string {
		return resource(kind, id, "metadata: {name: '${x}'}", eachOfList+", readyWhen: ['${has(each.metadata.uid)}']")
	}
	checkProblems(t, true, []problemCase{
		{"shortNames: [ap]", nil, "kro 0.9.3 has no shortNames"},
		{"", of(configMap("a", "${omit()}", ""), configMap("b", "${omit()}", "")), "CELOmitFunction"},
		{"", of(resource("Airship", "a", "any: 1", "readyWhen: ['${a.status.up}']")), "template.kind@0: no schema for v1 Airship"},
		{"", of(resource("Airship", "a", "", ""), resource("ConfigMap", "b", "metadata: {name: '${x}'}", "forEach: [{x: '${a.status.list}'}]")), "no schema for"},
		{"", of(collection("ConfigMap", "a"), collection("Secret", "b")), "one type for each"},
		{"", of(external("ConfigMap", "a", "selector: {}", "readyWhen: ['${size(a) > 0}']")), "never becomes ready"},
		{"", of(resource("ConfigMap", "a", "metadata: {name: a, annotations: {kro.run/x: b}}", "")), "kro 0.9.4 or later refuses the reserved key kro.run/x"},
	})
}

func TestEveryIndependentMistakeIsReportedInOrder(t *testing.T) {
	_, problems := Compile(definition(t, "spec: {text: strng}, status: {a: '${webb.data}'}",
		configMap("web", "${HOME} ${schema.spec.text} ${schema.spec.txt}", "readywhen: []"),
		configMap("db", "${web.data.k + 1}", "")), builtinKinds)
	checkEqual(t, mapped(problems, func(p Problem) string { return fmt.Sprint(p.Node, " ", p.Path[len(p.Path)-1].Key, " ", p.Offset) }),
		[]string{"schema text 0", "schema a 2", "web readywhen -1", "web k 2", "web k 42", "db k 13"})
}

func TestDocumentsAsTheyAreStored(t *testing.T) {
	g, problems := Compile(parse(t, `
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: a.b, namespace: x, uid: "1", managedFields: [{manager: kro}]}
spec:
  schema: {apiVersion: v1, kind: Index, types: null, status: null, spec: null}
  resources:
  - {id: a, template: null, forEach: null, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: a, selector: null}}}
status: {state: Active}`), builtinKinds)
	if g == nil || problems != nil {
		t.Fatal(problems)
	}
	checkEqual(t, g.header, Header{Name: "a.b", GVK: schema.GroupVersionKind{Group: "kro.run", Version: "v1", Kind: "Index"},
		Plural: "indices", Namespaced: true, Uses: []schema.GroupVersionKind{{Version: "v1", Kind: "Secret"}}, RefersTo: []schema.GroupKind{{Kind: "Secret"}}})
}

func TestNoSchema(t *testing.T) {
	for _, text := range []string{"{}", "{spec: {resources: []}}"} {
		if _, problems := Compile(parse(t, text), Options{}); len(problems) != 1 || !strings.Contains(problems[0].Message, "no schema") {
			t.Errorf("%s: got %+v", text, problems)
		}
	}
}

func TestOrder(t *testing.T) {
	g := mustCompile(t, "", configMap("a", "${d.data.k}", ""), configMap("b", "", ""), configMap("c", "", "includeWhen: ['${has(b.data)}']"),
		configMap("d", "", ""), configMap("e", "${[1].map(a, 'x')[0]}", ""))
	checkEqual(t, mapped(g.Nodes(), func(n *Node) string {
		return fmt.Sprint(n.ID, n.DependsOn, n.Level, n.ApplyOrder(newer), n.ApplyOrder(dialect.All[1]))
	}),
		[]string{"b[] 0 1 1", "c[b] 1 2 2", "d[] 0 1 1", "a[d] 1 2 2", "e[] 0 1 2"})
}

// For any value at any path in a definition, Compile returns, and a graph that compiles can be walked.
func TestAnyDocumentIsHandled(t *testing.T) {
	valid := definition(t, `status: {a: ['${a.data.k}'], conditions: ['${runtime.condition(a, "Up")}']}, shortNames: [ap], metadata: {labels: {a: b}},
		additionalPrinterColumns: [{name: A, type: string, jsonPath: .a}]`,
		configMap("a", "${schema.spec.text}", "includeWhen: ['${true}'], readyWhen: ['${true}']"),
		resource("Secret", "b", "metadata: {name: '${x}', labels: {a: b}}, stringData: {k: '${a.data.k}'}", eachOfList),
		external("ConfigMap", "c", "selector: {matchExpressions: [{key: a, operator: In, values: ['${a.data.k}']}]}", ""))
	var paths []field.Path
	field.Leaves(valid, func(p field.Path, _ any) {
		for i := range p {
			paths = append(paths, p[:i+1])
		}
	})
	junk := []any{nil, "", "a", "schema", "${", "${}", "${a}", "${dyn(1)}", "${omit()}", "${dyn(null)}", int64(1), 0.5, true,
		[]any{}, []any{nil}, Object{}, Object{"a": nil}, Object{"schema": "${[1]}"}}
	subject, options := instance(t, "text: t, list: [p]"), echo(t, "")
	rapid.Check(t, func(rt *rapid.T) {
		rgd := valid
		for range rapid.IntRange(1, 3).Draw(rt, "edits") {
			rgd = rapid.SampledFrom(paths).Draw(rt, "path").With(rgd, rapid.SampledFrom(junk).Draw(rt, "value"))
		}
		g, problems := Compile(rgd, builtinKinds)
		if (g == nil) != slices.ContainsFunc(problems, func(p Problem) bool { return !p.Warning }) {
			rt.Fatalf("graph %v with the problems %+v", g, problems)
		}
		if g != nil {
			g.Walk(t.Context(), subject, options).Status(nil)
		}
	})
}

func TestPreservedFieldsCheckExpressionsOnly(t *testing.T) {
	var widget spec.Schema
	if err := yaml.Unmarshal([]byte(`{type: object, x-kubernetes-preserve-unknown-fields: true, properties: {
		count: {type: integer}, free: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`), &widget); err != nil {
		t.Fatal(err)
	}
	options := Options{Kinds: func(gvk schema.GroupVersionKind) *kinds.Kind { return &kinds.Kind{GVK: gvk, Schema: &widget} }}
	for body, valid := range map[string]bool{"count: text, stray: 1": true, "free: [1]": true, "free: 'a${schema.spec.text}'": true, "count: '${schema.spec.text}'": false} {
		if g, problems := Compile(definition(t, "", resource("Widget", "w", body, "")), options); (g != nil) != valid {
			t.Errorf("%s: got %+v", body, problems)
		}
	}
}

func TestReadsOwnMetadata(t *testing.T) {
	for value, want := range map[string]bool{
		"schema.metadata.labels": false,
		"${schema.spec.text}":    false,
		"${schema.metadata.name}.${schema.metadata.namespace}.${schema.?metadata.?uid.orValue('')}": false,
		"${string(schema.metadata.generation)} ${string(schema.metadata.creationTimestamp)}":        false,
		"${other.metadata.resourceVersion}":                                                         false,
		"${schema.metadata.resourceVersion}":                                                        true,
		"${schema.metadata.labels['a']}":                                                            true,
		"${schema . metadata . finalizers[0]}":                                                      true,
		"${has(schema.metadata.annotations) ? 'y' : 'n'}":                                           true,
		"${dyn(schema.metadata)[schema.spec.text]}":                                                 true,
		"${[schema].map(s, s.metadata.resourceVersion)[0]}":                                         true,
	} {
		if got := mustCompile(t, "", configMap("other", "", ""), configMap("a", value, "")).ReadsOwnMetadata(); got != want {
			t.Errorf("%s: got %t", value, got)
		}
	}
	const labelled = "'${has(schema.metadata.labels)}'"
	condition := func(message string) string {
		return `status: {conditions: ["${runtime.newCondition({type: 'A', status: runtime.condition(schema, 'Ready').status, reason: '', message: ` + message + `})}"]}`
	}
	for _, c := range []struct {
		schemaFields, extra string
		want                bool
	}{
		{"", "includeWhen: [" + labelled + "]", true},
		{"", "forEach: [{i: '${schema.metadata.finalizers}'}]", true},
		{condition("''"), "", false},
		{condition("schema.metadata.resourceVersion"), "", true},
		{condition("dyn(schema).metadata.resourceVersion"), "", true},
	} {
		node := configMap("a", "", c.extra)
		if strings.HasPrefix(c.extra, "forEach") {
			node = resource("ConfigMap", "a", "metadata: {name: '${i}'}", c.extra)
		}
		if got := mustCompile(t, c.schemaFields, node).ReadsOwnMetadata(); got != c.want {
			t.Errorf("%s%s: got %t", c.schemaFields, c.extra, got)
		}
	}
}
