package view

import (
	"io"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// SchemaMarkdown writes the fields of an instance's spec and status as Markdown.
func SchemaMarkdown(w io.Writer, api *api.InstanceAPI) error {
	scope := map[bool]string{true: "namespaced", false: "cluster-scoped"}[api.Namespaced]
	text := "# " + markdownText(api.Kind) + "\n\n" + codeSpan(api.APIVersion) + ", " + scope + ". It is defined by the ResourceGraphDefinition " + codeSpan(api.Graph) + ".\n"
	name := api.Schema.Properties["metadata"].Properties["name"]
	if rules := constraints(&name, codeSpan); len(rules) > 0 {
		text += "\nRules for the name: " + strings.Join(rules, "; ") + ".\n"
	}
	spec, status := api.Schema.Properties["spec"], api.Schema.Properties["status"]
	text += "\n## Spec\n\n" + referenceTable([]string{"Field", "Type", "Required", "Default", "Description"}, referenceRows("", &spec))
	var rows [][]string
	for _, row := range referenceRows("", &status) {
		rows = append(rows, []string{row[0], row[1]})
	}
	return write(w, text+"\n## Status\n\n"+referenceTable([]string{"Field", "Type"}, rows)+
		"\n`state` is `IN_PROGRESS`, `ACTIVE`, `ERROR` or `DELETING`. A field is absent until the values that it is computed from exist.\n")
}

func referenceRows(prefix string, s *fieldSchema) (rows [][]string) {
	names, required := fieldNames(s)
	for _, name := range names {
		inner, path := new(s.Properties[name]), prefix+name
		about := markdownText(strings.Join(strings.Fields(inner.Description), " "))
		if rules := strings.Join(constraints(inner, codeSpan), "; "); rules != "" {
			about = join(". ", strings.TrimSuffix(about, "."), strings.ToUpper(rules[:1])+rules[1:]+".")
		}
		rows = append(rows, []string{
			codeSpan(path), typeName(inner), when(required.Has(name) && inner.Default == nil, "yes"), when(defaultOf(inner) != "", codeSpan(defaultOf(inner))), about,
		})
		for ; elementOf(inner) != nil; inner = elementOf(inner) {
			path += map[bool]string{true: "[]", false: ".*"}[inner.Type == "array"]
		}
		rows = append(rows, referenceRows(path+".", inner)...)
	}
	return rows
}

// asCell escapes |, which would end a table cell even inside a code span.
var asCell = strings.NewReplacer(`\|`, `\|`, "|", `\|`)

func referenceTable(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return "It has no fields.\n"
	}
	var b strings.Builder
	for _, row := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows) {
		for _, cell := range row {
			b.WriteString("| " + asCell.Replace(cell) + when(cell != "", " "))
		}
		b.WriteString("|\n")
	}
	return b.String()
}
