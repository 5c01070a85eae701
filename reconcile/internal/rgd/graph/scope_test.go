package graph

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/expr"
)

func TestAScopeEvaluatesAndMasks(t *testing.T) {
	g := mustCompile(t, "",
		resource("Secret", "key", `stringData: {password: "${schema.spec.text}"}`, ""),
		resource("Pod", "web", `spec: {containers: [{name: web, env: [{name: MODE, value: plain}, {name: DSN, value: "${hash.sha256(schema.spec.text) == b'' ? 'a' : 'dsn-7'}"}]}]}`,
			`readyWhen: ['${web.status.phase == "Running"}']`),
		configMap("front", "${web.metadata.name}", ""),
		configMap("back", "${web.metadata.name}", ""),
		configMap("extra", "v", `includeWhen: ["${schema.spec.flag}"]`),
	)
	walk := func(showSecrets bool) *Scope {
		options := echo(t, "web: {phase: Pending, podIP: 10.0.0.1}")
		options.ShowSecrets = showSecrets
		return g.Walk(t.Context(), instance(t, "text: hunter22, other: open, number: 2, flag: false, list: [a, b]"), options).
			LiveScope(map[string][]Object{"front": {parse(t, "{metadata: {name: front, uid: u, managedFields: [{manager: m}]}}")}})
	}
	scope := walk(false)
	for expression, want := range map[string]string{
		"schema.spec.number + 1":                     "3",
		" ${schema.spec.list} ":                      `["a","b"]`,
		"http://${web.status.podIP}/${'x'}":          `"http://10.0.0.1/x"`,
		"'${' + schema.spec.other + '}'":             `"${open}"`,
		"has(web.status.hostIP)":                     "false",
		"front.metadata":                             `{"name":"front","uid":"u"}`,
		"front.metadata.managedFields[0].manager":    `"m"`,
		"schema.spec":                                `{"flag":false,"list":["a","b"],"number":2,"other":"open","text":"(sensitive)"}`,
		"key.stringData":                             `{"password":"(sensitive)"}`,
		"size(key.stringData)":                       "1",
		"size(schema.spec.text)":                     `"(sensitive)"`,
		"schema.spec.text.startsWith('h')":           `"(sensitive)"`,
		"schema.spec.text.split('')":                 `"(sensitive)"`,
		"{schema.spec.text.upperAscii(): 1}":         `"(sensitive)"`,
		"json.marshal(schema.spec)":                  `"(sensitive)"`,
		"[schema.spec.other, schema.spec.text]":      `["(sensitive)","(sensitive)"]`,
		"web.spec.containers[0].env.map(e, e.value)": `["plain","(sensitive)"]`,

		"web.status.hostIP":             "web.status has no hostIP; it has: phase, podIP",
		"web.status.phse":               `web.status has no phse; it has: phase, podIP; did you mean "phase"?`,
		"web.status.conditions[0].type": "web.status has no conditions; it has: phase, podIP",
		"schema.spec.list[2]":           "schema.spec.list is a list of 2, and has no [2]",
		"schema.status.url":             "expressions cannot read schema.status, because it is computed from expressions; use kubectl get to see it",
		"back.data":                     "back has no object: waits for web",
		"extra.data":                    "extra has no object: includeWhen schema.spec.flag is false",
		"wbe":                           `unknown identifier "wbe"; the variables are: schema, key, web, front, back, extra`,
		"1 / (schema.spec.number - 2)":  "division by zero (schema.spec.number is 2)",
		"int(schema.spec.text)":         "type conversion error" + expr.HiddenDetails,
		"omit()":                        "omit() has no value: it leaves a field out",
		"":                              "the expression is empty",
	} {
		value, err := scope.Eval(t.Context(), expression)
		got, _ := json.Marshal(value)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%s: got %s, want %s", expression, got, want)
		}
	}
	if value, err := walk(true).Eval(t.Context(), "key.stringData.password"); value != "hunter22" {
		t.Errorf("with secrets shown: got %v, %v", value, err)
	}
	checkEqual(t, strings.Join(scope.Members(t.Context(), "web.status"), " "), "phase podIP")
}
