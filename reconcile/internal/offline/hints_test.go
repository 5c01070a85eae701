package offline

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/dialect"
)

// Each input has one mistake, between « and ». The pattern finds in the hint what to write there,
// or else only recognises the hint, which is then followed as a reader would.
func TestAHintOnceFollowedGivesWhatWasMeant(t *testing.T) {
	const (
		spec = `text: string | default="abc", count: integer | default=3, share: float | default=1.5, digits: string | default="42", absent: string,
			tags: 'map[string]string | default={"k":"v"}', list: '[]string | default=["a"]', my-field: string | default="dashed", free: 'object | default={"k":["a"]}'`
		code, named = `(\$\{.*\})$`, `did you mean "?([\w.]+)"?\?`
	)
	app := func(resources ...string) string { return graphOf("App", spec, resources...) }
	page := func(value string) string { return node("page", "v1", "ConfigMap", "data: {k: "+value+"}") }
	secret := func(value string) string { return app(node("key", "v1", "Secret", "data: {k: '«"+value+"»'}")) }
	declared := func(field string) string {
		return graphOf("App", "x: '"+field+"'", page(`'${json.marshal(schema.spec)}'`))
	}
	each := func(forEach string) string {
		return app(`{id: pages, forEach: ` + forEach + `, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${element}"}, data: {k: "${element}", l: "${element}"}}}`)
	}
	for _, c := range []struct{ graph, hint, followed, want string }{
		{secret(`${base64.encode(bytes(schema.spec.text))}`), code, "", "k:YWJj"},
		{secret(`${schema.spec.text}`), `encode it: (\$\{.*?\});`, "", "k:YWJj"},
		{secret(`${"YWJj"}`), `already, \$\{dyn\(\.\.\.\)\}$`, `${dyn("YWJj")}`, "k:YWJj"},
		{app(page(`'«${schema.spec.count}»'`)), code, "", "k:3"},
		{app(page(`'h=«${hash.sha256(schema.spec.text)}»'`)), code, "", "k:h=ba7816bf8f01cfea"},
		{app(page(`'t=«${base64.decode("YWJj")}»'`)), code, "", "k:t=abc"},
		{app(page(`'n=«${schema.spec.share}»'`)), code, "", "k:n=1.5"},
		{app(pod(`ports: [{containerPort: '«${schema.spec.digits}»'}]`)), code, "", "containerPort:42"},
		{app(widget(`size: 1, ratio: '«${schema.spec.count}»'`)), code, "", "ratio:3"},
		{app(widget(`size: 1, since: '«${"2030-01-02T03:04:05Z"}»'`)), code, "", "since:2030-01-02T03:04:05Z"},
		{app(widget(`size: 1, every: '«${"90s"}»'`)), code, "", "every:1m30s"},
		{app(page(`'t=${«schema.spec.tags»}'`)), `with (json.marshal\(.*?\))`, "", `k:t={"k":"v"}`},
		{app(page(`'cd «${HOME}»'`)), code, "", "k:cd ${HOME}"},
		{app(page(`'«${PORT:-80}»'`)), code, "", "k:${PORT:-80}"},
		{app(page(`'${«schema.text»}'`)), named, "", "k:abc"},
		{app(page(`'${«schema.name»}'`)), named, "", "k:one"},
		{app(page(`'${schema.spec.«txet»}'`)), named, "", "k:abc"},
		{app(page(`'${«shema».spec.text}'`)), named, "", "k:abc"},
		{app(page(`'${schema.spec.text.«upperAsci»()}'`)), named, "", "k:ABC"},
		{app(page(`'${schema.spec.«my-field»}'`)), `escaped: (\w+)`, "", "k:dashed"},
		{app(node("page", "v1", "ConfigMap", "«dta»: {k: v}")), named, "", "data:map[k:v]"},
		{app(node("scaler", "«autoscaling/v2beta2»", "HorizontalPodAutoscaler", "spec: {maxReplicas: 2, scaleTargetRef: {kind: A, name: a}}")), `apiVersion: (.*)`, "", "autoscaling/v2 "},
		{app(node("budget", "«policy/v1beta1»", "PodDisruptionBudget", "spec: {minAvailable: 1}")), `apiVersion: (.*)`, "", "policy/v1 "},
		{app(node("fence", "«extensions/v1beta1»", "NetworkPolicy", "spec: {podSelector: {}}")), `apiVersion: (.*)`, "", "networking.k8s.io/v1 "},
		{each(`[«"${schema.spec.list}"»]`), `- element: \$\{schema.spec.list\}`, `{element: "${schema.spec.list}"}`, "l:a"},
		{each(`«"${schema.spec.list}"»`), `- element: \$\{schema.spec.list\}`, `[{element: "${schema.spec.list}"}]`, "l:a"},
		{each(`[{element: "${«schema.spec.tags»}"}]`), `x.map\(e, e\)`, `schema.spec.tags.map(e, e)`, "l:k"},
		{declared(`integer | «4»`), `write (.*)`, "", `{"x":4}`},
		{declared(`string | «"steel"»`), `write (.*)`, "", `{"x":"steel"}`},
		{declared(`string | «brushed steel»`), `write (default=".*?"),`, "", `{"x":"brushed steel"}`},
		{declared(`[]string | «["a"]»`), `write (.*)`, "", `{"x":["a"]}`},
		{declared(`integer | default=4 «required»`), `write (.*)`, "", `{"x":4}`},
		{declared(`integer | «dfault»=4`), named, "", `{"x":4}`},
		{declared(`«int» | default=4`), named, "", `{"x":4}`},
		{declared(`string | default=«brushed steel»`), `in double quotes`, `"brushed steel"`, `{"x":"brushed steel"}`},
		{declared(`integer | default=4 «|» minimum=1`), `separate markers with spaces`, ` `, `{"x":4}`},
		{app(page(`«3»`)), `in quotes`, `"3"`, "k:3"},
		{app(pod(`args: «a»`)), `as a list`, `[a]`, "args:[a]"},
		{app(page(`'a${«schema.spec.?absent»}'`)), `orValue`, `schema.spec.?absent.orValue("b")`, "k:ab"},
		{app(page(`'${"n=" + «schema.spec.count»}'`)), `use string`, `string(schema.spec.count)`, "k:n=3"},
		{app(pod(`ports: [{containerPort: '${schema.spec.count}« »'}]`)), `even a space`, "\x00", "containerPort:3"},
		{app(page(`'${string(type(schema.spec.count) == «int»)}'`)), `as in type\(x\) == (.*)`, "", "k:true"},
	} {
		before, rest, _ := strings.Cut(c.graph, "«")
		wrong, after, _ := strings.Cut(rest, "»")
		input := func(text string) api.Options {
			return options(t, before+text+after, widgetCRD, instanceOf("App", "one", ""))
		}

		found := Validate(t.Context(), input(wrong)).Diagnostics
		if len(found) != 1 || !regexp.MustCompile(c.hint).MatchString(found[0].Hint) {
			t.Errorf("%s: want one finding, with a hint like %#q; got %#v", wrong, c.hint, found)
			continue
		}
		followed := strings.Trim(c.followed, "\x00")
		if c.followed == "" {
			followed = regexp.MustCompile(c.hint).FindStringSubmatch(found[0].Hint)[1]
		}
		for _, release := range dialect.All {
			opts := input(followed)
			opts.KroVersion = release.Name
			if left := Validate(t.Context(), opts).Diagnostics; len(left) > 0 {
				t.Errorf("%s, as %s: %s still has %v", wrong, followed, release, left)
			} else if rendering, err := Render(t.Context(), opts); err != nil || !strings.Contains(fmt.Sprint(rendering.Objects[0].Object), c.want) {
				t.Errorf("%s, as %s: want %s, got %v, %v", wrong, followed, c.want, rendering.Objects[0].Object, err)
			}
		}
	}
}
