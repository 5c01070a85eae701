//go:build !noserver

package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const servesNotes = `
- {apiGroups: [$NS.example.com], resources: [notes, notes/status], verbs: [get, list, watch, patch, update]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch]}`

func TestAMissingRightOfKrosIsAFailure(t *testing.T) {
	t.Parallel()
	s := stored(t, harness.Page)
	s.Apply(harness.Instance("Note", "b"))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	kro := s.As(harness.UniqueName("kro"))
	kro.Grant("ClusterRole", servesNotes)
	gate := []string{"--gate", "--kro-user", kro.User()}
	withVault := []string{harness.Page, harness.Vault}

	planEdit(s, 0, []string{harness.PageSaying("new")}, gate...)
	reviews := harness.Filter(s.RequestsDuring(func() {
		planEdit(s, 1, withVault, gate...).WantStdout("ready -> failed",
			`! Secret/a-vault +will fail: kro lacks a permission; add to its ClusterRole: \{apiGroups: \[""\], resources: \[secrets\], verbs: \[get, list, watch, create, patch, delete\]\}`)
	}), func(r cluster.Request) bool { return r.Resource == "subjectaccessreviews" })
	// One asks for everything, six for the whole cluster, and five for the namespace. The second instance adds none.
	if len(reviews) != 12 {
		t.Errorf("got %d reviews, want 12", len(reviews))
	}
	planEdit(s, 1, []string{harness.ChildNode("other", "v1", "ConfigMap", "data: {}")}, gate...).WantStdout(`! ConfigMap/a-page +will fail: cannot be deleted: .*verbs: \[delete\]`)
	planEdit(s, 1, []string{harness.Page, harness.Node(`{id: accounts, externalRef: {apiVersion: v1, kind: ServiceAccount, metadata: {selector: {matchLabels: {a: b}}}}}`)}, gate...).
		WantStdout(`! ServiceAccount \(accounts\) +will fail: .*verbs: \[get, list, watch\]`)
	s.Exits(0, "status", "$NS-note", "--kro-user", kro.User()).WantStdout(`kro lacks a permission; .*resources: \[configmaps\], verbs: \[delete\]`)

	// Writes may be granted for each namespace, but kro's informers cover the cluster.
	kro.Grant("Role", `[{apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}]`)
	planEdit(s, 1, withVault, gate...).WantStdout(`verbs: \[list, watch\]`)
	kro.Grant("ClusterRole", `[{apiGroups: [""], resources: [secrets], verbs: [list, watch]}]`)
	planEdit(s, 0, withVault, gate...)

	s.Write("new.yaml", harness.Graph("Memo", harness.Page))
	s.Exits(1, append([]string{"diff", "$NS-memo", "-f", "new.yaml"}, gate...)...).WantStdout(`! ResourceGraphDefinition/\S+ +will fail: .*resources: \[memoes\], verbs: \[list, watch\]`)
}

func TestKroMayGrantOnlyWhatItHolds(t *testing.T) {
	t.Parallel()
	s := stored(t, harness.Page)
	kro := s.As(harness.UniqueName("kro"))
	kro.Grant("ClusterRole", servesNotes+`
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, patch]}`)
	gate := []string{"--gate", "--kro-user", kro.User()}
	role := func(resource string) string {
		return harness.ChildNode("role", "rbac.authorization.k8s.io/v1", "Role", `rules: [{apiGroups: [""], resources: [`+resource+`], verbs: [get]}]`)
	}
	binding := func(kind, name string) string {
		return harness.ChildNode("binding", "rbac.authorization.k8s.io/v1", "RoleBinding", `roleRef: {apiGroup: rbac.authorization.k8s.io, kind: `+kind+`, name: "`+name+`"}`)
	}
	own := binding("Role", "${schema.metadata.name}-role")

	planEdit(s, 0, []string{harness.Page, own, role("configmaps")}, gate...)
	planEdit(s, 1, []string{harness.Page, own, role("pods")}, gate...).WantStdout(`! Role/a-role +will fail: .*resources: \[pods\], verbs: \[get\]`, `! RoleBinding/a-binding`)
	planEdit(s, 1, []string{harness.Page, binding("ClusterRole", "view")}, gate...).WantStdout(`resources: \[clusterroles\], resourceNames: \["view"\], verbs: \[bind\]`)
	kro.Grant("ClusterRole", `[{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [escalate, bind]}]`)
	planEdit(s, 0, []string{harness.Page, own, role("pods")}, gate...)
}

func TestKrosUserIsFoundThroughItsLease(t *testing.T) {
	t.Parallel()
	s := harness.PrivateCluster(t).WithRGDAPI(t).Sandbox(t)
	s.Apply(harness.Graph("Note", harness.Page))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.Apply(harness.Instance("Note", "a"))
	s.Exits(0, "reconcile", "--once", "$NS-note")
	withVault := []string{harness.Page, harness.Vault}

	planEdit(s, 0, []string{harness.PageSaying("new")}, "--gate").NeverPrinted("kro's permissions")
	planEdit(s, 1, withVault, "--gate").WantStdout(`kro's permissions on Secret for the RGD \S+: cannot tell which user kro runs as \(no Lease.*--kro-user`, "gate fails on: unchecked")

	s.Apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: kro}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kro-7c9-x}, spec: {serviceAccountName: kro, ` + harness.PodSpec + `}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: controller.kro.run}, spec: {holderIdentity: kro-7c9-x_1234}}`)
	planEdit(s, 1, withVault, "--gate").WantStdout(`! Secret/a-vault +will fail: kro lacks a permission`)
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kro},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: "system:serviceaccounts:$NS"}]}`)
	s.As(s.Expand("system:serviceaccount:$NS:kro"), s.Expand("system:serviceaccounts:$NS")).Grant("Role", `[{apiGroups: [""], resources: [pods], verbs: [get]}]`) // waits for the authorizer

	// The gate adds to a plan's requests one for the Lease, one for the Pod and one review, each after the other.
	requests := s.RequestsDuring(func() { planEdit(s, 0, withVault, "--gate") })
	for _, resource := range []string{"leases", "pods", "subjectaccessreviews"} {
		if n := len(slices.DeleteFunc(slices.Clone(requests), func(r cluster.Request) bool { return r.Resource != resource })); n != 1 {
			t.Errorf("got %d requests for %s, want 1", n, resource)
		}
	}
}

func TestARoleThatKroLosesFailsTheGate(t *testing.T) {
	t.Parallel()
	s := stored(t, harness.Page)
	role := func(rules string) string {
		return `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, labels: {rbac.kro.run/aggregate-to-controller: "true"}}, rules: [` + rules + "]}\n"
	}
	const everything, unused = `{apiGroups: [""], resources: [configmaps], verbs: ["*"]}`, `{apiGroups: [batch], resources: [jobs], verbs: [get]}`
	s.Write("base.yaml", harness.Graph("Note", harness.Page)+role(everything+", "+unused))
	gate := func(code int, head string) harness.Result {
		s.Write("head.yaml", harness.Graph("Note", harness.Page)+head)
		return s.Exits(code, "diff", "$NS-note", "--gate", "--from", "base.yaml", "--live", "-f", "head.yaml")
	}
	gate(0, role(everything))
	gate(0, strings.Replace(role(everything), "name: $NS", "name: renamed", 1))
	gate(1, "").WantStdout(`\? ClusterRole/\S+ +kro loses permissions that it needs, .*resources: \[configmaps\]`)
	gate(1, role(strings.Replace(everything, `"*"`, "get, list, watch, create, patch", 1))).WantStdout(`verbs: \[delete\]`)
}
