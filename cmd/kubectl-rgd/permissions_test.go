package main_test

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile"
)

// documented returns the first YAML block under a heading of a page in docs.
func documented(t testing.TB, page, heading string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	check(t, err)
	block := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```yaml\n(.*?)```").FindSubmatch(text)
	if block == nil {
		t.Fatalf("%s has no YAML under %q", page, heading)
	}
	return strings.ReplaceAll(string(block[1]), "example.com", "$NS.example.com")
}

// wantAllUsed fails for each right that the sandbox's user has not needed.
func (s *sandbox) wantAllUsed(rules string) {
	s.t.Helper()
	var parsed []rbacv1.PolicyRule
	check(s.t, yaml.Unmarshal([]byte(rules), &parsed))
	requests := s.requests()
	for _, rule := range parsed {
		resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
		for _, verb := range rule.Verbs {
			if !slices.ContainsFunc(requests, func(r cluster.Request) bool {
				return r.Resource == resource && r.Subresource == subresource && (r.Verb == verb || verb == "create" && r.Code == http.StatusCreated)
			}) {
				s.t.Errorf("the right to %s %s was not needed", verb, rule.Resources[0])
			}
		}
	}
}

func TestTheDocumentedRightsAreEnoughAndNeeded(t *testing.T) {
	t.Parallel()
	for command, use := range map[string]func(user *sandbox){
		"tree": func(user *sandbox) {
			user.exits(0, "tree", "-f", "graph.yaml").wantStdout("a-page", "b-page")
			user.exits(1, "diff", "-f", "graph.yaml").wantStdout("a-page", "scribble", "compared locally")
		},
		"diff": func(user *sandbox) {
			user.exits(1, "diff", "-f", "graph.yaml").wantStdout("a-page", "a-old", "scribble").neverPrinted("forbidden")
		},
		"watch": func(user *sandbox) {
			p := user.start("watch", "-f", "graph.yaml", "-o", "json")
			p.awaitEvent(reconcile.EventDrift, "b-page")
			p.awaitEvent(reconcile.EventDelete, "a-old")
			p.awaitLine("a-page")
			user.patch("ConfigMap/b-page", `data: {text: b}`)
			p.awaitEvent(reconcile.EventRepair, "b-page")
			user.delete("ConfigMap/b-page")
			p.awaitEvent(reconcile.EventDrift, "b-page", "Deleted")
			p.interrupt().neverPrinted(`"type":"Error"|customresourcedefinitions`)
		},
		"reconcile": func(user *sandbox) {
			user.apply(textInstance("Note", "c") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c-page}}")
			user.exits(0, "reconcile", "--once", "-f", "graph.yaml").wantStdout("Adopt").neverPrinted("Error")
			user.delete("Note/c")
			user.exits(0, "reconcile", "--once", "-f", "graph.yaml")
			user.wantObjects("ConfigMap", "a-page", "b-page")
		},
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			s := rgdCluster(t).sandbox(t)
			s.withStdin(defineKind("Note", textPage, childNode("old", "v1", "ConfigMap", "data: {a: b}"))+
				textInstance("Note", "a")+textInstance("Note", "b")).exits(0, "reconcile", "--once", "-f", "-")
			s.write("graph.yaml", defineKind("Note", textPage))
			s.delete("ConfigMap/a-page")
			s.patch("ConfigMap/b-page", `data: {text: scribble}`)

			rules := documented(t, "permissions.md", command)
			user := s.newUser(rules)
			use(user)
			user.wantAllUsed(rules)
		})
	}
}

func TestAForbiddenKindIsNamedAndTheRestGoesOn(t *testing.T) {
	t.Parallel()
	admin := newSandbox(t)
	admin.write("graph.yaml", defineKind("Note", textVault, textPage))
	admin.exits(0, "reconcile", "--once", "-f", "graph.yaml")
	s := admin.newUser(documented(t, "permissions.md", "reconcile"))
	s.apply(textInstance("Note", "a"))

	s.exits(1, "reconcile", "--once", "-f", "graph.yaml").wantStdout("cannot list secrets").wantStderr("1 failed")
	s.wantField("ConfigMap/a-page", ".data.text", "a")
	s.exits(2, "diff", "-f", "graph.yaml").wantStdout("cannot list secrets")
	s.exits(0, "tree", "-f", "graph.yaml").wantStdout("cannot list secrets")
	s.exits(1, "watch", "--once", "-f", "graph.yaml").wantStdout("cannot list secrets")

	s.grant("Role", `[{apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}]`)
	p := s.start("reconcile", "-f", "graph.yaml", "-o", "json")
	p.awaitEvent(reconcile.EventError, "cannot patch secrets")
	s.repairs(p, "a-page")
	s.grant("Role", `[{apiGroups: [""], resources: [secrets], verbs: [patch, create]}]`)
	p.awaitEvent(reconcile.EventReady)
	p.interrupt()
}

func TestAKindIsAwaitedWithoutTheRightToReadCRDs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).newUser(`[{apiGroups: ["", $NS.example.com], resources: ["*"], verbs: ["*"]}]`)
	s.write("app.yaml", defineKind("Note", customNode("Widget"))+textInstance("Note", "a"))
	p := s.start("reconcile", "-f", "app.yaml", "-o", "json")
	p.awaitEvent(reconcile.EventWait, "serve Widget")
	s.apply(customKind("Widget"))
	p.awaitEvent(reconcile.EventError, "cannot create customresourcedefinitions")
	s.refuses("cannot install the CRD.*cannot create customresourcedefinitions", "reconcile", "--once", "-f", "app.yaml")

	s.apply(s.exits(0, "render", "--crd", "-f", "app.yaml").stdout)
	s.awaitField("Widget/a-widget", ".spec.text", "a")
	s.delete(crdNamed("Widget"))
	p.awaitEvent(reconcile.EventUnwatch, `"resource":"widgets\.`)
	s.awaitGone(crdNamed("Widget"))
	s.apply(customKind("Widget"))
	s.awaitField("Widget/a-widget", ".spec.text", "a")
	p.interrupt()
}

func TestCredentialsThatLapseAreReportedAndRetried(t *testing.T) {
	t.Parallel()
	var lapsed atomic.Bool
	s := newSandbox(t).intercepted(func(x exchange) {
		if lapsed.Load() {
			x.refuse(http.StatusUnauthorized, "Unauthorized")
		} else {
			x.forward()
		}
	})
	s.write("app.yaml", defineKind("Note", textPage)+textInstance("Note", "a"))
	p := s.start("reconcile", "-f", "app.yaml", "-o", "json")
	p.awaitEvent(reconcile.EventReady)

	lapsed.Store(true)
	s.patch("ConfigMap/a-page", `data: {text: scribble}`)
	p.awaitEvent(reconcile.EventError, "Unauthorized.*will retry")
	lapsed.Store(false)
	p.awaitEvent(reconcile.EventRepair)
	p.interrupt()
}
