package graphtest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func rgd(kind, spec, status string, resources ...string) string {
	return fmt.Sprintf("---\n{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: %s}, spec: {schema: {apiVersion: v1, kind: %s, spec: {%s}, status: {%s}}, resources: [%s]}}\n",
		strings.ToLower(kind), kind, spec, status, strings.Join(resources, ", "))
}

func page(id, name, text string) string {
	return fmt.Sprintf(`{id: %s, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %q}, data: {text: %q}}}`, id, name, text)
}

func workload(selected string) string {
	return `{id: web, readyWhen: ["${web.status.availableReplicas == web.spec.replicas}"], template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
		spec: {replicas: "${schema.spec.size}", selector: {matchLabels: {app: ` + selected + `}}, template: {metadata: {labels: {app: ` + selected + `}},
		spec: {containers: [{name: web, image: web, args: [a, b], resources: {limits: {cpu: "${schema.spec.cpu}"}}, env: [{name: A, value: a}, {name: B, value: a}]}]}}}}}`
}

const (
	appSpec   = `size: integer | default=1 minimum=1, cpu: string | default="500m", zone: string | default="a" immutable=true, password: string | default="hunter2-default"`
	appStatus = `up: "${web.status.availableReplicas}"`
	vault     = `{id: vault, template: {apiVersion: v1, kind: Secret, metadata: {name: vault}, stringData: {key: "${schema.spec.password}"}}}`
	pods      = `{id: pods, forEach: [{part: "${schema.spec.names}"}], readyWhen: ["${each.status.phase == \"Running\"}"],
		template: {apiVersion: v1, kind: Pod, metadata: {name: "${part}"}, spec: {containers: [{name: a, image: a}]}}}`
	door = `{id: door, template: {apiVersion: v1, kind: Service, metadata: {name: door}, spec: {type: NodePort, ports: [{port: 80}]}}}`
)

var (
	front = page("front", "front", "${web.metadata.name}")

	files = map[string]string{
		"app":      rgd("App", appSpec, appStatus, workload("a"), front, vault),
		"renamed":  rgd("App", appSpec, appStatus, workload("a"), page("back", "back", "x"), vault),
		"selector": rgd("App", appSpec, appStatus, workload("b"), front, vault),
		"breaking": rgd("App", `size: integer | default=1`, "", page("back", "back", "x")),
		"pool":     rgd("Pool", `names: '[]string | default=["a","b"]'`, "", pods),
		"outer":    rgd("Outer", "", "", `{id: inner, readyWhen: ["${inner.status.state == \"ACTIVE\"}"], template: {apiVersion: kro.run/v1, kind: App, metadata: {name: inner}}}`),
		"door":     rgd("Door", "", "", door, page("sign", "sign", "${string(door.spec.ports[0].nodePort)}"), page("gate", "gate", "${string(has(door.status.loadBalancer.ingress))}")),
		"reader": rgd("Reader", "", `count: "${size(all)}"`, `{id: one, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: shared}}}`,
			`{id: all, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {selector: {matchLabels: {pool: a}}}}}`, page("copy", "copy", "${string(one.data.key)}")),
		"job": rgd("Job", appSpec, "", vault, `{id: pod, template: {apiVersion: v1, kind: Pod, metadata: {name: job},
			spec: {containers: [{name: a, image: a, env: [{name: MODE, value: fast}, {name: KEY, value: "${schema.spec.password}"}]}]}}}`),
		"shared":  "{apiVersion: v1, kind: Secret, metadata: {name: shared}, stringData: {key: from-file}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: filed, labels: {pool: a}}}",
		"front":   "{apiVersion: v1, kind: ConfigMap, metadata: {name: front}, data: {theirs: x}}",
		"clock":   rgd("Clock", "", "", page("tick", "tick", "${schema.metadata.resourceVersion}"), page("uid", "uid", "${schema.metadata.uid}")),
		"echo":    rgd("Echo", "", `count: "${schema.metadata.resourceVersion + tick.data.text}"`, page("tick", "tick", "x")),
		"shuffle": rgd("Shuffle", "", "", page("keys", "keys", "${{'a': 1, 'b': 2}.map(k, k).join()}")),
		"broken":  rgd("Broken", "parts: integer | default=0", "", page("share", "share", "${string(1 / schema.spec.parts)}"), page("other", "other", "x")),
		"kept":    rgd("Kept", "", "", `{id: disk, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: disk, annotations: {kro.run/deletion-policy: Orphaned}}}}`),
		"gated": rgd("Gated", "open: boolean | default=false",
			`conditions: ["${runtime.newCondition({type: 'Ready', status: gate.data.text == 'true' ? 'True' : 'False', reason: 'Gate', message: ''})}"]`,
			page("gate", "gate", "${string(schema.spec.open)}")),
		"optional": rgd("Optional", "locked: boolean | default=true", "", page("note", "note", "x"),
			`{id: key, includeWhen: ["${schema.spec.locked}"], template: {apiVersion: v1, kind: Secret, metadata: {name: key}}}`),
		"fractal": rgd("Fractal", "width: integer | default=1", "", `{id: parts, forEach: [{part: "${lists.range(schema.spec.width).map(i, string(i))}"}],
			template: {apiVersion: kro.run/v1, kind: Fractal, metadata: {name: "${schema.metadata.name}${part}"}}}`),
	}
)

func parse(t testing.TB, text string) (documents []api.Document) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var next unstructured.Unstructured
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		documents = append(documents, api.Document{Object: &next})
	}
}

// options hold one test of one case, which is given as the inside of a flow mapping.
func options(t testing.TB, names, testCase string) api.TestOptions {
	test := parse(t, "{apiVersion: kubectl-rgd/v1, kind: GraphTest, metadata: {name: t}, files: ["+names+"], cases: [{name: c, "+testCase+"}]}")
	return api.TestOptions{Options: api.Options{Documents: test}, Read: func(path string) ([]api.Document, error) {
		if files[path] == "" {
			return nil, fs.ErrNotExist
		}
		return parse(t, files[path]), nil
	}}
}

// verdict describes a run in lines: its mistakes, its failures, or "ok".
func verdict(t testing.TB, opts api.TestOptions) string {
	t.Helper()
	report, err := Run(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, d := range report.Mistakes {
		lines = append(lines, strings.TrimSpace("mistake: "+d.Message+" "+d.Hint))
	}
	for _, c := range report.Cases {
		for _, f := range c.Failures {
			line := strings.TrimSpace(f.Path + ": " + f.Message)
			if f.Expected != nil || f.Got != nil {
				line += fmt.Sprintf(" want %v, got %v", f.Expected, f.Got)
			}
			lines = append(lines, line)
		}
		lines = append(lines, c.Why...)
		if c.Passed {
			lines = append(lines, "ok")
		}
	}
	return strings.Join(lines, "\n")
}
