package kinds

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var enumMarker = regexp.MustCompile(`(?m)^\+(k8s:)?enum$`)

// unmarkedEnums are types that the server holds to their constants, though their source does not say so.
var unmarkedEnums = []string{"autoscaling.v2.MetricSourceType", "autoscaling.v2.MetricTargetType", "autoscaling.v2.HPAScalingPolicyType"}

// enumRows reads the source of the stable API groups, as no type tells its constants.
func enumRows(t *testing.T) (rows []string) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/api").Output()
	must(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "*", "v[0-9]", "types*.go"))
	must(t, err)
	enums, constants := slices.Clone(unmarkedEnums), map[string][]string{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		must(t, err)
		prefix := filepath.Base(filepath.Dir(filepath.Dir(name))) + "." + file.Name.Name + "."
		for _, declaration := range file.Decls {
			group, _ := declaration.(*ast.GenDecl)
			if group == nil {
				continue
			}
			for _, spec := range group.Specs {
				if named, isType := spec.(*ast.TypeSpec); isType && enumMarker.MatchString(group.Doc.Text()) {
					enums = append(enums, prefix+named.Name.Name)
				} else if of, literal := typedConstant(spec); of != "" {
					constants[prefix+of] = append(constants[prefix+of], literal)
				}
			}
		}
	}
	for _, name := range enums {
		if values := slices.Compact(sorted(constants[name])); len(values) > 0 && !slices.Contains(values, computed) {
			rows = append(rows, fmt.Sprintf("%q: {%s},", name, strings.Join(values, ", ")))
		}
	}
	return rows
}

// computed stands for a constant that is no literal. Its type is left unchecked.
const computed = "computed"

// typedConstant reads `Name Type = "literal"` and `Name = Type("literal")`.
func typedConstant(spec ast.Spec) (of, literal string) {
	constant, _ := spec.(*ast.ValueSpec)
	if constant == nil || len(constant.Values) != 1 {
		return "", ""
	}
	typ, value := constant.Type, constant.Values[0]
	if conversion, ok := value.(*ast.CallExpr); ok && len(conversion.Args) == 1 {
		typ, value = conversion.Fun, conversion.Args[0]
	}
	name, _ := typ.(*ast.Ident)
	text, _ := value.(*ast.BasicLit)
	switch {
	case name == nil, text != nil && text.Value == `""`:
		return "", ""
	case text == nil || text.Kind != token.STRING:
		return name.Name, computed
	}
	return name.Name, text.Value
}
