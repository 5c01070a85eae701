package input_test

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/input"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

func TestWhichDefinitionsMayHoldASecret(t *testing.T) {
	for _, c := range []struct{ field, data, want string }{
		{"string", `{a: "${schema.spec.key}"}`, ""},
		{"string", `{a: "${schema.spec.key}", b: hunter2}`, "the node page"},
		{"string", `{a: hunter2}`, "the node page"},
		{"string", `{a: "user:hunter2@${schema.spec.key}"}`, "the node page"},
		{"string | default=hunter2", `{a: "${schema.spec.key}"}`, "the schema of spec.key"},
		{"string", `{a: "${schema.spec.typo}"}`, "it does not compile"},
	} {
		text := strings.Replace(rgdtest.RGD("Shop", "key: "+c.field), "kind: ConfigMap", "kind: Secret, stringData: "+c.data, 1)
		why, err := input.WrittenSecret(t.Context(), input.Request{Options: api.Options{Documents: rgdtest.Documents(t, text)}})
		if err != nil || !strings.HasPrefix(why, c.want) || (why == "") != (c.want == "") {
			t.Errorf("%s with %s: got %q, %v; want %q", c.field, c.data, why, err, c.want)
		}
	}
}
