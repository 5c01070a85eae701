package admission

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestBuiltInKinds(t *testing.T) {
	pod := func(container string) string {
		return `apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{` + container + `}]}`
	}
	workload := func(selected, labelled string) string {
		return `apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {app: ` + selected +
			`}}, template: {metadata: {labels: {app: ` + labelled + `}}, spec: {containers: [{name: a, image: a}]}}}`
	}
	parse := func(text string) (parsed object) {
		if text != "" {
			must(t, yaml.Unmarshal([]byte("{"+text+"}"), &parsed))
		}
		return parsed
	}
	for _, c := range []struct{ applied, old, want string }{
		{pod(`name: a`), "", "[spec.containers[0].image: is required]"},
		{pod(`name: a, image: a, imagePullPolicy: always`), "", `[spec.containers[0].imagePullPolicy: must be one of "Always", "IfNotPresent", "Never"]`},
		{pod(`name: a, image: a, resources: {limits: {cpu: 100mm}}`), "", "[spec.containers[0].resources.limits.cpu: must be a quantity"},
		{pod(`name: a, image: a, resources: {limits: {cpu: 0.5}, requests: {cpu: 600m}}`), "", "[spec.containers[0].resources.requests.cpu: cannot be more than its limit]"},
		{pod(`name: a, image: a, resources: {limits: {cpu: "1e999999999"}, requests: {cpu: 1}}`), "", "[]"},
		{pod(`name: a, image: a, ports: [{containerPort: "80"}]`), "", "[spec.containers[0].ports[0].containerPort: must be an integer of 32 bits]"},
		{pod(`name: a, image: a, env: [{name: A}, {name: A}]`), "", "[spec.containers[0].env[1]: has the name of an earlier item]"},
		{pod(`name: a, image: a, comand: [a]`), "", "[unknown field spec.containers[0].comand]"},
		{pod(`name: Web, image: a`), "", "[spec.containers[0].name: must be at most 63 lower-case"},
		{`apiVersion: v1, kind: Service, metadata: {name: a.b}, spec: {ports: [{port: 80}]}`, "", "[metadata.name: must be at most 63 lower-case"},
		{`apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 0}]}`, "", "[spec.ports[0].port: "},
		{`apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {image: "a:1"}}`, "", "[metadata.labels.image: must be at most 63 letters"},
		{`apiVersion: v1, kind: Secret, metadata: {name: a}, data: {key: "not base64"}`, "", "[data.key: must be base64]"},
		{`apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {containers: [{name: a, image: a}]}}}`, "",
			`[spec.template.spec.restartPolicy: must be one of "Never", "OnFailure"]`},
		{workload("a", "b"), "", "[spec.template.metadata.labels: must have all the labels of spec.selector]"},
		{workload("b", "b"), workload("a", "a"), "[spec.selector: cannot be changed]"},
	} {
		if got := fmt.Sprint(judge(parse(c.applied), parse(c.old))); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s:\ngot  %s\nwant %s", c.applied, got, c.want)
		}
	}
}
