package revision_test

import (
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/definition"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/revision"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/rgd/rgdtest"
)

func TestAnEditIsDescribedWithoutItsValues(t *testing.T) {
	const second = "}}}, {id: more, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: more}}}]"
	for want, edited := range map[string]string{
		"no change to the spec":                    strings.Replace(rgdtest.Shop, "kind: Shop", "kind: Shop, scope: Namespaced", 1),
		"added node more":                          strings.Replace(rgdtest.Shop, "}}}]", second, 1),
		"removed spec.title; added spec.id":        strings.Replace(rgdtest.Shop, "title:", "id:", 1),
		"changed spec.title":                       strings.Replace(rgdtest.Shop, "string", "string | default=secret", 1),
		"changed page (data.a, data.b and 1 more)": strings.Replace(rgdtest.Shop, "metadata: {name: page}", "metadata: {name: page}, data: {a: x, b: x, c: x}", 1),
	} {
		read := func(text string) *definition.Definition {
			d, _ := definition.FromDocument(rgdtest.Documents(t, text)[0], api.Limits{})
			return d
		}
		if got := revision.EditSince(read(edited), read(rgdtest.Shop)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
