package definition

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestAnEditIsWordedWithoutItsValues(t *testing.T) {
	const second = "}}}, {id: more, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: more}}}]"
	for want, edited := range map[string]string{
		"the same spec":                            strings.Replace(shop, "kind: Shop", "kind: Shop, scope: Namespaced", 1),
		"added node more":                          strings.Replace(shop, "}}}]", second, 1),
		"removed spec.title; added spec.id":        strings.Replace(shop, "title:", "id:", 1),
		"changed spec.title":                       strings.Replace(shop, "string", "string | default=secret", 1),
		"changed page (data.a, data.b and 1 more)": strings.Replace(shop, "metadata: {name: page}", "metadata: {name: page}, data: {a: x, b: x, c: x}", 1),
	} {
		read := func(text string) *Definition { return NewInput(documents(t, text), api.Limits{}).definitions[0] }
		if got := read(edited).EditSince(read(shop)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhichDefinitionsMayHoldASecret(t *testing.T) {
	for _, c := range []struct{ field, data, want string }{
		{"string", `{a: "${schema.spec.key}"}`, ""},
		{"string", `{a: "${schema.spec.key}", b: hunter2}`, "the node page"},
		{"string", `{a: hunter2}`, "the node page"},
		{"string", `{a: "user:hunter2@${schema.spec.key}"}`, "the node page"},
		{"string | default=hunter2", `{a: "${schema.spec.key}"}`, "the schema of spec.key"},
		{"string", `{a: "${schema.spec.typo}"}`, "it does not compile"},
	} {
		text := strings.Replace(rgd("Shop", "key: "+c.field), "kind: ConfigMap", "kind: Secret, stringData: "+c.data, 1)
		why, err := WrittenSecret(t.Context(), Request{Options: api.Options{Documents: documents(t, text)}})
		if err != nil || !strings.HasPrefix(why, c.want) || (why == "") != (c.want == "") {
			t.Errorf("%s with %s: got %q, %v; want %q", c.field, c.data, why, err, c.want)
		}
	}
}
