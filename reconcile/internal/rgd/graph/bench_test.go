package graph

import (
	"fmt"
	"testing"
)

// A workload is a definition of some size, and the spec of an instance.
type workload struct {
	name      string
	resources []string
	spec      string
}

func workloads() []workload {
	deployment := `{id: web, readyWhen: ['${web.?status.availableReplicas.orValue(1) > 0}'], template: {apiVersion: apps/v1, kind: Deployment,
		metadata: {name: '${schema.metadata.name}'}, spec: {replicas: '${schema.spec.number}', selector: {matchLabels: {app: '${schema.metadata.name}'}},
		template: {spec: {containers: [{name: c, envFrom: [{configMapRef: {name: '${settings.metadata.name}'}}, {secretRef: {name: '${token.metadata.name}'}}]}]}}}}}`
	chain := of(configMap("n0", "${schema.spec.text}", ""))
	for i := 1; i < 100; i++ {
		chain = append(chain, configMap(fmt.Sprint("n", i), fmt.Sprintf("${n%d.data.k}-${schema.spec.text}", i-1), ""))
	}
	return []workload{
		{"application", of(configMap("settings", "${schema.spec.text}", ""), secret("token", "${random.seededString(8, schema.metadata.name)}"), deployment,
			resource("Service", "front", "spec: {selector: '${web.spec.selector.matchLabels}', ports: [{port: 80}]}", "")), "text: t, number: 2"},
		{"chain of 100", chain, "text: t"},
		{"collection of 1000", of(resource("ConfigMap", "many", "metadata: {name: '${schema.metadata.name}-${string(i)}'}, data: {k: '${schema.spec.text}'}",
			"forEach: [{i: '${lists.range(1000)}'}], readyWhen: ['${has(each.data)}']"),
			configMap("index", "${many.map(m, m.metadata.name).sort().join(',')}", "")), "text: t"},
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			rgd := definition(b, "", w.resources...)
			for b.Loop() {
				if g, problems := Compile(rgd, builtinKinds); g == nil {
					b.Fatal(problems)
				}
			}
		})
	}
}

func BenchmarkWalk(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			g, subject, options := mustCompile(b, "", w.resources...), instance(b, w.spec), echo(b, "")
			b.ReportAllocs()
			for b.Loop() {
				if last := g.Walk(b.Context(), subject, options).Nodes[len(w.resources)-1]; last.State != Ready {
					b.Fatal(last.Why)
				}
			}
		})
	}
}
