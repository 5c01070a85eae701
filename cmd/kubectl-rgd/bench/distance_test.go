//go:build unix

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const roundTrip = 300 * time.Millisecond

// BenchmarkRoundTrips counts how often a command waits for a server that is far away.
func BenchmarkRoundTrips(b *testing.B) {
	a := newFleet(b, fleetSize)
	a.storeAndConverge()
	near, far := relay(b, a.Cluster.Config.Host, 0), relay(b, a.Cluster.Config.Host, roundTrip)

	tabulate(func(results *table) {
		measure := func(row string, code int, path string, args ...string) {
			bestOfTwo := func(server string) time.Duration {
				args := append([]string{"--server", server}, args...)
				return min(a.timeToEnd(code, path, args...), a.timeToEnd(code, path, args...))
			}
			results.column("round trips")(row, "%.1f", float64(bestOfTwo(far)-bestOfTwo(near))/float64(roundTrip))
		}
		measure("kubectl get", 0, filepath.Join(a.Cluster.BinDir, "kubectl"), "get", "storefronts", "--cache-dir", b.TempDir())
		for _, command := range []string{"tree storefront", "diff storefront", "status storefront", "eval storefront/shop-0001 service.spec", "tree --for configmap/shop-0001-settings", "tree --for deploy/shop-0001", "watch --once storefront", "reconcile --once storefront"} {
			measure(command, 0, *binary, strings.Fields(command)...)
		}
		measure("diff, 200 dry runs", 1, *binary, "diff", "-f", a.oneNodeChanged())
	})
}

// BenchmarkManyGraphs has a hundred graphs of one node, each with a revision and an instance.
func BenchmarkManyGraphs(b *testing.B) {
	a := &arena{Sandbox: harness.PrivateCluster(b).Sandbox(b).Binary().As(contenderUser, "system:masters")}
	var instances string
	for i := range 100 {
		kind := fmt.Sprint("Note", i)
		a.store([]byte(a.Expand(harness.Graph(kind, harness.Page))))
		instances += harness.Instance(kind, strings.ToLower(kind))
	}
	a.timeToEnd(0, *binary, "reconcile", "--once", "-f", a.Write("instances.yaml", instances))
	far := relay(b, a.Cluster.Config.Host, roundTrip)

	tabulate(func(results *table) {
		for _, command := range []string{"diff", "status", "watch --once"} {
			args, before := strings.Fields(command+" --all -A"), len(a.requests())
			took := a.timeToEnd(0, *binary, args...)
			requests := a.requests()[before:]
			results.column("time")(command, "%.2f s", took.Seconds())
			results.column("requests")(command, "%.0f", count(requests))
			results.column("lists of revisions")(command, "%.0f", count(harness.Filter(requests, func(r cluster.Request) bool { return r.Resource == "graphrevisions" && r.Verb == "list" })))
			results.column("round trips")(command, "%.0f", float64(a.timeToEnd(0, *binary, append(args, "--server", far)...)-took)/float64(roundTrip))
		}
	})
}

// store puts a definition in the cluster, with the revision that kro would make of it.
func (a *arena) store(definition []byte) {
	rgd := harness.ParseObjects(a.T, string(definition))[0]
	a.Cluster.WithRGDAPI(a.T).ApplyObject(a.T, "", rgd)
	a.Apply(fmt.Sprintf(`{apiVersion: internal.kro.run/v1alpha1, kind: GraphRevision, metadata: {name: %s-r00001, labels: {kro.run/resource-graph-definition-name: %[1]s}},
		spec: {revision: 1, snapshot: {name: %[1]s, spec: %s}}}`, rgd.GetName(), harness.JSON(rgd.Object["spec"])))
}
