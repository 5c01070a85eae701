//go:build !noserver

package supervise_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// wantAllUsed fails for each right that the sandbox's user has not needed.
func wantAllUsed(s *harness.Sandbox, rules string) {
	s.T.Helper()
	var parsed []rbacv1.PolicyRule
	harness.Check(s.T, yaml.Unmarshal([]byte(rules), &parsed))
	requests := s.Requests()
	for _, rule := range parsed {
		resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
		for _, verb := range rule.Verbs {
			if !slices.ContainsFunc(requests, func(r cluster.Request) bool {
				return r.Resource == resource && r.Subresource == subresource && (r.Verb == verb || verb == "create" && r.Code == http.StatusCreated)
			}) {
				s.T.Errorf("the right to %s %s was not needed", verb, rule.Resources[0])
			}
		}
	}
}

func TestTheDocumentedRightsAreEnoughAndNeeded(t *testing.T) {
	t.Parallel()
	for command, use := range map[string]func(user *harness.Sandbox){
		"tree": func(user *harness.Sandbox) {
			user.Exits(0, "tree", "-f", "graph.yaml").WantStdout("a-page", "b-page")
			user.Exits(1, "diff", "-f", "graph.yaml").WantStdout("a-page", "scribble", "compared locally")
		},
		"diff": func(user *harness.Sandbox) {
			user.Exits(1, "diff", "-f", "graph.yaml").WantStdout("a-page", "a-old", "scribble").NeverPrinted("forbidden")
		},
		"watch": func(user *harness.Sandbox) {
			p := user.Start("watch", "-f", "graph.yaml", "-o", "json")
			p.AwaitEvent(api.EventDrift, "b-page")
			p.AwaitEvent(api.EventDelete, "a-old")
			p.AwaitLine("a-page")
			user.Patch("ConfigMap/b-page", `data: {text: b}`)
			p.AwaitEvent(api.EventRepair, "b-page")
			user.Delete("ConfigMap/b-page")
			p.AwaitEvent(api.EventDrift, "b-page", "Deleted")
			p.Interrupt().NeverPrinted(`"type":"Error"|customresourcedefinitions`)
		},
		"reconcile": func(user *harness.Sandbox) {
			user.Apply(harness.Instance("Note", "c") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c-page}}")
			user.Exits(0, "reconcile", "--once", "-f", "graph.yaml").WantStdout("Adopt").NeverPrinted("Error")
			user.Delete("Note/c")
			user.Exits(0, "reconcile", "--once", "-f", "graph.yaml")
			user.WantObjects("ConfigMap", "a-page", "b-page")
		},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			s := harness.RGDCluster(t).Sandbox(t)
			s.WithStdin(harness.Graph("Note", harness.Page, harness.ChildNode("old", "v1", "ConfigMap", "data: {a: b}"))+
				harness.Instance("Note", "a")+harness.Instance("Note", "b")).Exits(0, "reconcile", "--once", "-f", "-")
			s.Write("graph.yaml", harness.Graph("Note", harness.Page))
			s.Delete("ConfigMap/a-page")
			s.Patch("ConfigMap/b-page", `data: {text: scribble}`)

			rules := harness.Documented(t, "permissions.md", command)
			user := s.NewUser(rules)
			use(user)
			wantAllUsed(user, rules)
		})
	}
}

// The instance gets the id from its CRD in the very pass that would prune.
func TestAnRGDIdOnTheCRDAloneKeepsADraftFromPruning(t *testing.T) {
	t.Parallel()
	s := harness.RGDCluster(t).Sandbox(t)
	s.WithStdin(harness.Graph("Note", harness.Page, harness.ChildNode("old", "v1", "ConfigMap", "data: {a: b}"))+
		harness.Instance("Note", "a")).Exits(0, "reconcile", "--once", "-f", "-")
	s.Kubectl("label", "crd", s.Expand("notes.$NS.example.com"), "kro.run/resource-graph-definition-id=1234")
	s.Write("graph.yaml", harness.Graph("Note", harness.Page))
	user := s.NewUser(harness.Documented(t, "permissions.md", "reconcile"))
	user.Grant("ClusterRole", `[{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}]`)

	user.Refuses("kro may still be reconciling its instances", "reconcile", "--once", "-f", "graph.yaml")
	for _, command := range [][]string{{"watch"}, {"reconcile", "--force"}} {
		user.Exits(0, append(command, "--once", "-f", "graph.yaml")...).WantStdout(`ConfigMap/a-old +not pruned`)
	}
	s.WantObjects("ConfigMap", "a-old", "a-page")
}

func TestAForbiddenKindIsNamedAndTheRestGoesOn(t *testing.T) {
	t.Parallel()
	admin := harness.NewSandbox(t)
	admin.Write("graph.yaml", harness.Graph("Note", harness.Vault, harness.Page))
	admin.Exits(0, "reconcile", "--once", "-f", "graph.yaml")
	s := admin.NewUser(harness.Documented(t, "permissions.md", "reconcile"))
	s.Apply(harness.Instance("Note", "a"))

	s.Exits(1, "reconcile", "--once", "-f", "graph.yaml").WantStdout("cannot list secrets").WantStderr("1 failed")
	s.WantField("ConfigMap/a-page", ".data.text", "a")
	s.Exits(2, "diff", "-f", "graph.yaml").WantStdout("cannot list secrets")
	s.Exits(0, "tree", "-f", "graph.yaml").WantStdout("cannot list secrets")
	s.Exits(1, "watch", "--once", "-f", "graph.yaml").WantStdout("cannot list secrets")

	s.Grant("Role", `[{apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}]`)
	p := s.Start("reconcile", "-f", "graph.yaml", "-o", "json")
	p.AwaitEvent(api.EventError, "cannot patch secrets")
	s.Repairs(p, "a-page")
	s.Grant("Role", `[{apiGroups: [""], resources: [secrets], verbs: [patch, create]}]`)
	p.AwaitEvent(api.EventReady)
	p.Interrupt()
}

func TestAKindIsAwaitedWithoutTheRightToReadCRDs(t *testing.T) {
	t.Parallel()
	s := harness.NewSandbox(t).NewUser(`[{apiGroups: ["", $NS.example.com], resources: ["*"], verbs: ["*"]}]`)
	s.Write("app.yaml", harness.Graph("Note", harness.CustomNode("Widget"))+harness.Instance("Note", "a"))
	p := s.Start("reconcile", "-f", "app.yaml", "-o", "json")
	p.AwaitEvent(api.EventWait, "serve Widget")
	s.Apply(harness.CustomKind("Widget"))
	p.AwaitEvent(api.EventError, "cannot create customresourcedefinitions")
	s.Refuses("cannot install the CRD.*cannot create customresourcedefinitions", "reconcile", "--once", "-f", "app.yaml")

	s.Apply(s.Exits(0, "render", "--crd", "-f", "app.yaml").Stdout)
	s.AwaitField("Widget/a-widget", ".spec.text", "a")
	s.Delete(harness.CRDNamed("Widget"))
	p.AwaitEvent(api.EventUnwatch, `"resource":"widgets\.`)
	s.AwaitGone(harness.CRDNamed("Widget"))
	s.Apply(harness.CustomKind("Widget"))
	s.AwaitField("Widget/a-widget", ".spec.text", "a")
	p.Interrupt()
}
