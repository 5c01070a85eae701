//go:build unix

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// BenchmarkGate times the gate for a repository that holds the fleet, near and far. kro has only the rights of render --rbac.
func BenchmarkGate(b *testing.B) {
	plugin := must(filepath.Abs(*binary))(b)
	tabulate(func(results *table) {
		for _, size := range []int{fleetSize, largeFleet} {
			a, column := newTenants(b, size), fmt.Sprint(size, " instances")
			graph := string(must(os.ReadFile(a.graph))(b))
			a.storeAndConverge()
			a.Write("platform.yaml", platform)
			a.pretendKroRuns()
			instances := a.instanceFiles()
			a.Write("kustomization.yaml", "resources: [graph.yaml, instances.yaml, platform.yaml]")
			save := func(graph string, instances []string) {
				a.Write("graph.yaml", graph)
				a.Write("instances.yaml", strings.Join(instances, ""))
			}
			save(graph, instances)
			for _, command := range []string{"init", "add .", "-c user.name=bench -c user.email=bench@example.com commit --message=first"} {
				a.timeInFolder(0, "git", strings.Fields(command)...)
			}
			near, far := relay(b, a.Cluster.Config.Host, 0), relay(b, a.Cluster.Config.Host, roundTrip)

			measure := func(row string, code int, command string) {
				args := append(strings.Fields(command), "--server", near)
				took := min(a.timeInFolder(code, plugin, args...), a.timeInFolder(code, plugin, args...))
				results.column(column)(row, "%.2f s", took.Seconds())
				delayed := a.timeInFolder(code, plugin, append(strings.Fields(command), "--server", far)...)
				results.column(column+", far")(row, "%.2f s", delayed.Seconds())
			}
			const files, gate = " -f graph.yaml -f instances.yaml -f platform.yaml", "diff --gate --from git:HEAD"
			save(graph, append([]string{strings.Replace(instances[0], "spec: {}", "spec: {greeting: howdy}", 1)}, instances[1:]...))
			measure("one instance edited: diff --by=reconcile", 1, "diff -A --by=reconcile"+files)
			measure("one instance edited: gate", 0, gate+" --live"+files)
			measure("one instance edited: gate with -k", 0, gate+" --live -k .")
			measure("one instance edited: gate offline", 0, gate+files)
			save(graph, instances[1:])
			measure("one instance removed: gate", 1, gate+" --live"+files)
			save(string(must(os.ReadFile(a.oneNodeChanged()))(b)), instances)
			measure("one node edited: gate", 0, gate+" --live"+files)
			a.stop()
		}
	})
}

// timeInFolder is like timeToEnd, in the sandbox's working folder.
func (a *arena) timeInFolder(code int, path string, args ...string) time.Duration {
	cmd := a.command(path, args...)
	cmd.Dir = a.Dir
	return a.timeCommand(code, cmd)
}

func (a *arena) instanceFiles() (files []string) {
	for _, name := range a.Names("kro.run/v1alpha1 " + a.kind) {
		files = append(files, fmt.Sprintf("---\napiVersion: kro.run/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {}\n", a.kind, name))
	}
	return files
}

// pretendKroRuns makes the Lease, the Pod and the role by which the gate finds out about kro's rights.
func (a *arena) pretendKroRuns() {
	a.Apply(a.Exits(0, "render", "--rbac", "-f", must(filepath.Abs(a.graph))(a.T)).Stdout + `---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: kro}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kro}, spec: {serviceAccountName: kro, ` + harness.PodSpec + `}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: controller.kro.run}, spec: {holderIdentity: kro_1}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kro},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kro:graph:tenant"}, subjects: [{kind: ServiceAccount, name: kro, namespace: $NS}]}`)
}
