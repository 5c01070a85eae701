package main_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	modulePath = "github.com/kubectl-rgd/kubectl-rgd/"
	enginePath = "reconcile/internal/"
)

// foundations know the RGD language and Kubernetes objects, and nothing of the
// commands. They import only each other, and any package of the engine may import them.
var foundations = strings.Fields("field suggest phrase once pace dialect kinds simpleschema crd admission sample expr graph delta applyset")

// engine lists the other packages under reconcile/internal, each with those that
// it may import. A package has a client only if it may import kube or watch.
var engine = map[string]string{
	"api":        "",
	"fault":      "",
	"object":     "api",
	"mask":       "api fault object",
	"definition": "api fault object",
	"survey":     "api fault object mask definition",
	"offline":    "api object definition survey",
	"world":      "api object mask definition survey offline",
	"stream":     "api",

	"kube":      "fault",
	"cluster":   "api fault object mask definition survey kube watch",
	"elect":     "api fault kube cluster",
	"tree":      "api fault object mask definition survey cluster",
	"graphtest": "api object mask definition survey offline world tree",
	"plan":      "api fault object mask definition survey offline kube cluster",
	"pass":      "api fault object mask definition survey kube watch cluster",
	"schedule":  "api fault object definition survey kube watch cluster stream pass",
	"supervise": "api fault object mask definition survey kube watch cluster stream",
}

// deciding packages work from values alone, and so are tested with tables.
var deciding = append(strings.Fields("api fault object mask definition survey offline world"), foundations...)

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
	name, inEngine := strings.CutPrefix(importer, enginePath)
	allowed, listed := engine[name]
	switch {
	case isOwn && layerOf(own) < layerOf(importer):
		return "imports run down only: " + strings.Join(layers, " -> ")
	case isOwn && isUnder(own, "cmd/rgd-sandbox") && !isUnder(importer, "cmd/rgd-sandbox", "cmd/kubectl-rgd/internal/harness"):
		return "the control plane is for the sandbox and for tests"
	case isUnder(imported, "github.com/google/cel-go") && name != "expr":
		return "only expr knows cel-go"
	case isUnder(imported, "github.com/spf13/cobra", "k8s.io/cli-runtime", "github.com/fatih/color", "github.com/olekukonko/tablewriter") &&
		!isUnder(importer, "plugin") && importer+" "+imported != "cmd/kubectl-rgd k8s.io/cli-runtime/pkg/genericiooptions":
		return "the command line's libraries stay under plugin"
	case !inEngine:
	case !listed && !slices.Contains(foundations, name):
		return "the package is not in the table"
	case isOwn && !slices.Contains(append(strings.Fields(allowed), foundations...), strings.TrimPrefix(own, enginePath)):
		return "the table does not allow it"
	case name != "kube" && isUnder(imported, "net/http", "k8s.io/client-go/dynamic", "k8s.io/client-go/discovery"),
		name != "kube" && name != "cluster" && name != "elect" && isUnder(imported, "k8s.io/client-go/rest"):
		return "requests go through kube"
	}
	return ""
}

func TestImportsRunDown(t *testing.T) {
	t.Parallel()
	packages := goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, modulePath+"...")
	for name := range engine {
		if !slices.ContainsFunc(packages, func(line string) bool { return strings.HasPrefix(line, modulePath+enginePath+name+" ") }) {
			t.Errorf("the table has %s, which go list did not find", name)
		}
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

func TestDecidingPackagesReachNoClient(t *testing.T) {
	t.Parallel()
	args := []string{"-deps"}
	for _, name := range deciding {
		args = append(args, modulePath+enginePath+name)
	}
	for _, dependency := range goList(t, args...) {
		if isUnder(dependency, modulePath+enginePath+"kube", modulePath+"watch") {
			t.Errorf("a package that decides depends on %s", dependency)
		}
	}
}

// An embedded type lends its methods, and so lets one layer reach into another unseen.
func TestNoStructOfTheEngineEmbedsAnotherPackagesType(t *testing.T) {
	t.Parallel()
	files := token.NewFileSet()
	for _, file := range parseSources(t, files, "reconcile/...") {
		for node := range ast.Preorder(file) {
			declared, isStruct := node.(*ast.StructType)
			if !isStruct {
				continue
			}
			for _, field := range declared.Fields.List {
				if field.Names == nil && namesOwnPackage(file, field.Type) {
					t.Errorf("%s: name this field", files.Position(field.Pos()))
				}
			}
		}
	}
}

// An error can quote a secret, so those who handle instances word it only through a mask.
func TestAnErrorAboutAnInstanceIsWordedOnlyByAMask(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"survey", "tree", "plan", "pass"} {
		files := token.NewFileSet()
		for _, file := range parseSources(t, files, enginePath+name) {
			ast.Inspect(file, func(node ast.Node) bool {
				if call, isCall := node.(*ast.CallExpr); isCall {
					if called := types.ExprString(call.Fun); called == "fault.Describe" || strings.HasSuffix(called, ".Error") && len(call.Args) == 0 {
						t.Errorf("%s: use Mask.Error, not %s", files.Position(call.Pos()), called)
					}
				}
				declared, isFunc := node.(*ast.FuncDecl)
				return !isFunc || declared.Name.Name != "Error"
			})
		}
	}
}

func TestOnlyTheTableSpellsAReleaseOfKro(t *testing.T) {
	t.Parallel()
	files, release := token.NewFileSet(), regexp.MustCompile(`\bv?0\.(9|1\d)\b`)
	for _, file := range slices.Concat(parseSources(t, files, "reconcile/..."), parseSources(t, files, "plugin/...")) {
		ast.Inspect(file, func(node ast.Node) bool {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING && release.MatchString(literal.Value) {
				t.Errorf("%s: ask the package dialect, and do not spell %s", files.Position(literal.Pos()), literal.Value)
			}
			return file.Name.Name != "dialect"
		})
	}
}

func parseSources(t *testing.T, files *token.FileSet, pattern string) (parsed []*ast.File) {
	t.Helper()
	const format = `{{$dir := .Dir}}{{range .GoFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}`
	for _, name := range goList(t, "-f", format, modulePath+pattern) {
		file, err := parser.ParseFile(files, filepath.Clean(name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, file)
	}
	return parsed
}

func namesOwnPackage(file *ast.File, typ ast.Expr) bool {
	for node := range ast.Preorder(typ) {
		name, isName := node.(*ast.Ident)
		if isName && slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
			imported := strings.Trim(spec.Path.Value, `"`)
			return strings.HasPrefix(imported, modulePath) && path.Base(imported) == name.Name
		}) {
			return true
		}
	}
	return false
}

func TestBinaryLinksNoController(t *testing.T) {
	t.Parallel()
	for _, dependency := range goList(t, "-deps", ".") {
		if isUnder(dependency, "sigs.k8s.io/controller-runtime", "github.com/kubernetes-sigs/kro", modulePath+"cmd/rgd-sandbox") {
			t.Errorf("the binary links %s", dependency)
		}
	}
}
