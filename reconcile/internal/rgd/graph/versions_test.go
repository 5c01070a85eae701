package graph

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/dialect"
)

var older, newer = dialect.All[0], dialect.All[2]

func annotated(annotations string) string {
	return resource("ConfigMap", "a", "metadata: {name: a, annotations: {"+annotations+"}}", "")
}

func TestWhatEachKroVersionAccepts(t *testing.T) {
	const takes, warns, refuses = "takes", "warns", "refuses"
	verdict := func(rgd Object, versions ...*dialect.Dialect) string {
		options := builtinKinds
		options.KroVersions = versions
		switch g, problems := Compile(rgd, options); {
		case g == nil:
			return refuses
		case len(problems) > 0:
			return warns
		}
		return takes
	}
	for _, c := range []struct {
		schema    string
		resources []string
		// want holds the verdict of each version, oldest first.
		want string
	}{
		{"plural: appz", nil, "refuses refuses takes takes"},
		{"plural: Appz", nil, "refuses refuses refuses refuses"},
		{"shortNames: [ap], categories: [all]", nil, "refuses takes takes takes"},
		{"metadata: {validation: {name: 'maxLength=9 pattern=^a'}}", nil, "refuses refuses takes takes"},
		{"metadata: {validation: {name: 'default=a'}}", nil, "refuses refuses refuses refuses"},
		{"metadata: {validation: {name: 'string | maxLength=9'}}", nil, "refuses refuses refuses refuses"},
		{"status: {n: '${uint(schema.spec.number)}'}", nil, "warns warns warns warns"},
		{"spec: {a: 'string | selectable=true'}", nil, "refuses refuses refuses takes"},
		{"validation: {spec: anything}", nil, "refuses refuses refuses takes"},
		{"apiVersion: v2, previousVersions: [{apiVersion: v1}]", nil, "refuses refuses refuses warns"},
		{"apiVersion: v2, previousVersions: [{apiVersion: v3}]", nil, "refuses refuses refuses refuses"},
		{"apiVersion: v2, previousVersions: [{apiVersion: v1}, {apiVersion: v1}]", nil, "refuses refuses refuses refuses"},
		{"apiVersion: v2, previousVersions: [{apiVersion: v1, status: {a: '${a}'}}]", nil, "refuses refuses refuses refuses"},
		{"", of(configMap("a", "${json.encode({}.deepMerge({}))}", "")), "refuses takes takes takes"},
		{"", of(configMap("a", "${json.encode(schema.spec)}", "")), "refuses warns takes takes"},
		{"", of(configMap("a", "${json.encode([schema.metadata.labels])}", "")), "refuses warns takes takes"},
		{"", of(configMap("a", "${json.encode([schema.spec.text])}", "")), "refuses takes takes takes"},
		{"", of(configMap("a", "${'}'}", "")), "refuses refuses takes takes"},
		{"", of(configMap("a", "${ never closed", "")), "takes takes refuses refuses"},
		{"", of(configMap("graphengine", "", "")), "takes takes refuses refuses"},
		{"", of(annotated("kro.run/x: b")), "takes refuses refuses refuses"},
		{"", of(annotated("internal.kro.run/x: b")), "takes refuses refuses refuses"},
		{"", of(annotated("kro.run/deletion-policy: Orphaned")), "warns refuses warns warns"},
		{"", of(annotated("kro.run/deletion-policy: '${schema.spec.text}'")), "warns refuses warns warns"},
		{"", of(annotated("kro.run/deletion-policy: Delete")), "takes refuses warns warns"},
		{"", of(annotated("kro.run/deletion-policy: Keep")), "takes refuses refuses refuses"},
		{"", of(external("ConfigMap", "a", `selector: '${{"matchLabels": {"a": "b"}}}'`, "")), "refuses takes takes takes"},
		{"", of(external("ConfigMap", "a", "selector: {matchLabels: '${schema.metadata.labels}'}", "")), "refuses takes takes takes"},
		{"", of(external("ConfigMap", "a", "selector: '${schema.spec.text}'", "")), "refuses refuses refuses refuses"},
		{"", of(external("Secret", "a", "name: a", ""), resource("Secret", "b", "data: {k: '${a.data.k}'}", "")), "takes warns warns warns"},
	} {
		rgd, want := definition(t, c.schema, c.resources...), strings.Fields(c.want)
		// If no version is asked for, a disagreement is a warning.
		if len(slices.Compact(slices.Clone(want))) == 1 {
			want = append(want, want[0])
		} else {
			want = append(want, warns)
		}
		got := append(mapped(dialect.All, func(kro *dialect.Dialect) string { return verdict(rgd, kro) }), verdict(rgd))
		if !slices.Equal(got, want) {
			t.Errorf("%s %s: got %v, want %v", c.schema, c.resources, got, want)
		}
	}
}

func TestThePluralAndTheNameRuleReachTheCRD(t *testing.T) {
	g := mustCompile(t, `plural: appz, metadata: {validation: {name: 'minLength=2 pattern=^a validation="self != ''ab''"'}}`)
	crd := g.CRD()
	name := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["metadata"].Properties["name"]
	checkEqual(t, []string{crd.Name, crd.Spec.Names.Plural, g.Kind().Plural}, []string{"appz.kro.run", "appz", "appz"})
	checkEqual(t, fmt.Sprintln(name.Type, *name.MinLength, name.Pattern, name.XValidations[0].Rule), "string 2 ^a self != 'ab'\n")
}

func TestASelectorFromOneExpression(t *testing.T) {
	g := mustCompile(t, "spec: {selector: object}", external("ConfigMap", "a", "selector: '${schema.spec.selector}'", ""))
	for written, want := range map[string]string{
		"{matchLabels: {a: b}, matchExpressions: [{key: c, operator: Exists}]}": "selects a=b,c.",
		"{}":                      "selects .",
		"{a: b}":                  "the selector is not valid",
		"{matchLabels: [a]}":      "the selector is not valid",
		"{matchLabels: {a: ' '}}": "the selector is not valid",
	} {
		var got string
		r := g.Walk(t.Context(), instance(t, "selector: "+written), WalkOptions{Reference: func(_ context.Context, ref Reference) ([]Object, error) {
			got = "selects " + ref.Selector.String() + "."
			return nil, nil
		}})
		if node := r.Node("a"); node.State == Broken {
			got = node.Why
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", written, got, want)
		}
	}
}

func TestAWalkByKroVersion(t *testing.T) {
	for name, c := range map[string]struct {
		resources    []string
		older, newer string
	}{
		"an expression fails": {
			of(configMap("a", "${string(1 / schema.spec.number)}", ""), configMap("b", "", ""), configMap("c", "${b.data.k}", ""), configMap("d", "${a.data.k}", "")),
			"Broken Pending Pending Pending", "Broken Ready Ready Pending",
		},
		"includeWhen reads an absent field": {
			of(configMap("a", "", "includeWhen: ['${schema.spec.text == \"\"}']"), configMap("b", "", "")),
			"Broken Pending", "Pending Ready",
		},
		"includeWhen is false behind what is not ready": {
			of(pod("a"), configMap("b", "${a.metadata.name}", "includeWhen: ['${schema.spec.flag}']")),
			"NotReady Excluded", "NotReady Pending",
		},
		"includeWhen is an empty optional": {
			of(configMap("a", "", "includeWhen: ['${schema.spec.?text.optMap(x, true)}']")), "Excluded", "Excluded",
		},
	} {
		g := mustCompile(t, "", c.resources...)
		for kro, want := range map[*dialect.Dialect]string{older: c.older, newer: c.newer} {
			options := echo(t, "")
			options.KroVersion = kro
			states := mapped(g.Walk(t.Context(), instance(t, "number: 0, flag: false"), options).Nodes, func(n NodeResult) string { return n.State.String() })
			if got := strings.Join(states, " "); got != want {
				t.Errorf("%s, with %s: got %s, want %s", name, kro, got, want)
			}
		}
	}
}

func TestTheStatusOfAnExcludedNode(t *testing.T) {
	const off = "includeWhen: ['${schema.spec.flag}']"
	g := mustCompile(t, `status: {has: '${has(b.data)}', or: '${b.?data.v.orValue("x")}', direct: '${b.data.v}', many: '${size(c)}'}`,
		configMap("b", "", off), resource("ConfigMap", "c", "metadata: {name: '${x}'}", eachOfList+", "+off))
	for kro, want := range map[*dialect.Dialect]Object{older: {}, newer: {"has": false, "or": "x"}} {
		options := echo(t, "")
		options.KroVersion = kro
		status := g.Walk(t.Context(), instance(t, "flag: false"), options).Status(nil)
		checkEqual(t, fmt.Sprint(status.Fields, status.Err), fmt.Sprint(want, nil))
	}
}

func TestTheStatusOfAWaitingNode(t *testing.T) {
	g := mustCompile(t, `status: {has: '${has(b.data)}', or: '${b.?data.v.orValue("x")}', direct: '${b.data.v}'}`,
		configMap("a", "", "readyWhen: ['${has(a.data.never)}']"), resource("ConfigMap", "b", "metadata: {name: '${a.metadata.name}-b'}", ""))
	for kro, want := range map[*dialect.Dialect]Object{older: {}, newer: {"has": false, "or": "x"}} {
		options := echo(t, "")
		options.KroVersion = kro
		status := g.Walk(t.Context(), instance(t, "flag: false"), options).Status(nil)
		checkEqual(t, fmt.Sprint(status.Fields, status.Err), fmt.Sprint(want, nil))
	}
}
