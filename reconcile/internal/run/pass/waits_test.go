//go:build !noserver

package pass_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

const holdIt, letGo = `metadata: {finalizers: [example.com/hold]}`, `metadata: {finalizers: null}`

func TestARefusedAdoptionEndsWhenTheObjectGoes(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.KitWeb)
	s.Kubectl("create", "deployment", "a", "--image=old:1")
	s.Kit("a", "")
	p := s.Foreground("reconcile", 0)
	p.AwaitEvent(api.EventError, "selector is immutable.*waiting for a change")
	s.Delete("Deployment/a")
	p.AwaitEvent(api.EventReady)
}

func TestADenialIsRetriedWithoutFurtherRows(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.ChildNode("door", "v1", "Service", `spec: {type: NodePort, ports: [{port: 80, nodePort: 30011}]}`))
	s.Kubectl("create", "service", "nodeport", "squatter", "--tcp=80", "--node-port=30011")
	s.Kit("a", "")
	tries := func() int {
		return len(harness.Filter(s.Requests(), func(r cluster.Request) bool { return r.IsWrite() && r.Name == "a-door" }))
	}
	harness.WantStrings(t, "rows", harness.Gist(s.ReconcileOnce(1), api.EventError, api.EventRequeue), "Error Service/a-door Refused")
	if got := tries(); got != 1 {
		t.Errorf("--once tried %d times", got)
	}

	p := s.Foreground("reconcile", 0)
	harness.Eventually(t, func() error {
		if got := tries(); got < 4 {
			return fmt.Errorf("got %d tries", got)
		}
		return nil
	})
	s.Delete("Service/squatter")
	p.AwaitEvent(api.EventReady)
	harness.WantStrings(t, "rows", harness.Gist(p.Interrupt().Events(), api.EventError, api.EventRequeue), "Error Service/a-door Refused")
}

func TestAValueThatTheServerCannotDecodeIsARefusal(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, strings.Replace(harness.KitWeb, "cpu: 1000m", `memory: "${schema.spec.text}"`, 1),
		harness.ChildNode("key", "v1", "Secret", `data: {key: "not base64!"}`))
	s.Kit("a", "text: 1GB")
	s.Exits(1, "diff", "-f", "graph.yaml").WantStdout("! Deployment/a .*quantities must match", "! Secret/a-key .*base64")
	events := s.ReconcileOnce(1)
	for _, e := range harness.OfType(events, api.EventError) {
		if e.Reason != "Refused" || !strings.HasSuffix(e.Message, "waiting for a change") {
			t.Errorf("got %+v", e)
		}
	}
	harness.WantStrings(t, "requeues", harness.Gist(events, api.EventRequeue))
}

// Admission gives a claim the finalizer that, in a whole cluster, stays while a Pod uses it.
var (
	kitPod   = harness.ChildNode("pod", "v1", "Pod", `spec: {containers: [{name: app, image: "app:1"}]}`)
	kitClaim = harness.ChildNode("claim", "v1", "PersistentVolumeClaim", `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
)

func TestTeardownIsOrderedByEdgesAlone(t *testing.T) {
	t.Parallel()
	home := harness.Node(`{id: home, template: {apiVersion: v1, kind: Namespace, metadata: {name: "${schema.metadata.namespace}"}}}`)
	s := harness.KitSandbox(t, kitPod, kitClaim, home)
	s.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`)
	s.Kit("a", "")
	p := s.Foreground("reconcile", 1)
	s.Patch("PersistentVolumeClaim/a-claim", holdIt)
	s.Delete("Kit/a")
	p.AwaitEvent(api.EventRelease, "OlderThanInstance")
	p.AwaitEvent(api.EventWait, "a-claim", "example.com/hold")
	s.WantObjects("Pod")
	s.WantKitObjects("ServiceAccount/default")

	s.Patch("PersistentVolumeClaim/a-claim", letGo)
	p.AwaitEvent(api.EventDelete, "Finalized")
	s.WantField("Namespace/$NS", ".status.phase", "Active")
}

func TestATerminatingChildHoldsOnlyItselfAndItsDependents(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.Page, harness.ChildNode("copy", "v1", "ConfigMap", `data: {text: "${page.data.text}"}`))
	s.Kit("a", "vault: true")
	s.ReconcileOnce(0)
	s.Patch("ConfigMap/a-page", holdIt)
	s.Delete("ConfigMap/a-page")
	s.Kit("a", "text: new")

	wantStory(s, story{diff: `- Secret/a-vault +DATA LOSS: excluded[^(]*$`, watch: "Delete +Secret/a-vault", tree: "example.com/hold"})
	harness.WantStrings(t, "rows", harness.Gist(s.ReconcileOnce(1), api.EventUpdate, api.EventDelete, api.EventWait),
		"Update ConfigMap/a-base Updated", "Delete Secret/a-vault Pruned", "Wait ConfigMap/a-page ResourceDeleting")
	s.WantField("ConfigMap/a-copy", ".data.text", "hello")
}

func TestAMissingKindHoldsOnlyItsNode(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	s.Apply(harness.CustomKind("Widget"))
	s.WriteKitGraph(strings.Replace(harness.CustomNode("Widget"), "template:", `includeWhen: ["${schema.spec.vault}"], template:`, 1))
	p := s.Foreground("reconcile", 0)
	s.Kit("with", "vault: true")
	s.Kit("without", "")
	p.AwaitEvent(api.EventReady)
	p.AwaitEvent(api.EventReady)

	s.Delete(harness.CRDNamed("Widget"))
	p.AwaitEvent(api.EventWait, `/with"`, "KindMissing")
	s.AwaitGone(harness.CRDNamed("Widget"))
	s.Scribble(p, "with")
	s.Scribble(p, "without")
	p.Interrupt().WantStderr("1 ready, 1 waiting")

	s.Patch("ConfigMap/without-base", `data: {text: scribble}`)
	s.Exits(2, "diff", "-f", "graph.yaml").WantStdout("~ ConfigMap/without-base").WantStderr("serve Widget")
	s.Scribble(s.Foreground("reconcile", 1), "with")
}

func TestANameThatIsNoNamespaceDoesNotStickInTheInventory(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.Node(`{id: far, template: {apiVersion: v1, kind: Secret, metadata: {name: far, namespace: "${schema.spec.text}"}}}`))
	s.Kit("a", "text: team/a")
	s.ReconcileOnce(1, "-A")
	s.Kit("a", "text: $NS")
	s.ReconcileOnce(0, "-A")

	// The first release stored it.
	s.Patch("Kit/a", `metadata: {annotations: {applyset.kubernetes.io/additional-namespaces: team/a}}`)
	s.Delete("Kit/a")
	s.ReconcileOnce(0, "-A")
	s.WantObjects("Kit")
	s.WantKitObjects()
}

func TestAStatusThatReadsItselfIsBraked(t *testing.T) {
	t.Parallel()
	self := harness.Node(`{id: me, externalRef: {apiVersion: $NS.example.com/v1alpha1, kind: Kit, metadata: {name: "${schema.metadata.name}"}}}`)
	s := harness.KitSandbox(t)
	s.Write("graph.yaml", strings.Replace(harness.KitGraph(self), "  resources:", "    status: {seen: \"${me.metadata.resourceVersion}\"}\n  resources:", 1))
	s.Kit("a", "")
	r := s.Exits(1, "reconcile", "--once", "-f", "graph.yaml", "-o", "json").WantStderr("status changes on every pass")
	harness.WantStrings(t, "conflicts", harness.Gist(r.Events(), api.EventConflict), "Conflict Unstable")
	if writes := harness.Filter(s.Requests(), cluster.Request.IsWrite); len(writes) > 40 {
		t.Errorf("got %d writes", len(writes))
	}
}

func TestTheRulesOfAnAggregatedRoleAreTheControlPlanes(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.Node(`{id: role, template: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS},
        aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: $NS}}]}, rules: []}}`))
	s.Exits(0, "validate", "-f", "graph.yaml").WantStdout("control plane writes the rules")
	s.Kit("a", "")
	s.ReconcileOnce(0)
	s.Patch("ClusterRole/$NS", `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`)
	s.Exits(0, "diff", "-f", "graph.yaml")
	s.WantNoWriteDuring(func() { s.ReconcileOnce(0) })
}

func TestARefusedChildLeavesTheInventoryAlone(t *testing.T) {
	t.Parallel()
	s := harness.KitSandbox(t, harness.ChildNode("door", "v1", "Service", `spec: {ports: [{port: "${schema.spec.size}"}]}`),
		harness.ChildNode("key", "v1", "Secret", `stringData: {of: "${door.metadata.name}"}`))
	s.Kit("a", "size: 70000")
	s.ReconcileOnce(1)
	if writes := s.WritesDuring(func() { s.ReconcileOnce(1) }); len(writes) != 1 || writes[0].Name != "a-door" {
		t.Errorf("want only the refused apply, got %v", writes)
	}
}

func TestAGraphThatInstallsItsOwnKindIsSaidToWaitOnItself(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t)
	crd := harness.JSON(harness.ParseObjects(t, harness.CustomKind("Plug"))[0])
	s.Write("graph.yaml", harness.Graph("Note", harness.Node("{id: api, template: "+crd+"}"), harness.CustomNode("Plug")))
	s.Refuses("own node api .* cannot run before the CRD exists", "diff", "-f", "graph.yaml")
	s.Foreground("reconcile", 0).AwaitEvent(api.EventWait, "own node api .* cannot run before the CRD exists")
}
