package offline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func TestValidateLooksAtTheChildren(t *testing.T) {
	const spec = `cpu: string | default="1", parts: integer | default=1, note: string, password: string | default="hunter2 hunter2"`
	one, long := instanceOf("App", "one", ""), strings.Repeat("a", 64)
	app := func(resources ...string) string { return graphOf("App", spec, resources...) }
	limited := app(pod(`resources: {limits: {cpu: "${schema.spec.cpu}"}}`))
	page := func(id, value string) string { return node(id, "v1", "ConfigMap", "data: {k: '"+value+"'}") }
	web := func(replicas, more string) string {
		return `{id: web, ` + more + `template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: "${schema.metadata.name}"}, spec: {` + replicas + `
			selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a}]}}}}}`
	}
	scaler := func(name, more string) string {
		return `{id: scaler, ` + more + `template: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {maxReplicas: 3, scaleTargetRef: {kind: Deployment, name: "` + name + `"}}}}`
	}
	switchedOff := func(container string) string {
		return app(strings.Replace(pod(container), "id: pod,", `id: pod, includeWhen: ["${schema.spec.parts > 1}"],`, 1))
	}
	store := strings.Replace(graphOf("Store", "", widget("size: 1")), "spec: {}", `status: {url: "${widget.status.url}", ready: "${widget.status.ready}"}`, 1)
	shelved := node("store", "kro.run/v1", "Store", "spec: {}")
	const fights, untried = "web: warning: scaler scales this Deployment", "have no valid instance in the input: app"
	for _, c := range []struct {
		name, kro string
		documents []string
		want      []string
	}{
		{"sound", "", []string{limited, one}, nil},
		{"a quantity, once for all who have it", "", []string{limited, instanceOf("App", "a", "cpu: 100mm"), instanceOf("App", "b", "cpu: 1x"), one},
			[]string{`pod: Pod/pod of default/a would be refused: spec.containers[0].resources.limits.cpu: must be a quantity, such as 250m, 2 or 512Mi (schema.spec.cpu is "100mm") (and 1 more)`}},
		{"a CRD's required field and enum", "", []string{app(widget("shape: square")), widgetCRD, one}, []string{`spec.shape: must be one of "round", "flat"`, "spec.size: is required"}},
		{"a CRD's rule", "", []string{app(widget("size: 1, spare: 2")), widgetCRD, one}, []string{"spec: spare must be below size"}},
		{"an unknown value passes", "", []string{app(page("page", "a"), widget(`size: "${size(page.metadata.uid)}", spare: 99`)), widgetCRD, one}, nil},
		{"a field that only a dyn has", "", []string{app(node("widget", "example.com/v1", "Widget", `spec: '${dyn({"size": 1, "spar": 0})}'`)), widgetCRD, one}, []string{"unknown field spec.spar"}},
		{"the children of a nested instance", "", []string{limited, graphOf("Outer", "", node("app", "kro.run/v1", "App", "spec: {cpu: lots}")), instanceOf("Outer", "o", "")},
			[]string{"Pod/pod of default/app would be refused"}},
		{"a part of an object that exists", "", []string{app(node("pod", "v1", "Pod", "spec: {containers: [{name: a}]}")), one,
			"{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{name: a, image: a}]}}"}, nil},
		{"no secret", "", []string{app(node("key", "v1", "Secret", `data: {k: "${dyn(schema.spec.password)}"}`)), one}, []string{"data.k: must be base64 (schema.spec.password is (sensitive))"}},
		{"one object twice", "", []string{app(page("a", "a"), strings.Replace(page("a", "b"), "id: a", "id: b", 1)), one}, []string{"the node a declares the same object"}},
		{"the expression that fails", "", []string{app(page("page", "é ${schema.spec.cpu} ${string(1 / schema.spec.parts)} ${schema.spec.cpu}")), instanceOf("App", "a", "parts: 0")},
			[]string{"page: fails for default/a: data.k: string(1 / schema.spec.parts): division by zero"}},
		{"a field that is not set", "", []string{app(page("page", "${schema.spec.note}")), one}, []string{"warning: is never rendered for default/one: needs schema.spec.note"}},
		{"a name known after apply", "", []string{app(page("a", "a"), strings.Replace(page("b", "b"), "name: b", `name: "${a.metadata.uid}"`, 1)), one}, []string{"unchecked: the node b"}},
		{"an instance of a broken graph", "", []string{app(page("page", "${nope}")), instanceOf("App", "a", "parts: many")},
			[]string{"unknown identifier", "spec.parts: must be of type integer", "unchecked: the children of app"}},
		{"an instance of a broken schema", "", []string{graphOf("App", "a: nope"), one}, []string{"unknown type", "unchecked: the instances of app"}},
		{"a stand-in for nothing", "", []string{app(page("page", "a")), one, "{apiVersion: v1, kind: ConfigMap, metadata: {name: page}}", "{apiVersion: v1, kind: ConfigMap, metadata: {name: pge}}"},
			[]string{"warning: ignored: ConfigMap/pge matches no node"}},

		{"long names", "", []string{app(page(long, "a")), instanceOf("App", long, "")}, []string{"warning: the id has 64", "warning: the name has 64"}},
		{"long names that fail", "0.9", []string{app(page(long, "a")), instanceOf("App", long, "")}, []string{"resources[0]: the id has 64", "App: the name has 64"}},
		{"long names that are hashed", "0.10", []string{app(page(long, "a")), instanceOf("App", long, "")}, nil},
		{"a long definition", "0.10", []string{strings.Replace(app(), "name: app", "name: "+long, 1)}, []string{"name: the RGD's name has 64"}},

		{"an autoscaler by reference", "", []string{app(web("replicas: 2,", ""), scaler("${web.metadata.name}", ""))}, []string{fights, untried}},
		{"an optional autoscaler by name", "", []string{app(web("replicas: 2,", ""), scaler("${ schema.metadata.name }", `includeWhen: ["${schema.spec.parts > 1}"], `))}, []string{fights, untried}},
		{"another's autoscaler", "", []string{app(web("replicas: 2,", ""), scaler("other", ""))}, []string{untried}},
		{"no replicas", "", []string{app(web("", ""), scaler("${web.metadata.name}", ""))}, []string{untried}},
		{"optional replicas", "", []string{app(web(`replicas: "${schema.spec.?parts}",`, ""), scaler("${web.metadata.name}", ""))}, []string{untried}},

		{"a template without an instance", "", []string{app(pod("ports: [{containerPort: 800000}]"))}, []string{"containerPort: pod: the Pod would be refused: spec.containers[0].ports[0].containerPort: must be between"}},
		{"its expressions are unknown", "", []string{limited}, []string{untried}},
		{"a node that is switched off", "", []string{switchedOff(`ports: [{containerPort: "${schema.spec.parts}", name: Web}]`), one},
			[]string{"the Pod would be refused: spec.containers[0].ports[0].name", "unchecked: the values of the expressions in pod of app, which no instance"}},
		{"a custom kind without an instance", "", []string{app(widget(`size: "${schema.spec.parts}", shape: square`)), widgetCRD}, []string{"spec.shape: must be one of", untried}},
		{"an unrendered part of an object that exists", "", []string{app(node("pod", "v1", "Pod", "spec: {containers: [{name: a}]}")),
			"{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{name: a, image: a}]}}"}, []string{"ignored: Pod/pod matches no node"}},

		{"one warning for a kind without a schema", "", []string{app(widget("size: 1")), graphOf("Other", "", widget("size: 2"))}, []string{"no schema for example.com/v1 Widget: its fields are not checked, here and in 1 more node"}},
		{"a nested status that reads such a kind", "", []string{store, graphOf("Shelf", "", shelved, page("page", "${store.status.url}"), `{id: late, includeWhen: ["${store.status.ready}"],
			template: {apiVersion: v1, kind: ConfigMap, metadata: {name: late}}}`)}, []string{"no schema for", "no valid instance in the input: shelf"}},
		{"a misspelt field of that status", "", []string{store, graphOf("Shelf", "", shelved, page("page", "${store.status.uri}"))}, []string{`has no field "uri"`, "no schema for"}},

		{"a misspelt built-in kind", "", []string{app(node("web", "apps/v1", "Deploymnet", "spec: {}"))}, []string{"web: no schema for apps/v1 Deploymnet"}},
		{"a version that is gone", "", []string{app(node("budget", "policy/v1beta1", "PodDisruptionBudget", "spec: {}"))}, []string{"budget: Kubernetes does not serve"}},
		{"a map that only a value shows", "", []string{app(page("page", `${json.unmarshal("{\"a\": 1, \"b\": 2}").map(k, k).join(",")}`)), one}, []string{"warning: ConfigMap/page of default/one"}},

		{"one name for two kinds", "", []string{app(), strings.Replace(graphOf("Other", ""), "name: other", "name: app", 1)}, []string{"two ResourceGraphDefinitions have the name app"}},
		{"one CRD for two kinds", "", []string{graphOf("WebSite", ""), strings.Replace(graphOf("Website", ""), "name: website", "name: back", 1)}, []string{"need the resource name websites.kro.run"}},
		{"an unknown key without a value", "", []string{strings.Replace(app(), "resources:", "notes: null, resources:", 1), instanceOf("App", "one", "colour: null")},
			[]string{"warning: unknown field spec.notes: kubectl apply drops it", "warning: unknown field spec.colour: kubectl apply drops it"}},
	} {
		opts := options(t, c.documents...)
		opts.KroVersion = c.kro
		findings, got := Validate(t.Context(), opts), []string(nil)
		for _, d := range findings.Diagnostics {
			got = append(got, d.String())
		}
		for _, what := range findings.Unchecked {
			got = append(got, "unchecked: "+what)
		}
		matches := len(got) == len(c.want) && !strings.Contains(fmt.Sprint(got), "hunter2")
		for i := 0; matches && i < len(got); i++ {
			matches = strings.Contains(got[i], c.want[i])
		}
		if !matches {
			t.Errorf("%s:\ngot  %q\nwant %q", c.name, got, c.want)
		}
	}
}

func TestAStandInLeavesUnknownWhatItDoesNotTell(t *testing.T) {
	graph := graphOf("App", "", node("door", "v1", "Service", "spec: {ports: [{port: 80}]}"), node("page", "v1", "ConfigMap", `data: {ip: "${door.spec.clusterIP}"}`))
	for door, want := range map[string]string{
		"spec: {ports: [{port: 80}]}":             "(known after apply)",
		"spec: {sessionAffinity: ClientIP}":       "(known after apply)",
		"spec: {clusterIP: (known after apply)}":  "(known after apply)",
		"spec: {clusterIP: 10.0.0.1}, status: {}": "10.0.0.1",
	} {
		rendering, err := Render(t.Context(), options(t, graph, instanceOf("App", "one", ""), "{apiVersion: v1, kind: Service, metadata: {name: door}, "+door+"}"))
		if err != nil || len(rendering.Objects) != 2 || fmt.Sprint(rendering.Objects[1].Object["data"]) != "map[ip:"+want+"]" {
			t.Errorf("with %s: got %+v, %v", door, rendering, err)
		}
	}
}

func TestValidateFollowsAGraphThatNestsItself(t *testing.T) {
	// Each level nests the next until its count is 0. Only that last level has a Pod, with the given CPU limit.
	countdown := graphOf("Level", `count: integer, step: integer | default=1, cpu: string | default="1"`,
		`{id: next, includeWhen: ["${schema.spec.count > 0}"], template: {apiVersion: kro.run/v1, kind: Level, metadata: {name: "${schema.metadata.name}x"},
			spec: {count: "${schema.spec.count - schema.spec.step}", step: "${schema.spec.step}", cpu: "${schema.spec.cpu}"}}}`,
		strings.Replace(pod(`resources: {limits: {cpu: "${schema.spec.cpu}"}}`), "id: pod,", `id: pod, includeWhen: ["${schema.spec.count == 0}"],`, 1))
	for _, c := range []struct{ name, spec, mistake, unchecked string }{
		{"it ends", "count: 5", "", ""},
		{"the last level has a mistake", "count: 5, cpu: lots", "Pod/pod of default/axxxxx would be refused", ""},
		{"it never ends", "count: 5, step: 0", "", "some nested instances, as the input nests graphs past the limit of 16 levels"},
	} {
		findings := Validate(t.Context(), options(t, countdown, instanceOf("Level", "a", c.spec)))
		var mistakes []string
		for _, d := range findings.Diagnostics {
			if d.Severity == api.SeverityError { // a graph's own kind has no schema yet, which is a warning
				mistakes = append(mistakes, d.Message)
			}
		}
		matches := func(got []string, want string) bool {
			return want == "" && len(got) == 0 || want != "" && len(got) == 1 && strings.HasPrefix(got[0], want)
		}
		if !matches(mistakes, c.mistake) || !matches(findings.Unchecked[:min(len(findings.Unchecked), 1)], c.unchecked) {
			t.Errorf("%s: got %q, and not checked: %q", c.name, mistakes, findings.Unchecked)
		}
	}
}

func TestAnOrderThatComesFromAMapIsWarnedOf(t *testing.T) {
	for code, warns := range map[string]bool{
		`m.map(k, k)`:                                                  true,
		`m.filter(k, k != "a")`:                                        true,
		`m.transformList(k, v, v)`:                                     true,
		`[m.map(k, k).join(",")]`:                                      true,
		`[m.map(k, k)[0]].sort()`:                                      true,
		`["a"] + m.map(k, k)`:                                          true,
		`m.map(k, k).map(k, m[k])`:                                     true,
		`cel.bind(keys, m.map(k, k), keys)`:                            true,
		`l.map(x, m.map(k, k + x)).flatten()`:                          true,
		`l.map(x, m.map(k, k).join(x)).sort()`:                         true,
		`[json.marshal({"a": m.map(k, k)})]`:                           true,
		`dyn(m).map(k, dyn(m)[k])`:                                     true,
		`schema.spec.?m.orValue({}).map(k, k)`:                         true,
		`m.map(k, k).sortBy(k, m[k])`:                                  true,
		`m.map(k, k).sort()`:                                           false,
		`m.map(k, k).sort().map(k, m[k])`:                              false,
		`m.map(k, {"k": k}).sortBy(e, e.k).map(e, e.k)`:                false,
		`(["a"] + m.map(k, k)).distinct().sort()`:                      false,
		`l.map(x, m.map(k, k + x)).flatten().sort()`:                   false,
		`cel.bind(keys, m.map(k, k), keys.sort())`:                     false,
		`[string(size(m.filter(k, k != "a")))]`:                        false,
		`[string(m.map(k, size(k)).sum())]`:                            false,
		`"a" in m.map(k, m[k]) ? l : []`:                               false,
		`m.exists(k, k == "a") && m.filter(k, k > "a") != [] ? l : []`: false,
		`m.filter(k, k == "a")`:                                        false,
		`[json.marshal(m.transformMap(k, v, v + k))]`:                  false,
		`l.filter(x, x in m).map(x, m[x])`:                             false,
	} {
		bound := "cel.bind(m, schema.spec.m, cel.bind(l, schema.spec.l, " + code + "))"
		found := Validate(t.Context(), options(t, graphOf("App", `m: "map[string]string", l: "[]string"`, pod(`args: '${`+bound+`}'`)))).Diagnostics
		if warns != (len(found) == 1 && strings.Contains(found[0].Hint, "sort()")) || !warns && len(found) > 0 {
			t.Errorf("%s: got %v", code, found)
		}
	}
}
