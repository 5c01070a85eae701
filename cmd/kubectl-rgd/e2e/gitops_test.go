//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func forEachKro(t *testing.T, play func(*testing.T, harness.Peer)) {
	for _, peer := range harness.Peers {
		t.Run("kro "+peer.Version, func(t *testing.T) {
			peer.Require(t)
			t.Parallel()
			play(t, peer)
		})
	}
}

// krosOwnRules is what kro needs before it serves any graph. Its chart grants no less.
const krosOwnRules = `
- {apiGroups: [kro.run, internal.kro.run], resources: ["*"], verbs: ["*"]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: ["*"]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}`

func TestThePrintedRoleSufficesForKro(t *testing.T) {
	t.Parallel()
	forEachKro(t, func(t *testing.T, peer harness.Peer) {
		const rbac = "rbac.authorization.k8s.io"
		s := harness.PrivateCluster(t).Sandbox(t)
		peer.Install(s)
		inner, outer := harness.Graph("Note", harness.Page), harness.KitGraph(harness.KitWeb, harness.CustomNode("Note"),
			harness.Node(`{id: account, externalRef: {apiVersion: v1, kind: ServiceAccount, metadata: {name: shared}}}`),
			harness.Node(`{id: peers, externalRef: {apiVersion: v1, kind: Service, metadata: {selector: {matchLabels: {a: b}}}}}`),
			harness.ChildNode("role", rbac+"/v1", "Role", `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`),
			harness.ChildNode("binding", rbac+"/v1", "RoleBinding", `roleRef: {apiGroup: `+rbac+`, kind: Role, name: "${role.metadata.name}"}`),
			harness.ChildNode("viewer", rbac+"/v1", "RoleBinding", `roleRef: {apiGroup: `+rbac+`, kind: ClusterRole, name: view}`))
		s.Write("graphs.yaml", inner+outer)
		roles := s.Exits(0, "render", "-f", "graphs.yaml", "--rbac", "--kro-version", peer.Version).NeverPrinted(`\*|escalate`).Stdout
		s.Apply(roles)
		for _, role := range harness.ParseObjects(t, roles) {
			s.Apply(fmt.Sprintf(`{apiVersion: %s/v1, kind: ClusterRoleBinding, metadata: {name: %q}, roleRef: {apiGroup: %[1]s, kind: ClusterRole, name: %[2]q}, subjects: [{kind: User, name: kro}]}`, rbac, role.GetName()))
		}
		kro := s.As(harness.KroUser)
		kro.Grant("ClusterRole", krosOwnRules)
		peer.Start(kro)

		s.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: shared}}`)
		for i, graph := range []string{inner, outer} {
			s.Apply(graph)
			s.AwaitField("ResourceGraphDefinition/"+[]string{"$NS-note", "$NS"}[i], ".status.state", "Active")
		}
		s.Write("a.yaml", `{apiVersion: $NS.example.com/v1alpha1, kind: Kit, metadata: {name: a}, spec: {vault: true, parts: [p, q]}}`)
		s.Exits(0, "diff", "--gate", "-f", "a.yaml", "--kro-user", harness.KroUser)
		s.Kit("a", "vault: true, parts: [p, q]")
		s.AwaitField("Kit/a", ".status.state", "ACTIVE")
		s.AwaitField("Note/a-note", ".status.state", "ACTIVE")
		s.Kit("a", "text: new, parts: [p]")
		s.AwaitGone("Secret/a-vault")
		s.AwaitField("ConfigMap/a-note-page", ".data.text", "new")
		s.Run("status", "--kro-user", harness.KroUser).NeverPrinted("lacks a permission")
		s.Delete("Kit/a")
		s.AwaitGone("Kit/a")
		s.AwaitGone("ConfigMap/a-note-page")
		if refused := harness.Filter(kro.Requests(), func(r cluster.Request) bool { return r.Code == 403 }); len(refused) > 0 {
			t.Errorf("kro was refused %v", refused)
		}
	})
}

func TestTheRecipesOfAPlanHoldBesideKro(t *testing.T) {
	t.Parallel()
	forEachKro(t, func(t *testing.T, peer harness.Peer) {
		s := peer.Host(t).Sandbox(t)
		graph := harness.KitGraph(harness.Node(`{id: key, includeWhen: ["${schema.spec.size > 2}"], template: {apiVersion: v1, kind: Secret, metadata: {name: key}}}`))
		s.Apply(graph)
		s.AwaitField("ResourceGraphDefinition/$NS", ".status.state", "Active")
		s.Kit("a", "size: 3")
		s.Kit("b", "")
		s.Exits(0, "watch", "$NS", "--once", "--wait")
		uid := s.Get("Secret/key").GetUID()
		belongsTo := func(instance string) {
			t.Helper()
			s.AwaitField("Secret/key", `.metadata.labels.kro\.run/instance-name`, instance)
			s.Exits(0, "watch", "$NS", "--once", "--wait")
			s.WantField("Secret/key", ".metadata.uid", string(uid))
		}

		// An object moves between two instances that both stay.
		s.Kubectl("annotate", "kit", "a", "kro.run/reconcile=suspended")
		s.Kubectl("label", "secret", "key", "applyset.kubernetes.io/part-of-")
		s.Kit("a", "")
		s.Kit("b", "size: 3")
		s.Kubectl("annotate", "kit", "a", "kro.run/reconcile-")
		belongsTo("b")

		// An instance is renamed. The older kro has to be stopped for that, as its teardown goes by names.
		if peer.Stamps {
			s.Kubectl("annotate", "kit", "b", "kro.run/reconcile=suspended")
			s.Kubectl("label", "secret", "key", "applyset.kubernetes.io/part-of-")
			s.Kit("c", "size: 3")
			s.Delete("Kit/b")
			s.AwaitGone("Kit/b")
			belongsTo("c")
		}

		// A rollback ends with exactly the old spec, also after a server-side apply has added a status field.
		before := harness.JSON(s.Get("ResourceGraphDefinition/$NS").Object["spec"])
		s.Apply(strings.Replace(graph, "    spec:\n", "    status: {page: \"${page.metadata.name}\"}\n    spec:\n", 1) + harness.Page)
		s.AwaitField("Kit/a", ".status.page", "a-page")
		s.Kubectl("replace", "-f", s.Write("first.yaml", s.Exits(0, "history", "$NS", "--revision", "1", "--show-secrets").Stdout))
		if after := harness.JSON(s.Get("ResourceGraphDefinition/$NS").Object["spec"]); after != before {
			t.Errorf("got the spec %s, want %s", after, before)
		}
	})
}

func TestANewDefinitionIsJudgedByTheKroThatRuns(t *testing.T) {
	t.Parallel()
	forEachKro(t, func(t *testing.T, peer harness.Peer) {
		s := peer.Host(t).Sandbox(t)
		s.Apply(harness.KitGraph())
		s.AwaitField("ResourceGraphDefinition/$NS", ".status.state", "Active")
		s.Kit("a", "")
		s.AwaitField("Kit/a", ".status.state", "ACTIVE")

		// kro reserves this annotation from 0.9.4 on.
		note := harness.Graph("Note", harness.Node(`{id: page, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: page, annotations: {kro.run/owner: me}}}}`))
		s.Write("head.yaml", note)
		code, says, state := 0, "gate passes", "Active"
		if peer != harness.OlderKro {
			code, says, state = 1, "will fail: .*kro.run/owner", "Inactive"
		}
		s.Exits(code, "diff", "$NS-note", "--gate", "-f", "head.yaml", "--kro-user=kro", "--kro-group=system:masters").WantStdout(says)
		s.Apply(note)
		s.AwaitField("ResourceGraphDefinition/$NS-note", ".status.state", state)
	})
}
