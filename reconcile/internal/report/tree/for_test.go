//go:build !noserver

package tree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func TestFromASharedObjectToItsInstances(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	reference := func(id, name string) string {
		return harness.Node(fmt.Sprintf(`{id: %s, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: %q, namespace: $NS}}}`, id, name))
	}
	s.Write("graph.yaml", harness.Graph("Note", reference("own", "${schema.metadata.name}-own"), reference("shared", "${schema.spec.text}"),
		harness.PageSaying("${shared.data.region}"), harness.Vault, harness.ChildNode("account", "v1", "ServiceAccount", "secrets: []")))
	s.ReconcileOnce(0)
	elsewhere := s.Cluster.Sandbox(t)
	for _, name := range []string{"a-own", "b-own", "c-own", "shared", "other"} {
		s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `}, data: {region: eu}}`)
	}
	for _, note := range [][3]string{{s.NS, "a", "shared"}, {s.NS, "b", "shared"}, {s.NS, "c", "other"}, {elsewhere.NS, "c", "shared"}} {
		s.Apply(fmt.Sprintf(`{apiVersion: $NS.example.com/v1alpha1, kind: Note, metadata: {namespace: %s, name: %s}, spec: {text: %s}}`, note[0], note[1], note[2]))
	}
	s.ReconcileOnce(0, "-A")
	run := func(code int, args ...string) harness.Result {
		t.Helper()
		return s.Exits(code, append(args, "-f", "graph.yaml")...)
	}

	s.Patch("ConfigMap/shared", `data: {region: null}`)
	s.Delete("ConfigMap/a-own")
	const scope = "3 instances in all namespaces with a reference to ConfigMap/shared"
	run(0, "tree", "--for", "cm/shared").WantStdout(s.NS+`/a +waiting`, s.NS+`/b +waiting`, elsewhere.NS+`/c +waiting`, `ConfigMap/shared .*ready.*<--`, scope).NeverPrinted(s.NS + "/c")
	run(1, "watch", "--once", "--for", "cm/shared").WantStderr(scope + ": 3 waiting")
	run(0, "tree", "--for", "cm/a-own").WantStdout("1 instance in namespace .* with a reference to ConfigMap/a-own")
	run(2, "tree", "--for", "cm/absent").WantStderr("ConfigMap/absent not found in namespace")

	// The instance a has two causes, and is counted under both.
	run(1, "status", "-A").WantStdout(`/a +waiting .*own: .*a-own`, `/a, and 2 more +waiting .*page: .*region`)
	run(0, "tree", "note/b").WantStdout(`─ own, shared, vault and 1 more +ready\n`).NeverPrinted("Secret/")
	run(0, "tree", "note/b", "--expand").WantStdout(`vault: Secret/b-vault +ready`)
}

func TestAStatefulSetsClaimLeadsToItsInstance(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	const claim = `spec: {storageClassName: missing, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
	s.Write("graph.yaml", harness.Graph("Note", strings.NewReplacer(
		"id: web,", `id: web, readyWhen: ["${web.status.readyReplicas == 1}"],`,
		"spec: {selector:", "spec: {volumeClaimTemplates: [{metadata: {name: data}, "+claim+"}], selector:",
	).Replace(harness.WorkloadNode("StatefulSet"))))
	s.Write("a.yaml", harness.Instance("Note", "a"))
	s.ReconcileOnce(1, "-f", "a.yaml")
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-a-web-0}, %s}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-a-web-copy}, %[1]s}
---
{apiVersion: v1, kind: Event, metadata: {name: claim}, type: Warning, reason: ProvisioningFailed, message: no such class,
 involvedObject: {kind: PersistentVolumeClaim, namespace: $NS, name: data-a-web-0}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a-web-0, labels: {app: web}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: a-web, uid: %s}]},
 spec: {%s, volumes: [{name: data, persistentVolumeClaim: {claimName: data-a-web-0}}]}}`, claim, s.Get("StatefulSet/a-web").GetUID(), harness.PodSpec))

	s.Exits(0, "tree", "-f", "graph.yaml", "--for", "pvc/data-a-web-0").WantStdout("Note/a > StatefulSet/a-web > PersistentVolumeClaim/data-a-web-0")
	s.Exits(0, "tree", "-f", "graph.yaml", "--for", "pod/a-web-0").WantStdout(`Pending\n.*PersistentVolumeClaim/data-a-web-0 +waiting.*\n.*not bound\n.*ProvisioningFailed.*no such class`)
	s.Exits(1, "status", "-f", "graph.yaml").WantStdout(`PersistentVolumeClaim/data-a-web-0: not bound; ProvisioningFailed: no such class`)
	s.Exits(2, "tree", "-f", "graph.yaml", "--for", "pvc/data-a-web-copy").WantStderr("belongs to no instance")
}
