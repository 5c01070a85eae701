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
		return `{id: web, ` + more + `template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: "${schema.metadata.name}"}, spec: {` + replicas + `}}}`
	}
	scaler := func(name, more string) string {
		return `{id: scaler, ` + more + `template: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {scaleTargetRef: {kind: Deployment, name: "` + name + `"}}}}`
	}
	const fights = "web: warning: scaler scales this Deployment"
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
		{"a field that is not set", "", []string{app(page("page", "${schema.spec.note}")), one}, []string{"warning: never gets rendered for default/one: needs schema.spec.note"}},
		{"a name known after apply", "", []string{app(page("a", "a"), strings.Replace(page("b", "b"), "name: b", `name: "${a.metadata.uid}"`, 1)), one}, []string{"unchecked: the node b"}},
		{"an instance of a broken graph", "", []string{app(page("page", "${nope}")), instanceOf("App", "a", "parts: many")},
			[]string{"unknown identifier", "spec.parts: must be of type integer", "unchecked: the children of app"}},
		{"an instance of a broken schema", "", []string{graphOf("App", "a: nope"), one}, []string{"unknown type", "unchecked: the instances of app"}},
		{"a stand-in for nothing", "", []string{app(page("page", "a")), one, "{apiVersion: v1, kind: ConfigMap, metadata: {name: page}}", "{apiVersion: v1, kind: ConfigMap, metadata: {name: pge}}"},
			[]string{"warning: ignored: ConfigMap/pge matches no node"}},

		{"long names", "", []string{app(page(long, "a")), instanceOf("App", long, "")}, []string{"warning: the id has 64", "warning: the name has 64"}},
		{"long names that fail", "0.9", []string{app(page(long, "a")), instanceOf("App", long, "")}, []string{"resources[0]: the id has 64", "App: the name has 64"}},
		{"long names that are hashed", "0.10", []string{app(page(long, "a")), instanceOf("App", long, "")}, nil},
		{"a long definition", "0.10", []string{strings.Replace(app(), "name: app", "name: "+long, 1)}, []string{"name: the definition's name has 64"}},

		{"an autoscaler by reference", "", []string{app(web("replicas: 2", ""), scaler("${web.metadata.name}", ""))}, []string{fights}},
		{"an optional autoscaler by name", "", []string{app(web("replicas: 2", ""), scaler("${ schema.metadata.name }", `includeWhen: ["${schema.spec.parts > 1}"], `))}, []string{fights}},
		{"another's autoscaler", "", []string{app(web("replicas: 2", ""), scaler("other", ""))}, nil},
		{"no replicas", "", []string{app(web("", ""), scaler("${web.metadata.name}", ""))}, nil},
		{"optional replicas", "", []string{app(web(`replicas: "${schema.spec.?parts}"`, ""), scaler("${web.metadata.name}", ""))}, nil},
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
		if !matches(mistakes, c.mistake) || !matches(findings.Unchecked, c.unchecked) {
			t.Errorf("%s: got %q, and not checked: %q", c.name, mistakes, findings.Unchecked)
		}
	}
}
