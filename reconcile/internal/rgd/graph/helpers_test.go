package graph

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/k8s/kinds"
)

// TestMain seeds the property tests, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func parse(t testing.TB, text string) Object {
	t.Helper()
	var object Object
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return object
}

var builtinKinds = Options{Kinds: func(gvk schema.GroupVersionKind) *kinds.Kind {
	kind, _ := kinds.Builtin(gvk)
	return kind
}}

// definition wraps resources in flow style. schemaFields are laid over a schema
// with a few fields of each type.
func definition(t testing.TB, schemaFields string, resources ...string) Object {
	t.Helper()
	declared := parse(t, `{apiVersion: v1, kind: App, types: {User: {name: string, password: string}}, spec: {
		text: string, other: string, number: integer, flag: boolean, list: "[]string", users: "[]User"}}`)
	maps.Copy(declared, parse(t, "{"+schemaFields+"}"))
	return Object{"metadata": Object{"name": "app"}, "spec": Object{"schema": declared,
		"resources": mapped(resources, func(r string) any { return parse(t, r) })}}
}

// resource writes a node of a core kind, named after its id.
func resource(kind, id, body, extra string) string {
	if !strings.HasPrefix(body, "metadata") {
		body = "metadata: {name: " + id + "}, " + body
	}
	return fmt.Sprintf("{id: %s, template: {apiVersion: v1, kind: %s, %s}, %s}", id, kind, body, extra)
}

// configMap writes a node with one value.
func configMap(id, value, extra string) string {
	return resource("ConfigMap", id, "data: {k: "+strconv.Quote(value)+"}", extra)
}

func external(kind, id, metadata, extra string) string {
	return fmt.Sprintf("{id: %s, externalRef: {apiVersion: v1, kind: %s, metadata: {%s}}, %s}", id, kind, metadata, extra)
}

// pod writes a node that is ready when it runs.
func pod(id string) string {
	return resource("Pod", id, "", `readyWhen: ['${`+id+`.status.phase == "Running"}']`)
}

func mustCompile(t testing.TB, schemaFields string, resources ...string) *Graph {
	t.Helper()
	g, problems := Compile(definition(t, schemaFields, resources...), builtinKinds)
	if g == nil {
		t.Fatalf("Compile: %+v", problems)
	}
	return g
}

func instance(t testing.TB, spec string) Object {
	return parse(t, "{apiVersion: kro.run/v1, kind: App, metadata: {name: shop, namespace: default}, spec: {"+spec+"}}")
}

// echo observes each child as rendered, with the status given for its name.
func echo(t testing.TB, statuses string) WalkOptions {
	byName := parse(t, "{"+statuses+"}")
	return WalkOptions{Child: func(_ context.Context, c Child) Observed {
		if status := byName[field.At[string](c.Object, "metadata", "name")]; status != nil {
			return Observed{Object: field.Keys("status").With(c.Object, status)}
		}
		return Observed{Object: c.Object}
	}}
}

func checkStates(t *testing.T, r *Result, want ...string) {
	t.Helper()
	checkEqual(t, mapped(r.Nodes, func(n NodeResult) string {
		line := n.Node.ID + " " + n.State.String()
		for _, part := range [][2]string{{" by ", n.BlockedBy}, {" held by ", n.HeldBy}, {": ", n.Why}} {
			if part[1] != "" {
				line += part[0] + part[1]
			}
		}
		return line
	}), want)
}

func checkEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// rendered returns a field of each of a node's children.
func rendered(r *Result, id string, keys ...string) []any {
	return mapped(r.Node(id).Outcomes, func(m Outcome) any { return field.At[any](m.Child.Object, keys...) })
}
