package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubectl-rgd/kubectl-rgd/reconcile/internal/base/field"
)

func TestGating(t *testing.T) {
	g := mustCompile(t, "", pod("db"),
		configMap("user", "${db.metadata.name}", ""),
		configMap("far", "${user.data.k}", ""),
		configMap("spare", "${db.metadata.name}", "includeWhen: ['${schema.spec.number > 5}', '${1 / 0 == 1}']"),
		configMap("guarded", "${spare.?data.k.orValue(db.metadata.name)}", ""),
		configMap("gated", "", "includeWhen: ['${false}', '${has(db.status)}']"),
		configMap("empty", "", "includeWhen: ['${schema.spec.?flag}']"),
		configMap("lacking", "${schema.spec.other}", ""),
		external("ConfigMap", "absent", "name: iberia", ""))
	checkStates(t, g.Walk(t.Context(), instance(t, "number: 2"), echo(t, "db: {phase: Pending}")),
		`db NotReady: db.status.phase == "Running", is "Pending"`,
		"user Pending by db: waits for db",
		"far Pending by db: waits for db",
		"spare Excluded: includeWhen schema.spec.number > 5 is false (schema.spec.number is 2)",
		"guarded Excluded by spare: depends on spare, which is excluded",
		"gated Pending by db: waits for db",
		"empty Excluded: includeWhen schema.spec.?flag is false (schema.spec.flag is not set)",
		"lacking Pending: needs schema.spec.other, which is not set",
		"absent NotReady: ConfigMap default/iberia not found")
}

func TestReadinessIsExplained(t *testing.T) {
	for test, want := range map[string]string{
		`p.status.phase == "Running"`:                              `p NotReady: p.status.phase == "Running", is not set`,
		`has(p.status.podIP) && p.status.podIP != p.status.hostIP`: `p NotReady: has(p.status.podIP) && p.status.podIP != p.status.hostIP (p.status.podIP is not set, p.status.hostIP is "h")`,
		`p.status.conditions.exists(c, c.status == "True")`:        `p NotReady: p.status.conditions.exists(c, c.status == "True") (p.status.conditions is [Ready=False])`,
		`int(p.status.hostIP) > 0`:                                 `p Broken: readyWhen[0]: type conversion error from 'string' to 'int' (p.status.hostIP is "h")`,
	} {
		g := mustCompile(t, "", resource("Pod", "p", "", "readyWhen: ['${"+test+"}']"))
		r := g.Walk(t.Context(), instance(t, ""), echo(t, `p: {hostIP: h, conditions: [{type: Ready, status: "False"}]}`))
		checkStates(t, r, want)
		checkEqual(t, r.Nodes[0].BreaksLate, r.Nodes[0].State == Broken)
		checkEqual(t, r.Nodes[0].Path.String(), "spec.resources[0].readyWhen[0]")
	}
}

func TestAHardErrorStopsItsLevel(t *testing.T) {
	g := mustCompile(t, "", configMap("a", "", ""), configMap("b", "${string(1 / schema.spec.number)}", ""), configMap("c", "${a.data.k}", ""))
	r := g.Walk(t.Context(), instance(t, "number: 0"), WalkOptions{Child: func(_ context.Context, c Child) Observed {
		t.Errorf("%s was handed over", c.Node.ID)
		return Observed{}
	}})
	checkStates(t, r, "a Pending by b: not reached, as an expression of b failed",
		"b Broken: data.k: division by zero (schema.spec.number is 0)",
		"c Pending by b: not reached, as an expression of b failed")
}

func TestHardErrors(t *testing.T) {
	named := func(name, extra string) string {
		return resource("ConfigMap", "a", "metadata: {name: '"+name+"'}", extra)
	}
	for node, want := range map[string]string{
		configMap("a", "", "includeWhen: ['${schema.spec.flag}']"):                        "includeWhen needs schema.spec.flag, which is not set",
		named("${schema.spec.?text}", ""):                                                 "metadata.name is empty",
		named("${dyn(1)}", ""):                                                            "metadata.name: got integer, want string",
		named("${x}", "forEach: [{x: '${[\"p\", \"p\"]}'}]"):                              "two members are both ConfigMap default/p",
		named("${string(x + z)}", "forEach: [{x: &l '${lists.range(100000)}'}, {z: *l}]"): "forEach: 10000000000 members are past the collection limit of 1000; raise it with --collection-limit",
		named("${string(size(lists.range(100000000)))}", ""):                              "metadata.name: the expression is past the cost limit of 10000000; raise it with --cel-cost-limit",
	} {
		checkStates(t, mustCompile(t, "", node).Walk(t.Context(), instance(t, ""), echo(t, "")), "a Broken: "+want)
	}
}

func TestAFailedNodeHoldsOnlyItsDependents(t *testing.T) {
	g := mustCompile(t, "", configMap("a", "", ""), configMap("b", "${a.data.k}", ""), configMap("c", "", ""), external("Secret", "d", "selector: {}", ""))
	r := g.Walk(t.Context(), instance(t, ""), WalkOptions{Parallel: 4,
		Reference: func(context.Context, Reference) ([]Object, error) { return nil, errors.New("forbidden") },
		Child: func(_ context.Context, c Child) Observed {
			if c.Node.ID == "a" {
				return Observed{Err: errors.New("refused")}
			}
			return Observed{Object: c.Object}
		}})
	checkStates(t, r, "a Failed: refused", "b Pending by a: waits for a", "c Ready", "d Failed: forbidden")
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	g := mustCompile(t, "", configMap("a", "", ""), configMap("b", "", ""))
	r := g.Walk(ctx, instance(t, ""), WalkOptions{Child: func(_ context.Context, c Child) Observed {
		cancel()
		return Observed{Object: c.Object}
	}})
	checkStates(t, r, "a Ready", "b Failed: context canceled")
	checkEqual(t, r.Node("b").Rendered, false)
}

func TestCollections(t *testing.T) {
	g := mustCompile(t, "status: {names: '${pods.map(p, p.metadata.name)}'}", resource("Pod", "pods", "metadata: {name: '${x}${string(i)}'}",
		`forEach: [{x: '${schema.spec.list}'}, {i: '${[1, 2]}'}], readyWhen: ['${each.status.phase == "Running"}']`))
	options := echo(t, "p1: {phase: Running}, p2: {phase: Failed}, q2: {phase: Running}")
	options.Parallel = 3
	r := g.Walk(t.Context(), instance(t, "list: [p, q]"), options)
	checkStates(t, r, `pods NotReady: Pod default/p2: each.status.phase == "Running", is "Failed"; 2 of 4 are not ready`)
	checkEqual(t, r.Status(nil).Fields, Object{"names": []any{"p1", "p2", "q1", "q2"}})
	checkEqual(t, mapped(r.Nodes[0].Outcomes, func(m Outcome) string { return fmt.Sprint(m.Child.Index, m.Child.Size, m.Ready) }),
		[]string{"0 4 true", "1 4 false", "2 4 false", "3 4 true"})

	r = g.Walk(t.Context(), instance(t, "list: []"), options)
	checkStates(t, r, "pods Ready")
	checkEqual(t, r.Status(nil).Fields, Object{"names": []any{}})
}

func TestReferences(t *testing.T) {
	g := mustCompile(t, "", external("ConfigMap", "one", "name: '${schema.spec.text}'", ""), external("Namespace", "wide", "name: w", ""),
		external("ConfigMap", "many", "selector: {matchLabels: {app: '${schema.metadata.name}'}}", ""),
		external("ConfigMap", "all", "namespace: other, selector: {}", ""),
		configMap("sum", "${one.data.k + string(size(many))}", ""))
	var asked []string
	options := echo(t, "")
	options.Reference = func(_ context.Context, ref Reference) ([]Object, error) {
		asked = append(asked, fmt.Sprintf("%s/%s/%v", ref.Namespace, ref.Name, ref.Selector))
		return []Object{parse(t, "data: {k: v}")}, nil
	}
	r := g.Walk(t.Context(), instance(t, "text: t"), options)
	checkEqual(t, asked, []string{"default/t/<nil>", "/w/<nil>", "//app=shop", "other//"})
	checkEqual(t, rendered(r, "sum", "data", "k"), []any{"v1"})
}

func TestOmitAndOrigin(t *testing.T) {
	g := mustCompile(t, "", resource("Pod", "p", `spec: {hostname: '${omit()}', subdomain: '${schema.spec.?other}',
		containers: [{name: c, args: ['${omit()}', fixed, 'v${schema.spec.text}']}]}`, ""))
	child := g.Walk(t.Context(), instance(t, "text: t"), echo(t, "")).Nodes[0].Outcomes[0].Child
	checkEqual(t, child.Object, parse(t, `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: default},
		spec: {subdomain: null, containers: [{name: c, args: [fixed, vt]}]}}`))
	args := field.Keys("spec", "containers").Index(0).Key("args")
	written := slices.Concat(resourcesPath.Index(0).Key("template"), args)
	checkEqual(t, child.Origin(args.Index(0)), Origin{Path: written.Index(1)})
	checkEqual(t, child.Origin(args.Index(1)), Origin{Path: written.Index(2), Expression: "v${schema.spec.text}",
		Inputs: []Input{{Name: "schema.spec.text", Value: `"t"`, Variable: "schema"}}, ReadsInstance: true})
}

// forecast observes each child with an unknown status.
func forecast(_ context.Context, c Child) Observed {
	return Observed{Object: field.Keys("status").With(c.Object, field.Unknown), Forecast: true}
}

func TestForecasts(t *testing.T) {
	g := mustCompile(t, "status: {ip: '${free.status.podIP}'}", resource("Pod", "free", "", ""), pod("db"),
		configMap("value", "${free.?status.podIP.orValue('none')}", ""),
		resource("ConfigMap", "named", "metadata: {name: '${free.status.podIP}'}", ""),
		configMap("maybe", "", "includeWhen: ['${has(free.status.podIP)}']"),
		configMap("never", "", "includeWhen: ['${has(free.status.podIP)}', '${false}']"),
		resource("ConfigMap", "several", "metadata: {name: '${x.ip}'}", "forEach: [{x: '${free.status.podIPs}'}]"),
		configMap("after", "${db.metadata.name}", ""))
	r := g.Walk(t.Context(), instance(t, ""), WalkOptions{Child: forecast})
	checkStates(t, r, "free Ready", `db NotReady: db.status.phase == "Running" is known after apply`, "value Ready",
		"named Deferred: metadata.name is known after apply",
		"maybe Deferred: includeWhen has(free.status.podIP) is known after apply",
		"never Excluded: includeWhen false is false",
		"several Deferred: forEach free.status.podIPs is known after apply",
		"after Deferred by db: waits for db, whose readiness is known after apply")
	checkEqual(t, r.Node("db").Undecided, true)
	checkEqual(t, r.Node("value").Outcomes[0].Child.Unknown, []field.Path{field.Keys("data", "k")})
	checkEqual(t, r.Status(nil).Fields, Object{"ip": field.Unknown})
}

func TestSpeculation(t *testing.T) {
	g := mustCompile(t, "", pod("db"), external("ConfigMap", "absent", "name: x", ""), configMap("bad", "${string(1 / 0)}", ""),
		resource("ConfigMap", "user", "data: {name: '${db.metadata.name}', ip: '${db.status.?podIP.orValue(\"\")}', node: '${db.spec.nodeName}'}", ""),
		configMap("far", "${user.data.name}", ""),
		configMap("blind", "${absent.data.k + bad.data.k}", ""),
		configMap("lacking", "${db.metadata.name + schema.spec.other}", ""))
	options := echo(t, "db: {phase: Pending}")
	options.Speculate = true
	r := g.Walk(t.Context(), instance(t, ""), options)
	checkStates(t, r, `db NotReady: db.status.phase == "Running", is "Pending"`, "absent NotReady: ConfigMap default/x not found",
		"bad Broken: data.k: division by zero", "user Ready held by db", "far Ready held by db", "blind Ready held by absent",
		"lacking Pending held by db: needs schema.spec.other, which is not set")
	checkEqual(t, rendered(r, "user", "data"), []any{Object{"name": "db", "ip": field.Unknown, "node": field.Unknown}})
	checkEqual(t, rendered(r, "far", "data", "k"), []any{"db"})
	checkEqual(t, rendered(r, "blind", "data", "k"), []any{field.Unknown})
}

// In any graph, each child reaches the callback once and after its dependencies, and the result does not depend on Parallel.
func TestRandomGraphs(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var resources []string
		for i := range rapid.IntRange(1, 8).Draw(rt, "nodes") {
			value := "v"
			for j := range i {
				if rapid.Bool().Draw(rt, "edge") {
					value += fmt.Sprintf("${n%d.data.k}", j)
				}
			}
			extra := rapid.SampledFrom([]string{"", "", "", "includeWhen: ['${false}']", "readyWhen: ['${false}']"}).Draw(rt, "extra")
			resources = append(resources, configMap(fmt.Sprint("n", i), value, extra))
		}
		g := mustCompile(t, "", rapid.Permutation(resources).Draw(rt, "order")...)
		var seen sync.Map
		parallel := g.Walk(t.Context(), instance(t, ""), WalkOptions{Parallel: 4, Child: func(_ context.Context, c Child) Observed {
			_, twice := seen.LoadOrStore(c.Node.ID, true)
			if twice || slices.ContainsFunc(c.Node.DependsOn, func(id string) bool { _, ok := seen.Load(id); return !ok }) {
				return Observed{Err: errors.New("out of turn")}
			}
			return Observed{Object: c.Object}
		}})
		for i, want := range g.Walk(t.Context(), instance(t, ""), echo(t, "")).Nodes {
			if got := parallel.Nodes[i]; got.State != want.State || got.Why != want.Why {
				rt.Fatalf("%s is %v (%s), want %v (%s)", got.Node.ID, got.State, got.Why, want.State, want.Why)
			}
		}
	})
}

func TestWaitsOn(t *testing.T) {
	sources := []string{
		resource("Pod", "db", "", ""), resource("Pod", "mydb", "", ""), resource("Pod", "up", "", ""), pod("slow"),
		resource("Pod", "pods", "metadata: {name: 'p${i}'}", "forEach: [{i: '${[\"a\"]}'}]"),
	}
	for _, c := range []struct {
		value, extra string
		state        State
		want         []string
	}{
		{"${up.status.podIP}", "", Ready, nil},
		{"${db.status.podIP}", "", Pending, []string{"db"}},
		{"${db.metadata.name}-${mydb.status.podIP}", "", Pending, []string{"mydb"}},
		{"${up.status.podIP}-${db.status.podIP}", "", Pending, []string{"db"}},
		{"${pods[0].status.podIP}", "", Pending, []string{"pods"}},
		{"${pods.map(p, p.status.podIP + up.kind + up.apiVersion)[0]}", "", Pending, []string{"pods", "up"}},
		{"", `includeWhen: ['${db.status.phase == "Running"}']`, Pending, []string{"db"}},
		{"${db.metadata.name}-${schema.spec.other}", "", Pending, nil},
		{"${slow.status.podIP}", "", Pending, nil},
		{"", `readyWhen: ['${user.data.absent == "x"}']`, NotReady, nil},
		{"${string(1 / (size(db.kind) - 3))}", "", Broken, nil},
	} {
		t.Run(c.value+c.extra, func(t *testing.T) {
			g := mustCompile(t, "", append(slices.Clip(sources), configMap("user", c.value, c.extra))...)
			user := g.Walk(t.Context(), instance(t, ""), echo(t, "up: {podIP: here}")).Node("user")
			checkEqual(t, user.State, c.state)
			checkEqual(t, user.WaitsOn, c.want)
		})
	}
}
