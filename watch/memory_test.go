package watch_test

import (
	"fmt"
	"runtime"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// BenchmarkMemory reports the heap that a Deployment takes in a cache, indexes
// included, and as the dynamic client returns it.
func BenchmarkMemory(b *testing.B) {
	const count = 500
	deployments := schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	f := newFixture(b)
	inParallel(b, count, func(n int) error {
		_, err := apply(deployments, `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s, labels: {app: %[2]s, tier: web}},
			spec: {selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}},
			spec: {containers: [{name: web, image: web, ports: [{containerPort: 80}], env: [{name: MODE, value: live}]}]}}}}`, f.namespace, fmt.Sprint("web", n))
		return err
	})
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	empty := heap()
	plain, err := admin.Resource(deployments).Namespace(f.namespace).List(b.Context(), metav1.ListOptions{})
	check(b, err)
	withPlain := heap()
	query := watch.Query{Resource: deployments, Namespace: f.namespace}
	s := f.synced(query)
	withBoth := heap()
	runtime.KeepAlive(plain)
	s.Close()

	for b.Loop() {
		f.synced(query).Close()
	}
	b.ReportMetric((withPlain-empty)/count, "plain-B/object")
	b.ReportMetric((withBoth-withPlain)/count, "cached-B/object")
}
