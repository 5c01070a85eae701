package plugin

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var commentedField = regexp.MustCompile(`^( *)# \w+:( |$)`)

// uncomment takes the # off the field that begins at a line, and off the lines of its value.
func uncomment(lines []string, at int) []string {
	lines, indent := slices.Clone(lines), commentedField.FindStringSubmatch(lines[at])[1]
	for i := at; i < len(lines) && (i == at || strings.HasPrefix(lines[i], indent+"#  ") || strings.HasPrefix(lines[i], indent+"# - ")); i++ {
		lines[i] = indent + strings.TrimPrefix(lines[i], indent+"# ")
	}
	return lines
}

func TestTheExampleValidatesWithItsFieldsUncommented(t *testing.T) {
	const (
		secret = `{id: key, template: {apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: "${schema.spec.cred.password}"}}}`
		quota  = `{id: quota, template: {apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {cpu: '${schema.spec.?cpu.orValue("1")}'}}}}`
	)
	for _, c := range []struct {
		spec, resources string
		// fields counts those that are commented out.
		fields int
	}{
		{`name: string | required=true, cred: {user: string, password: string | default="hunter2"}`, secret, 1},
		{`cred: {user: string, password: string | default="hunter2"}`, secret, 1},
		{`a: string, b: {c: {d: integer}}`, "", 1},
		{`pair: Pair | required=true, other: 'Pair | default={"a":"b"}'`, "", 2},
		{`pairs: "[]Pair | required=true", more: "[]Pair"`, "", 2},
		{`a: integer | default=1, cpu: string, even: integer | validation="self % 2 == 0"`, quota, 2},
	} {
		graph := "---\n{apiVersion: kro.run/v1alpha1, kind: ResourceGraphDefinition, metadata: {name: app}, spec: {resources: [" + c.resources +
			"], schema: {apiVersion: v1, kind: App, types: {Pair: {a: string, b: integer}}, spec: {" + c.spec + "}}}}\n"
		_, example, _ := run(t, graph, "kubectl-rgd", "schema", "-f", "-")
		lines := strings.Split(example, "\n")
		variants, all := [][]string{lines}, lines
		for i, line := range lines {
			if commentedField.MatchString(line) {
				variants, all = append(variants, uncomment(lines, i)), uncomment(all, i)
			}
		}
		if len(variants)-1 != c.fields {
			t.Errorf("%s: want %d fields commented out, got\n%s", c.spec, c.fields, example)
		}
		for _, variant := range append(variants, all) {
			instance := strings.Join(variant, "\n")
			if code, stdout, stderr := run(t, graph+"---\n"+instance, "kubectl-rgd", "validate", "--strict", "-f", "-"); code != 0 {
				t.Errorf("%s:\n%s%s%s", c.spec, instance, stdout, stderr)
			}
		}
	}
}
