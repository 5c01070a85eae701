package main_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/kubectl-rgd/kubectl-rgd/"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	output, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func isUnder(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

// forbiddenImport says why a package, tests aside, may not import another.
func forbiddenImport(importer, imported string) string {
	layers := []string{"cmd", "plugin", "reconcile", "watch"}
	layerOf := func(path string) int {
		return slices.IndexFunc(layers, func(layer string) bool { return isUnder(path, layer) })
	}
	own, isOwn := strings.CutPrefix(imported, modulePath)
	switch {
	case isOwn && layerOf(own) < layerOf(importer):
		return "imports run down only: " + strings.Join(layers, " -> ")
	case isOwn && isUnder(own, "cmd/rgd-sandbox") && !isUnder(importer, "cmd/rgd-sandbox"):
		return "the control plane is for the sandbox and for tests"
	case isUnder(imported, "github.com/google/cel-go") && importer != "reconcile/internal/expr":
		return "only expr knows cel-go"
	case isUnder(imported, "github.com/spf13/cobra", "k8s.io/cli-runtime", "github.com/fatih/color", "github.com/olekukonko/tablewriter") &&
		!isUnder(importer, "plugin") && importer+" "+imported != "cmd/kubectl-rgd k8s.io/cli-runtime/pkg/genericiooptions":
		return "the command line's libraries stay under plugin"
	case isUnder(importer, "reconcile/internal") && importer != "reconcile/internal/kube" &&
		(isUnder(imported, "net/http", "k8s.io/client-go/rest", "k8s.io/client-go/dynamic") || isUnder(own, "reconcile/internal/kube", "watch")):
		return "the compiler, the walk and the comparison have no client"
	}
	return ""
}

func TestImportsRunDown(t *testing.T) {
	t.Parallel()
	packages := goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, modulePath+"...")
	if !slices.ContainsFunc(packages, func(line string) bool { return strings.HasPrefix(line, modulePath+"watch ") }) {
		t.Fatalf("go list did not find the packages: %q", packages)
	}
	for _, line := range packages {
		fields := strings.Fields(line)
		importer := strings.TrimPrefix(fields[0], modulePath)
		for _, imported := range fields[1:] {
			if why := forbiddenImport(importer, imported); why != "" {
				t.Errorf("%s imports %s: %s", importer, imported, why)
			}
		}
	}
}

func TestBinaryLinksNoController(t *testing.T) {
	t.Parallel()
	for _, dependency := range goList(t, "-deps", ".") {
		if isUnder(dependency, "sigs.k8s.io/controller-runtime", "github.com/kubernetes-sigs/kro", modulePath+"cmd/rgd-sandbox") {
			t.Errorf("the binary links %s", dependency)
		}
	}
}
