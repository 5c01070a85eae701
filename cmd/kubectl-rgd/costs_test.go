//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// What a case may use. Each needs a third of the time or less, and a cost that grows
// faster than the input passes it. Processor time hardly grows with the machine's load.
const (
	linearTime   = 10 * time.Second
	linearMemory = 600 << 20
)

// repeated joins n copies of a text, in which # is the number of the copy and ^ that of the one before.
func repeated(n int, text string) string {
	var b strings.Builder
	for i := 1; i <= n; i++ {
		b.WriteString(strings.ReplaceAll(strings.ReplaceAll(text, "#", fmt.Sprint(i)), "^", fmt.Sprint(i-1)))
	}
	return b.String()
}

// noteOf takes the insides of flow collections, and adds an instance.
func noteOf(schema, resources, spec string) string {
	return `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: note}
spec:
  schema: {apiVersion: v1, kind: Note, ` + schema + `}
  resources: [` + resources + `]
---
{apiVersion: kro.run/v1, kind: Note, metadata: {name: todo}, spec: {` + spec + "}}\n"
}

func nodeOfKind(id, apiVersion, kind, body string) string {
	return fmt.Sprintf("{id: %s, template: {apiVersion: %s, kind: %s, metadata: {name: '${schema.metadata.name}-%[1]s'},\n %[4]s}},", id, apiVersion, kind, body)
}

func TestNoCostGrowsFasterThanItsInput(t *testing.T) {
	t.Parallel()
	const (
		diff, validate = "diff --from old.yaml -f new.yaml", "validate -f new.yaml"
		password       = "spec: {password: 'string | default=hunter22'}"
		tooLarge       = `^new.yaml:\d+:\d+: .*the object grows past the size limit of 3 MiB`
		tooMany        = `^new.yaml:\d+:\d+: .*the object grows past the size limit of 50000 maps and lists`
	)
	page := func(id, data string) string { return nodeOfKind(id, "v1", "ConfigMap", "data: {"+data+"}") }
	thing := func(id, spec string) string { return nodeOfKind(id, "example.com/v1", "Thing", "spec: {"+spec+"}") }
	login := nodeOfKind("login", "v1", "Secret", "stringData: {p: '${schema.spec.password}'}")
	pod := func(env string) string {
		return nodeOfKind("pod", "v1", "Pod", "spec: {containers: [{name: a, image: a, env: ["+env+"]}]}")
	}
	graphTest := func(step string) string {
		return "---\n{apiVersion: kubectl-rgd/v1, kind: GraphTest, metadata: {name: t}, files: [old.yaml], cases: [{name: c, instance: {}, steps: [" + step + "]}]}"
	}
	// In an input, ~ reads "old" in one file and "new" in the other.
	for name, c := range map[string]struct {
		command, input string
		code           int
		output         string
	}{
		"changed keys": {diff, noteOf("", page("page", repeated(8000, "k#: ~#,\n")), ""), 1, `1 to update`},
		"unknown values": {diff, noteOf("", page("first", "")+page("page", repeated(8000, "k#: '~${first.metadata.uid}',\n")), ""),
			1, `1 to update`},
		"entries beside a secret": {diff, noteOf(password, login+pod(repeated(2000, "{name: ~#, value: ~#},\n")+"{name: P, value: '~${schema.spec.password}'}"), ""),
			1, `\(sensitive\)`},
		"keys of a Secret": {diff, noteOf("", nodeOfKind("login", "v1", "Secret", "stringData: {"+repeated(3000, "k#: ~-hunter22-#,\n")+"}"), ""),
			1, `\(sensitive\)`},
		"a repetitive secret": {diff, noteOf(password, login+page("page", "k: ~"+strings.Repeat("a", 400_000)), "password: "+strings.Repeat("a", 200_000)),
			1, `new\(sensitive\)`},
		"unknown fields": {validate, noteOf(password, "", repeated(15_000, "u#: 1,\n")), 1, `Found 15000 mistakes`},
		"items in a test": {"test new.yaml", noteOf("", pod(repeated(4000, "{name: E#},\n")), "") + graphTest(
			"{given: {pod: {spec: {containers: [{name: a, env: ["+repeated(1000, "{name: G#},\n")+"]}]}}},\n"+
				"expect: {objects: {pod: {spec: {containers: [{env: ["+repeated(1000, "{name: G#},\n")+"]}]}}}}}"), 0, `1 passed`},
		"a chain of nodes": {diff, noteOf("", page("n0", "k: ~")+repeated(1000, page("n#", "k: '${n^.data.k}'")), ""), 1, `1001 to update(?s:.*)limit of 50 passes|limit of 50 passes(?s:.*)1001 to update`},
		"instances and stand-ins": {diff, noteOf("", page("page", "k: '~${given.data.k}'")+
			"{id: given, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: s1}}}", "") + repeated(1000, "---\n{apiVersion: kro.run/v1, kind: Note, metadata: {name: i#}}\n") +
			repeated(5000, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: s#}, data: {k: v}}\n"), 1, `1001 to update`},
		"instances and selectors": {"render -f new.yaml", noteOf("", page("page", "k: '${string(size(given))}'")+
			"{id: given, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {selector: {matchLabels: {a: '${schema.metadata.name}'}}}}}", "") +
			repeated(4000, "---\n{apiVersion: kro.run/v1, kind: Note, metadata: {name: i#}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: s#, labels: {a: i#}}}\n"),
			0, `k: "1"\nkind: ConfigMap\nmetadata:\n  name: i4000-page`},
		"the teardown of a chain": {"test new.yaml", noteOf("", page("n0", "k: a")+repeated(4000, page("n#", "k: '${n^.data.k}'")), "") +
			graphTest("{expect: {state: ready}}, {delete: true, expect: {state: gone}}"), 0, `1 passed`},
		"required fields":        {"schema -f new.yaml", noteOf("spec: {"+repeated(10_000, "f#: string | required=true,\n")+"}", "", ""), 0, `f9999: example`},
		"typos among many names": {validate, noteOf("spec: {"+repeated(6000, "field#: string,\n")+"}", "", repeated(6000, "fiald#: a,\n")), 1, `did you mean "field1"\?(?s:.*)Found 6000 mistakes`},
		"typos among many types": {validate, noteOf("spec: {"+repeated(4000, "f#: Tipe#,\n")+"}, types: {"+repeated(4000, "Type#: {a: string},\n")+"}", "", ""),
			1, `did you mean "Type1"\?(?s:.*)Found 4000 mistakes`},
		"mistakes on one line":     {validate, noteOf("", "", repeated(8000, "u#: "+strings.Repeat("b", 40)+", ")), 1, `Found 8000 mistakes`},
		"rules of an example":      {"schema -f new.yaml", noteOf("spec: {"+repeated(1000, `f#: 'integer | required=true validation="self > 5"',`+"\n")+"}", "", ""), 0, `f1: 6`},
		"values of the wrong type": {validate, noteOf("spec: {m: 'map[string]string'}", "", "m: {"+repeated(12_000, "k#: #,\n")+"}"), 1, `Found 12000 mistakes`},
		"steps of a test": {"test new.yaml", noteOf("spec: {v: string}", page("page", "k: '${schema.spec.?v.orValue(\"\")}'"), "") +
			graphTest(repeated(1000, "{spec: {v: v#}, given: {page: {data: {g: g#}}}, expect: {state: ready}},\n")), 0, `1 passed`},

		"too many given items": {"test new.yaml", noteOf("", pod("{name: E}"), "") + graphTest(
			"{given: {pod: {spec: {containers: [{name: a, env: ["+repeated(4000, "{name: G#},\n")+"]}]}}}}"), 1, `past the limit of 1000 items in a given list`},
		"too many given patches": {"test new.yaml", noteOf("", page("page", "k: a"), "") + graphTest(repeated(2000, "{given: {page: {data: {g: g#}}}},\n")),
			1, `past the limit of 1000 given patches`},
		"types that double": {validate, noteOf("spec: {a: T40}, types: {T0: {a: string},"+repeated(40, "T#: {a: T^, b: T^},\n")+"}", "", ""),
			1, `^new.yaml:\d+:\d+: .*the schema grows past the limit of 20000 fields`},
		"lists that double": {validate, noteOf("spec: {a: T14}, types: {T0: {a: string},"+repeated(14, "T#: {a: '[]T^', b: 'map[string]T^'},\n")+"}", "", ""),
			1, `^new.yaml:\d+:\d+: .*the schema grows past the limit of 20000 fields`},
		"descriptions that double": {validate, noteOf("spec: {a: T10}, types: {T0: {a: 'string | description="+strings.Repeat("b", 4000)+"'},"+repeated(10, "T#: {a: T^, b: T^},\n")+"}", "", ""),
			1, `^new.yaml:\d+:\d+: .*the schema grows past 3 MiB`},
		"a type of an expression that doubles": {validate, noteOf("", page("page", "k: '${string(size([1]"+repeated(30, ".map(x, {x: x})")+"))}'"), ""),
			1, `^new.yaml:7:\d+: .*past the type size limit of 1000 maps`},
		"a value that doubles": {validate, noteOf("", thing("a", "k: '${[1]"+repeated(40, `.map(x, {"a": x, "b": x})`)+"}'"), ""), 1, tooMany},
		"nodes that double":    {validate, noteOf("", thing("n0", "a: b")+repeated(40, thing("n#", "a: '${n^.spec}', b: '${n^.spec}'")), ""), 1, tooMany},
		"a text that doubles":  {validate, noteOf("", page("n0", "k: a")+repeated(40, page("n#", "k: '${n^.data.k}${n^.data.k}'")), ""), 1, tooLarge},
		"optional nodes that double": {validate, noteOf("", strings.Replace(thing("n0", "a: b"), "template:", "includeWhen: ['${true}'], template:", 1)+
			repeated(40, thing("n#", "a: '${n^.spec}', b: '${n^.spec}'")), ""), 1, tooMany},
		"a type of an expression that deepens": {validate, noteOf("", thing("a", "k: '${[1]"+repeated(240, `.map(x, {"a": x, "b": x})`)+"}'"), ""),
			1, `^new.yaml:7:\d+: .*past the type depth limit of 64 levels`},
		"a graph that nests itself": {diff, noteOf("spec: {v: string}", repeated(3, nodeOfKind("n#", "kro.run/v1", "Note", "spec: {v: ~}")), ""),
			1, `^Not checked: Note default/todo nests graphs past the limit of 16 levels`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.Offline(t).Plain().WithEnv("GOGC=")
			s.Write("old.yaml", strings.ReplaceAll(c.input, "~", "old"))
			s.Write("new.yaml", strings.ReplaceAll(c.input, "~", "new"))
			// The shell's limit ends a command that would otherwise take the machine.
			limited := s.Command(strings.Fields(c.command)...)
			script := fmt.Sprintf(`ulimit -t %.0f && exec "$@"`, linearTime.Seconds())
			process := harness.StartProcess(t, s.Program("/bin/sh", append([]string{"-c", script, "sh"}, limited.Args...)...))
			r := process.Wait()

			state := process.Cmd.ProcessState
			used, memory := state.UserTime()+state.SystemTime(), peakMemory(state.SysUsage().(*syscall.Rusage))
			var own syscall.Rusage // a child's peak starts at its parent's
			harness.Check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
			if r.Code < 0 || used > linearTime || memory > max(linearMemory, peakMemory(&own)) {
				t.Fatalf("it took %v and %d MiB, and ended with %v", used, memory>>20, state)
			}
			t.Logf("%v, %d MiB", used, memory>>20)
			r.WantCode(c.code).WantStdout(c.output).NeverPrinted(`hunter22|a{100}`)
		})
	}
}
