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

// layers lists the folders of reconcile/internal, the lowest first. A package imports
// only from its own folder and from those before it. The folders report and run are peers,
// and never import each other.
var layers = strings.Fields("base k8s rgd engine sim live report run rollout")

// serverless lists the layers that work from values alone, and so are tested with tables.
var serverless = layers[:slices.Index(layers, "live")]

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
	tops := []string{"cmd", "plugin", "reconcile", "watch"}
	topOf := func(path string) int {
		return slices.IndexFunc(tops, func(top string) bool { return isUnder(path, top) })
	}
	layerOf := func(path string) int {
		return slices.IndexFunc(layers, func(layer string) bool { return isUnder(path, enginePath+layer) })
	}
	own, isOwn := strings.CutPrefix(imported, modulePath)
	name, inEngine := strings.CutPrefix(importer, enginePath)
	switch {
	case isOwn && topOf(own) < topOf(importer):
		return "imports run down only: " + strings.Join(tops, " -> ")
	case isOwn && isUnder(own, "cmd/rgd-sandbox") && !isUnder(importer, "cmd/rgd-sandbox"):
		return "the control plane is for the sandbox and for tests"
	case isOwn && importer == "reconcile/api":
		return "the public types depend on nothing else in the module"
	case isUnder(imported, "github.com/google/cel-go") && name != "rgd/expr":
		return "only expr knows cel-go"
	case isUnder(imported, "github.com/spf13/cobra", "k8s.io/cli-runtime", "github.com/fatih/color", "github.com/olekukonko/tablewriter") &&
		!isUnder(importer, "plugin") && (!isUnder(importer, "cmd") || imported != "k8s.io/cli-runtime/pkg/genericiooptions"):
		return "the command line's libraries stay under plugin"
	case !inEngine:
	case layerOf(importer) < 0:
		return "the package is in none of the layers"
	case isOwn && layerOf(own) > layerOf(importer):
		return "imports run down only: " + strings.Join(layers, " <- ")
	case isUnder(name, "run") && isUnder(own, enginePath+"report", enginePath+"sim"):
		return "a run neither builds reports nor simulates a cluster"
	case name != "live/kube" && isUnder(imported, "net/http", "k8s.io/client-go/dynamic", "k8s.io/client-go/discovery"),
		!isUnder(name, "live") && isUnder(imported, "k8s.io/client-go/rest"):
		return "requests go through kube"
	}
	return ""
}

func TestImportsRunDown(t *testing.T) {
	t.Parallel()
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, modulePath+"...") {
		fields := strings.Fields(line)
		importer := strings.TrimPrefix(fields[0], modulePath)
		for _, imported := range fields[1:] {
			if why := forbiddenImport(importer, imported); why != "" {
				t.Errorf("%s imports %s: %s", importer, imported, why)
			}
		}
	}
}

func TestTheServerlessLayersReachNoClient(t *testing.T) {
	t.Parallel()
	args := []string{"-deps"}
	for _, layer := range serverless {
		args = append(args, modulePath+enginePath+layer+"/...")
	}
	for _, dependency := range goList(t, args...) {
		if isUnder(dependency, modulePath+enginePath+"live", modulePath+"watch") {
			t.Errorf("a layer that needs no server depends on %s", dependency)
		}
	}
}

// An embedded type lends its methods, and so lets one layer reach into another unseen.
func TestNoStructOfTheEngineEmbedsAnotherPackagesType(t *testing.T) {
	t.Parallel()
	files := token.NewFileSet()
	for _, file := range parseSources(t, files, "reconcile/...") {
		if file.Name.Name == "assesstest" { // it is for tests
			continue
		}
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
	for _, name := range []string{"engine/assess", "report/tree", "report/plan", "run/pass"} {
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

func TestOnlyTheTableAndOneSwitchNameAMode(t *testing.T) {
	t.Parallel()
	files, named := token.NewFileSet(), regexp.MustCompile(`^mode\.(Serve|Borrow|HandBack|Delete|Orphan)$`)
	for _, file := range parseSources(t, files, "reconcile/...") {
		ast.Inspect(file, func(node ast.Node) bool {
			if selector, ok := node.(*ast.SelectorExpr); ok && named.MatchString(types.ExprString(selector)) {
				t.Errorf("%s: ask the mode for a fact, and do not name %s", files.Position(selector.Pos()), types.ExprString(selector))
			}
			declared, isFunc := node.(*ast.FuncDecl)
			return !isFunc || file.Name.Name != "pass" || declared.Name.Name != "Run"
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
