package view

import (
	"io"
	"slices"
	"strings"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// SchemaExample writes an example instance with a comment on each field. Optional fields are commented out.
func SchemaExample(w io.Writer, api *api.InstanceAPI) error {
	lines := slices.Concat(yamlLines("apiVersion", api.APIVersion), yamlLines("kind", api.Kind), yamlLines("metadata", api.Example["metadata"]))
	spec := api.Schema.Properties["spec"]
	lines = append(lines, memberLines("spec", &spec, api.Example, api.Full)...)
	return write(w, strings.Join(lines, "\n")+"\n")
}

func yamlLines(key string, value any) []string {
	return strings.Split(strings.TrimSuffix(valueYAML(map[string]any{key: value}), "\n"), "\n")
}

// fieldLines returns the YAML lines for the fields of an object. value holds the fields that are set, and full holds every field.
func fieldLines(s *fieldSchema, value, full map[string]any) (lines []string) {
	names, required := fieldNames(s)
	for _, name := range names {
		inner := s.Properties[name]
		for text := range strings.Lines(inner.Description) {
			lines = append(lines, strings.TrimSpace("# "+Escape(strings.TrimSuffix(text, "\n"))))
		}
		isRequired := required.Has(name) && inner.Default == nil
		facts := []string{typeName(&inner), when(isRequired, "required"), when(defaultOf(&inner) != "", "default "+defaultOf(&inner))}
		if about := join("; ", append(facts, constraints(&inner, func(code string) string { return code })...)...); about != "object" || len(inner.Properties) == 0 {
			lines = append(lines, "# "+Escape(about))
		}
		lines = append(lines, memberLines(name, &inner, value, full)...)
	}
	return lines
}

// memberLines returns the YAML lines for one field of an object, commented out unless the field is set.
func memberLines(name string, s *fieldSchema, value, full map[string]any) []string {
	if own, isSet := value[name]; isSet {
		return entryLines(name, s, own, full[name])
	} else if full[name] == nil {
		return nil
	}
	return prefixed("# ", "# ", entryLines(name, s, full[name], full[name]))
}

func entryLines(name string, s *fieldSchema, value, full any) []string {
	fields, _ := value.(map[string]any)
	all, _ := full.(map[string]any)
	items, _ := value.([]any)
	allItems, _ := full.([]any)
	head := yamlLines(name, map[string]any{})
	opening := slices.Concat(head[:len(head)-1], []string{strings.TrimSuffix(head[len(head)-1], " {}")})

	switch element := elementOf(s); {
	case len(s.Properties) > 0 && len(fields) > 0:
		return append(opening, prefixed("  ", "  ", fieldLines(s, fields, all))...)
	case len(items) == 1 && len(allItems) == 1 && s.Default == nil && len(element.Properties) > 0:
		first, _ := items[0].(map[string]any)
		whole, _ := allItems[0].(map[string]any)
		if len(first) > 0 {
			return append(opening, prefixed("  - ", "    ", fieldLines(element, first, whole))...)
		}
	}
	return yamlLines(name, value)
}

func prefixed(first, rest string, lines []string) []string {
	for i := range lines {
		lines[i], first = first+lines[i], rest
	}
	return lines
}
