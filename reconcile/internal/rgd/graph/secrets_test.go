package graph

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

func secret(id, value string) string {
	return resource("Secret", id, "stringData: {k: "+strconv.Quote(value)+"}", "")
}

func TestWhatIsSensitive(t *testing.T) {
	perUser := func(kind, id, body string) string {
		return resource(kind, id, "metadata: {name: '${u.name}'}, "+body, "forEach: [{u: '${schema.spec.users}'}]")
	}
	vault := external("Secret", "s", "name: s", "")
	// The node out is the one to look at.
	for name, tc := range map[string]struct {
		resources     []string
		instance, out string
	}{
		"a spec field":     {of(secret("s", "${schema.spec.text}"), configMap("out", "a${schema.spec.text}", "")), "[spec.text]", "[data.k]"},
		"its neighbour":    {of(secret("s", "${schema.spec.text}"), configMap("out", "${schema.spec.other}", "")), "[spec.text]", "[]"},
		"never metadata":   {of(secret("s", "${schema.metadata.name}"), configMap("out", "${schema.metadata.name}", "")), "[]", "[]"},
		"a mere choice":    {of(secret("s", "${schema.spec.flag ? schema.spec.text : ''}"), configMap("out", "${string(schema.spec.flag)}", "")), "[spec.text]", "[]"},
		"cel.bind":         {of(secret("s", "${cel.bind(v, schema.spec, v.text)}"), configMap("out", "${cel.bind(v, schema.spec, v.other)}", "")), "[spec.text]", "[]"},
		"another node":     {of(configMap("out", "${schema.spec.text}", ""), secret("s", "${out.data.k}")), "[spec.text]", "[data.k]"},
		"a node's name":    {of(resource("ConfigMap", "out", "metadata: {name: '${schema.spec.text}'}", ""), secret("s", "${out.metadata.name}")), "[]", "[]"},
		"an iterator":      {of(perUser("Secret", "s", "stringData: {k: '${u.password}'}"), perUser("ConfigMap", "out", "data: {a: '${u.name}', b: '${u.password}'}")), "[spec.users]", "[data.b]"},
		"a comprehension":  {of(secret("s", "${schema.spec.users[0].password}"), resource("ConfigMap", "out", "data: {a: '${schema.spec.users.map(u, u.name).join()}', b: '${schema.spec.users.map(u, u.password).join()}'}", "")), "[spec.users]", "[data.b]"},
		"a Secret's data":  {of(vault, configMap("mid", "${string(s.data.pw)}", ""), configMap("out", "${mid.data.k.upperAscii()}", "")), "[]", "[data.k]"},
		"a Secret's name":  {of(vault, configMap("out", "${s.metadata.name + string(has(s.data.pw))}", "")), "[]", "[]"},
		"a whole Secret":   {of(vault, configMap("out", "${json.marshal(s)}", "")), "[]", "[data.k]"},
		"last applied":     {of(vault, configMap("out", "${json.marshal(s.metadata.annotations)}", "")), "[]", "[data.k]"},
		"a comparison":     {of(vault, configMap("out", "${s.data.pw == b'x' ? 'a' : 'b'}", "")), "[]", "[data.k]"},
		"selected Secrets": {of(external("Secret", "s", "selector: {}", ""), resource("ConfigMap", "out", "data: {a: '${string(size(s))}', b: '${s.map(e, string(e.data.pw)).join()}'}", "")), "[]", "[data.b]"},
		"a map literal":    {of(vault, resource("ConfigMap", "out", `data: '${{"a": "x"}.merge({"b": string(s.data.pw)})}'`, "")), "[]", "[data.b]"},
		"a computed key":   {of(vault, configMap("out", "${{string(s.data.pw): 1}.map(k, k)[0]}", "")), "[]", "[data.k]"},
		"parsed JSON":      {of(vault, configMap("out", "${json.unmarshal(string(s.data.pw)).map(k, k)[0]}", "")), "[]", "[data.k]"},
	} {
		g := mustCompile(t, "", tc.resources...)
		if instance, out := fmt.Sprint(g.Kind().Sensitive), fmt.Sprint(g.Node("out").Sensitive); instance != tc.instance || out != tc.out {
			t.Errorf("%s: got %s and %s, want %s and %s", name, instance, out, tc.instance, tc.out)
		}
	}
}

func TestSecretsCrossIntoAnOuterGraph(t *testing.T) {
	inner := mustCompile(t, "status: {token: '${string(s.data.k)}', name: '${s.metadata.name}'}", secret("s", "${schema.spec.text}"))
	outer, problems := Compile(definition(t, "kind: Outer, status: {a: '${app.status.token}', b: '${app.status.name}'}",
		"{id: app, template: {apiVersion: kro.run/v1, kind: App, metadata: {name: a}, spec: {text: '${schema.spec.other}', other: '${schema.spec.text}'}}}"),
		Options{Kinds: func(schema.GroupVersionKind) *kinds.Kind { return inner.Kind() }})
	if outer == nil {
		t.Fatal(problems)
	}
	checkEqual(t, fmt.Sprint(outer.Kind().Sensitive), "[spec.other status.a]")
}

func TestExplanationsKeepSecrets(t *testing.T) {
	const marker = "Hunter2 marker"
	for _, node := range []string{
		configMap("a", "${string(timestamp(schema.spec.text))}", ""),
		configMap("a", "${schema.metadata.?labels.orValue({})[schema.spec.text.upperAscii()]}", ""),
		configMap("a", "${string(ip(base64.encode(bytes(schema.spec.text))))}", ""),
		configMap("a", "${schema.spec.text}", `readyWhen: ['${a.data.k == ""}']`),
		configMap("a", "", `includeWhen: ['${schema.spec.text == ""}']`),
		configMap("a", "${schema.spec.text}", ""),
		external("ConfigMap", "a", "selector: {matchLabels: {a: '${schema.spec.text}'}}", ""),
	} {
		g := mustCompile(t, "", secret("s", "${schema.spec.text}"), node)
		for _, shown := range []bool{false, true} {
			options := echo(t, "")
			options.ShowSecrets = shown
			a := g.Walk(t.Context(), instance(t, "text: "+marker), options).Node("a")
			said := a.Why
			for _, m := range a.Outcomes {
				said += fmt.Sprint(m.Why, m.Child.Origin(field.Keys("data", "k")).Inputs)
			}
			if quotes := regexp.MustCompile("(?i)hunter2|SHVudGVy").MatchString(said); quotes != shown {
				t.Errorf("with ShowSecrets %v, %s says: %s", shown, node, said)
			}
		}
	}
}

func TestRedact(t *testing.T) {
	g := mustCompile(t, "", secret("s", "${schema.spec.text + schema.spec.other + schema.spec.list[0]}"), external("Secret", "e", "name: e", ""),
		configMap("a", "${schema.spec.text.upperAscii()}", ""))
	options := echo(t, "")
	options.Reference = func(context.Context, Reference) ([]Object, error) {
		return []Object{parse(t, "data: {pw: c3dvcmRmaXNo}")}, nil
	}
	r := g.Walk(t.Context(), instance(t, `text: 'hunt"er2', other: in, list: [shop]`), options)
	checkEqual(t, r.Redact(`shop is invalid: "hunt\"er2", aHVudCJlcjI=, HUNT"ER2, swordfish, c3dvcmRmaXNo, "in"`),
		`shop is invalid: "(sensitive)", (sensitive), (sensitive), (sensitive), (sensitive), "(sensitive)"`)
}
