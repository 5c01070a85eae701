package offline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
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
	included := func(test string) string {
		return app(strings.Replace(page("v"), "id: page,", "id: page, includeWhen: ['«${"+test+"}»'],", 1))
	}
	scaled := func(replicas, tests string) string {
		return app(node("web", "apps/v1", "Deployment", `spec: {«replicas: `+replicas+`», selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}`),
			strings.Replace(node("scaler", "autoscaling/v2", "HorizontalPodAutoscaler", "spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"),
				"id: scaler,", "id: scaler, includeWhen: ["+tests+"],", 1))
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
		{app(page(`'${«schema.namespace»}'`)), named, "", "k:default"},
		{app(page(`'${«text»}'`)), named, "", "k:abc"},
		{app(page(`'«${text}»'`)), code, "", "k:${text}"},
		{app(page(`'${«spec.text»}'`)), named, "", "k:abc"},
		{app(page(`'${«metadata.name»}'`)), named, "", "k:one"},
		{app(strings.Replace(pod(""), "id: pod,", `id: pod, readyWhen: ['${«status.phase» == "Running"}'],`, 1)), named, "", "kind:Pod"},
		{app(page(`'«${hash.md5(schema.spec.text)}»'`)), code, "", "k:900150983cd24fb0"},
		{app(page(`'${«base64.encode(schema.spec.text)»}'`)), `write base64.encode\(bytes\(\.\.\.\)\)$`, `base64.encode(bytes(schema.spec.text))`, "k:YWJj"},
		{secret(`${base64.encode(schema.spec.text)}`), `write dyn\(base64.encode\(bytes\(\.\.\.\)\)\)$`, `${dyn(base64.encode(bytes(schema.spec.text)))}`, "k:YWJj"},
		{secret(`${base64.encode(bytes(schema.spec.text))} `), `nothing around it`, `${dyn(base64.encode(bytes(schema.spec.text)))}`, "k:YWJj"},
		{app(node("key", "v1", "Secret", `«data»: {k: "x-${schema.spec.text}"}`)), `under (stringData)`, "", "stringData:map[k:x-abc]"},
		{app(node("page", "v1", "«configmap»", "data: {k: v}")), named, "", "kind:ConfigMap"},
		{app(node("budget", "policy/v1", "«PodDisruptionBuget»", "spec: {minAvailable: 1}")), named, "", "kind:PodDisruptionBudget"},
		{app(node("role", "«v1", "role»", "rules: []")), `"Role", with apiVersion: rbac.authorization.k8s.io/v1\?`, "rbac.authorization.k8s.io/v1, kind: Role", "kind:Role"},
		{included(`schema.spec.text`), code, "", "k:v"},
		{included(`schema.spec.count`), code, "", "k:v"},
		{included(`schema.spec.count > 9 ? 0.0 : schema.spec.share`), code, "", "k:v"},
		{included(`schema.spec.list`), code, "", "k:v"},
		{included(`schema.spec.tags`), code, "", "k:v"},
		{included(`schema.spec.?text`), code, "", "k:v"},
		{included(`schema.metadata`), code, "", "k:v"},
		{included(`dyn(true)`), code, "", "k:v"},
		{scaled("2", ""), `^leave replicas out$`, "paused: false", "spec:map[paused:false selector:"},
		{scaled("2", `"${schema.spec.count > 9}"`), `(replicas: .*)`, "", "spec:map[replicas:2 "},
		{scaled(`"${schema.spec.count}"`, `"${true}", "${schema.spec.text == 'x'}"`), `(replicas: .*)`, "", "spec:map[replicas:3 "},
		{scaled("2", `"${schema.spec.count > 1}"`), `(replicas: .*)`, "", "spec:map[selector:"},
		{declared(`«string[]» | default=["a"]`), `mean "(.*)"\? YAML needs quotes`, "", `{"x":["a"]}`},
		{declared(`«int[][]» | default=[[1]]`), `mean "(.*)"\?`, "", `{"x":[[1]]}`},
		{declared(`integer | default« = »4 minimum=1`), `remove the spaces around it`, "=", `{"x":4}`},
		{declared(`string | default«= »"a = b"`), `remove the spaces around it`, "=", `{"x":"a = b"}`},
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
		{each(`[{element: "${«schema.spec.tags»}"}]`), `x.map\(k, k\).sort\(\)`, `schema.spec.tags.map(k, k).sort()`, "l:k"},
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
		for _, kro := range dialect.All {
			opts := input(followed)
			opts.KroVersion = kro.Name
			left := slices.DeleteFunc(Validate(t.Context(), opts).Diagnostics, func(d api.Diagnostic) bool {
				const gate = "feature gate CELOmitFunction"
				return strings.Contains(d.Message, gate) && strings.Contains(found[0].Hint, gate) // the hint has said so
			})
			if len(left) > 0 {
				t.Errorf("%s, as %s: %s still has %v", wrong, followed, kro, left)
			} else if rendering, err := Render(t.Context(), opts); err != nil || !strings.Contains(fmt.Sprint(rendering.Objects[0].Object), c.want) {
				t.Errorf("%s, as %s: want %s, got %v, %v", wrong, followed, c.want, rendering.Objects[0].Object, err)
			}
		}
	}
}
