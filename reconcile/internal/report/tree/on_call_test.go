//go:build !noserver

package tree_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// failToPull stands in for the controllers under a Kit's Deployment: it gets a ReplicaSet, whose Pods cannot start.
func failToPull(s *harness.Sandbox, kit, quoted string) {
	ownedBy := func(kind, name string) string {
		return fmt.Sprintf(`labels: {app: web}, ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, uid: %s, controller: true}]`, kind, name, s.Get(kind+"/"+name).GetUID())
	}
	const spec = `spec: {containers: [{name: web, image: "web:1"}]}`
	s.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %s-7c9, %s},
		spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, %s}}}`, kit, ownedBy("Deployment", kit), spec))
	for _, pod := range []string{kit + "-7c9-x", kit + "-7c9-y"} {
		s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, %s}`, pod, ownedBy("ReplicaSet", kit+"-7c9"), spec))
		s.Patch("Pod/"+pod, `status: {containerStatuses: [{name: web, image: "web:1", imageID: "", ready: false, restartCount: 0, state: {waiting: {reason: ImagePullBackOff}}}]}`, "status")
		for age, message := range []string{"no login as " + quoted, "an earlier one"} {
			s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: %s.%d}, type: Warning, reason: Failed, message: %q, lastTimestamp: %q,
				involvedObject: {kind: Pod, namespace: $NS, name: %[1]s}}`, pod, age, message, time.Now().Add(-time.Duration(age)*time.Hour).UTC().Format(time.RFC3339)))
		}
	}
}

func TestFromAnAlertToTheCause(t *testing.T) {
	t.Parallel()
	admin := harness.KitSandbox(t, harness.KitWeb, harness.KitWebGate, harness.Locker)
	for kit, spec := range map[string]string{"well": "size: 0", "shop": "text: own-" + harness.Marker, "mall": "text: own-" + harness.Marker, "yard": "size: 0, parts: [Bad_Name]"} {
		admin.Kit(kit, spec)
	}
	admin.ReconcileOnce(1)
	failToPull(admin, "shop", "own-"+harness.Marker)
	failToPull(admin, "mall", "own-"+harness.Marker)
	admin.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: stray}}`)
	viewer := admin.NewUser(`[{apiGroups: ["", apps, $NS.example.com], resources: ["*"], verbs: [get, list, watch]}]`)
	run := func(code int, args ...string) harness.Result {
		t.Helper()
		return viewer.Exits(code, append(args, "-f", "graph.yaml")...).KeepsSecrets()
	}

	run(1, "status").WantStdout(
		`(?m)^\w+ +Kit +Active +- +1 +2 +1 +0 +-`,
		`/yard +failed +\d+\w+ +parts: ConfigMap/yard-Bad_Name: its last apply failed: metadata.name: Invalid`,
		`/mall, and 1 more +waiting +\d+\w+ +web: Pod/mall-7c9-.: ImagePullBackOff, web:1\n`,
		`kro's state is unknown .* 4 instances in namespace \w+\.`,
	).NeverPrinted("well")
	var overview api.Overview
	harness.Check(t, json.Unmarshal([]byte(run(1, "status", "-o", "json").Stdout), &overview))
	if len(overview.Instances) != 3 || overview.Graphs[0].Counts[api.StateWaiting] != 2 || overview.Kro.State != api.LivenessUnknown {
		t.Errorf("got %+v", overview)
	}
	looksBelow := func(r cluster.Request) bool {
		return slices.Contains([]string{"pods", "replicasets", "events"}, r.Resource)
	}
	if below := harness.Filter(viewer.RequestsDuring(func() { run(0, "status", "kit/well") }), looksBelow); len(below) > 0 {
		t.Errorf("it looked below what is ready: %v", below)
	}

	const way = `Kit/shop > Deployment/shop > ReplicaSet/shop-7c9 > Pod/shop-7c9-y`
	run(0, "tree", "--for", "po/shop-7c9-y").WantStdout(
		`web: Deployment/shop +waiting .*<--\n`, `Pod/shop-7c9-y, and 1 more +waiting .*<--\n.*ImagePullBackOff, web:1\n.*Warning Failed .*no login as \(sensitive\)`, way,
	).NeverPrinted("mall|earlier")
	run(0, "diff", "--for", "pods/shop-7c9-y").WantStdout(`No changes to 1 instance.*` + way)
	run(1, "watch", "--once", "--for", "Pod/shop-7c9-y", "--only", "GRAPH,wait", "--hide", "Wait").WantStdout(way).NeverPrinted("mall|Wait +Dep| Watch ")
	run(0, "eval", "--for", "rs/shop-7c9", "web.spec.replicas", "locker.data", "schema").WantStdout(`^2\npassword: \(sensitive\)\n`)
	run(1, "eval", "kit/shop", "web.spec.minReadySeconds").WantStderr(`web.spec has no minReadySeconds; it has: .*replicas`)
	viewer.Exits(0, "__complete", "tree", "--for", "deploy/s").WantStdout(`^deploy/shop\n:`)
	run(2, "tree", "--for", "cm/stray").WantStderr("ConfigMap/stray belongs to no instance")
	run(2, "tree", "kit", "shop").WantStderr(`did you mean kit/shop\?`)

	admin.Patch("Deployment/shop", `spec: {replicas: 5}`)
	run(0, "tree", "--for", "deployments.apps/shop", "--explain").WantStdout(
		`spec.replicas: 5, want 2 +owned by `+harness.EditorManager+`\n.*from \$\{schema.spec.size\} at graph.yaml:\d+.*\n.*schema.spec.size = 2\n`,
		`containers\[0\].resources.requests.cpu: "1" +owned by kro.run/applyset\n`,
	).NeverPrinted("data.text")
	run(0, "tree", "kit/shop", "--explain").WantStdout(`data.password: \(sensitive\) +owned by kro.run/applyset`, `data.text: \(sensitive\)`)

	run(0, "tree", "kit/yard", "--explain").WantStdout(`metadata.name: \(none\), want yard-Bad_Name\n.*from `)

	// With no definition at hand, the inventory still leads down.
	viewer.Exits(0, "tree", "--for", "pod/shop-7c9-x").KeepsSecrets().WantStdout(`not visible`, `its status is IN_PROGRESS`, `ImagePullBackOff`, `Warning Failed .*may contain a secret`).NeverPrinted("(is|has been) deleted|no longer exists")

	admin.Patch("Deployment/shop", `{spec: {replicas: 2}}`)
	admin.Patch("Deployment/shop", `{status: {replicas: 2}}`, "status")
	run(0, "tree", "kit/shop").WantStdout(`its status \(IN_PROGRESS, Ready=False\) is out of date: the instance is ready now; is a reconciler running\?`)
	admin.Delete("Kit/well")
	run(1, "status").WantStdout(`1 deleting`, `1 with an out-of-date status`)
	run(0, "tree", "kit/well").WantStdout(`deleting .*being deleted for \d+s`)
}

func TestAViewerWhoMayNotReadSecretsStillGetsTheCause(t *testing.T) {
	t.Parallel()
	web := strings.Replace(harness.KitWeb, "value: plain}", `value: "${locker.metadata.name}"}, {name: KEY, value: "${locker.metadata.uid}"}`, 1)
	admin := harness.KitSandbox(t, harness.Locker, web, harness.KitWebGate)
	admin.Kit("well", "size: 0")
	admin.Kit("shop", "")
	admin.ReconcileOnce(1)
	failToPull(admin, "shop", "nobody")
	viewer := admin.NewUser(`[{apiGroups: ["", apps, $NS.example.com], resources: [kits, configmaps, deployments, replicasets, pods], verbs: [get, list]}]`)
	viewer.Exits(1, "status", "-f", "graph.yaml").WantStdout(
		`Active +- +1 +1 +0 +0 +-`, `/shop +waiting .*ImagePullBackOff`, `Not checked: .*not allowed to list events`, `Not checked: parts of 1 instance.*cannot list secrets`)
	viewer.Exits(0, "tree", "-f", "graph.yaml", "kit/well", "--expand").WantStdout(`/well +not visible`, `Deployment/well +ready`).NeverPrinted("known after apply")
	admin.Intercepted(func(x cluster.Exchange) {
		if x.Targets("/secrets") {
			x.Refuse(http.StatusInternalServerError, "etcd is down")
			return
		}
		x.Forward()
	}).Exits(1, "status", "-f", "graph.yaml", "kit/well").WantStdout(`/well +not visible .*etcd is down`)
	viewer.Exits(1, "eval", "-f", "graph.yaml", "kit/well", "web.spec.replicas", "locker.data").WantStdout(`^0\n$`).WantStderr("forbidden: cannot list secrets")
}

func TestLookingBelowAFleetTakesFewRequests(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.KitWeb, harness.KitWebGate)
	s.CreateInstances("Kit", "k", 12)
	s.ReconcileOnce(1)
	requests := s.RequestsDuring(func() { s.Exits(1, "status", "-f", "graph.yaml").WantStdout(`k0, and 11 more +waiting`) })
	if below := harness.Filter(requests, func(r cluster.Request) bool { return r.Resource == "replicasets" || r.Resource == "events" }); len(below) > 8 {
		t.Errorf("got %d lists: %v", len(below), below)
	}
}

func TestNamedInstancesListOnlyTheirOwnChildren(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Write("graph.yaml", harness.Graph("Note", harness.Page))
	s.ReconcileOnce(0)
	s.CreateInstances("Note", "n", 3)
	s.ReconcileOnce(0)
	s.Patch("ConfigMap/n1-page", `metadata: {labels: {kro.run/instance-kind: null}}`)
	requests := s.RequestsDuring(func() {
		s.Exits(0, "tree", "-f", "graph.yaml", "note/n1", "note/n2").WantStdout("ConfigMap/n1-page", "ConfigMap/n2-page")
	})
	reads := harness.Filter(requests, func(r cluster.Request) bool { return r.Resource == "configmaps" })
	if len(reads) != 1 || strings.Count(reads[0].URI, "applyset-") != 2 {
		t.Errorf("want one list of the members of two ApplySets, got %v", reads)
	}
}
