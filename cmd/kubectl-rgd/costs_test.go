//go:build unix

package main_test

import (
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// What a case may use. Each needs a third of the time or less.
// Processor time hardly grows with the machine's load.
const (
	timeCap   = 10 * time.Second
	memoryCap = 600 << 20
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

const (
	diffCommand, validateCommand = "diff --from old.yaml -f new.yaml", "validate -f new.yaml"
	password                     = "spec: {password: 'string | default=hunter22'}"
	tooLarge                     = `^new.yaml:\d+:\d+: .*the object grows past the size limit of 3 MiB`
	tooMany                      = `^new.yaml:\d+:\d+: .*the object grows past the size limit of 50000 maps and lists`
)

func page(id, data string) string { return nodeOfKind(id, "v1", "ConfigMap", "data: {"+data+"}") }

func thing(id, spec string) string {
	return nodeOfKind(id, "example.com/v1", "Thing", "spec: {"+spec+"}")
}

var login = nodeOfKind("login", "v1", "Secret", "stringData: {p: '${schema.spec.password}'}")

func pod(env string) string {
	return nodeOfKind("pod", "v1", "Pod", "spec: {containers: [{name: a, image: a, env: ["+env+"]}]}")
}

func graphTest(step string) string {
	return "---\n{apiVersion: kubectl-rgd/v1, kind: GraphTest, metadata: {name: t}, files: [old.yaml], cases: [{name: c, instance: {}, steps: [" + step + "]}]}"
}

// A costCase is a command on a large input. In the input, ~ reads "old" in old.yaml and "new" in new.yaml.
type costCase struct {
	command, input string
	code           int
	output         string
}

// growingCases returns inputs whose cost must grow no faster than they do. Their size is divided by shrink.
func growingCases(shrink int) map[string]costCase {
	n := func(size int) int { return size / shrink }
	found := func(size int) string { return fmt.Sprintf("Found %d mistakes", n(size)) }
	return map[string]costCase{
		"changed keys": {diffCommand, noteOf("", page("page", repeated(n(8000), "k#: ~#,\n")), ""), 1, `1 to update`},
		"unknown values": {diffCommand, noteOf("", page("first", "")+page("page", repeated(n(8000), "k#: '~${first.metadata.uid}',\n")), ""),
			1, `1 to update`},
		"entries beside a secret": {diffCommand, noteOf(password, login+pod(repeated(n(2000), "{name: ~#, value: ~#},\n")+"{name: P, value: '~${schema.spec.password}'}"), ""),
			1, `\(sensitive\)`},
		"keys of a Secret": {diffCommand, noteOf("", nodeOfKind("login", "v1", "Secret", "stringData: {"+repeated(n(3000), "k#: ~-hunter22-#,\n")+"}"), ""),
			1, `\(sensitive\)`},
		"a repetitive secret": {diffCommand, noteOf(password, login+page("page", "k: ~"+strings.Repeat("a", n(400_000))), "password: "+strings.Repeat("a", n(200_000))),
			1, `new\(sensitive\)`},
		"unknown fields": {validateCommand, noteOf(password, "", repeated(n(15_000), "u#: 1,\n")), 1, found(15_000)},
		"items in a test": {"test new.yaml", noteOf("", pod(repeated(n(4000), "{name: E#},\n")), "") + graphTest(
			"{given: {pod: {spec: {containers: [{name: a, env: ["+repeated(n(1000), "{name: G#},\n")+"]}]}}},\n"+
				"expect: {objects: {pod: {spec: {containers: [{env: ["+repeated(n(1000), "{name: G#},\n")+"]}]}}}}}"), 0, `1 passed`},
		"a chain of nodes": {diffCommand, noteOf("", page("n0", "k: ~")+repeated(n(1000), page("n#", "k: '${n^.data.k}'")), ""), 1, fmt.Sprintf(`limit of 50 passes(?s:.*)\b%d to update`, n(1000)+1)},
		"instances and stand-ins": {diffCommand, noteOf("", page("page", "k: '~${given.data.k}'")+
			"{id: given, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: s1}}}", "") + repeated(n(1000), "---\n{apiVersion: kro.run/v1, kind: Note, metadata: {name: i#}}\n") +
			repeated(n(5000), "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: s#}, data: {k: v}}\n"), 1, fmt.Sprintf(`\b%d to update`, n(1000)+1)},
		"instances and selectors": {"render -f new.yaml", noteOf("", page("page", "k: '${string(size(given))}'")+
			"{id: given, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {selector: {matchLabels: {a: '${schema.metadata.name}'}}}}}", "") +
			repeated(n(4000), "---\n{apiVersion: kro.run/v1, kind: Note, metadata: {name: i#}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: s#, labels: {a: i#}}}\n"),
			0, fmt.Sprintf(`k: "1"\nkind: ConfigMap\nmetadata:\n  name: i%d-page`, n(4000))},
		"the teardown of a chain": {"test new.yaml", noteOf("", page("n0", "k: a")+repeated(n(4000), page("n#", "k: '${n^.data.k}'")), "") +
			graphTest("{expect: {state: ready}}, {delete: true, expect: {state: gone}}"), 0, `1 passed`},
		"required fields":        {"schema -f new.yaml", noteOf("spec: {"+repeated(n(10_000), "f#: string | required=true,\n")+"}", "", ""), 0, fmt.Sprintf(`f%d: example`, n(10_000)-1)},
		"typos among many names": {validateCommand, noteOf("spec: {"+repeated(n(6000), "field#: string,\n")+"}", "", repeated(n(6000), "fiald#: a,\n")), 1, `did you mean "field1"\?(?s:.*)` + found(6000)},
		"typos among many types": {validateCommand, noteOf("spec: {"+repeated(n(4000), "f#: Tipe#,\n")+"}, types: {"+repeated(n(4000), "Type#: {a: string},\n")+"}", "", ""),
			1, `did you mean "Type1"\?(?s:.*)` + found(4000)},
		"mistakes on one line":     {validateCommand, noteOf("", "", repeated(n(8000), "u#: "+strings.Repeat("b", 40)+", ")), 1, found(8000)},
		"rules of an example":      {"schema -f new.yaml", noteOf("spec: {"+repeated(n(1000), `f#: 'integer | required=true validation="self > 5"',`+"\n")+"}", "", ""), 0, `f1: 6`},
		"values of the wrong type": {validateCommand, noteOf("spec: {m: 'map[string]string'}", "", "m: {"+repeated(n(12_000), "k#: #,\n")+"}"), 1, found(12_000)},
		"steps of a test": {"test new.yaml", noteOf("spec: {v: string}", page("page", "k: '${schema.spec.?v.orValue(\"\")}'"), "") +
			graphTest(repeated(n(1000), "{spec: {v: v#}, given: {page: {data: {g: g#}}}, expect: {state: ready}},\n")), 0, `1 passed`},
	}
}

// limitedCases returns inputs that would take the machine, if no named limit stopped them.
func limitedCases() map[string]costCase {
	return map[string]costCase{
		"too many given items": {"test new.yaml", noteOf("", pod("{name: E}"), "") + graphTest(
			"{given: {pod: {spec: {containers: [{name: a, env: ["+repeated(4000, "{name: G#},\n")+"]}]}}}, expect: {state: ready}}"), 1, `a given list is past the limit of 1000 items`},
		"too many given patches": {"test new.yaml", noteOf("", page("page", "k: a"), "") + graphTest(repeated(2000, "{given: {page: {data: {g: g#}}}, expect: {state: ready}},\n")),
			1, `past the limit of 1000 given patches`},
		"types that double": {validateCommand, noteOf("spec: {a: T40}, types: {T0: {a: string},"+repeated(40, "T#: {a: T^, b: T^},\n")+"}", "", ""),
			1, `^new.yaml:\d+:\d+: .*the schema grows past the limit of 20000 fields`},
		"lists that double": {validateCommand, noteOf("spec: {a: T14}, types: {T0: {a: string},"+repeated(14, "T#: {a: '[]T^', b: 'map[string]T^'},\n")+"}", "", ""),
			1, `^new.yaml:\d+:\d+: .*the schema grows past the limit of 20000 fields`},
		"descriptions that double": {validateCommand, noteOf("spec: {a: T10}, types: {T0: {a: 'string | description="+strings.Repeat("b", 4000)+"'},"+repeated(10, "T#: {a: T^, b: T^},\n")+"}", "", ""),
			1, `^new.yaml:\d+:\d+: .*the schema grows past 3 MiB`},
		"a type of an expression that doubles": {validateCommand, noteOf("", page("page", "k: '${string(size([1]"+repeated(30, ".map(x, {x: x})")+"))}'"), ""),
			1, `^new.yaml:7:\d+: .*past the type size limit of 1000 maps`},
		"a value that doubles": {validateCommand, noteOf("", thing("a", "k: '${[1]"+repeated(40, `.map(x, {"a": x, "b": x})`)+"}'"), ""), 1, tooMany},
		"nodes that double":    {validateCommand, noteOf("", thing("n0", "a: b")+repeated(40, thing("n#", "a: '${n^.spec}', b: '${n^.spec}'")), ""), 1, tooMany},
		"a text that doubles":  {validateCommand, noteOf("", page("n0", "k: a")+repeated(40, page("n#", "k: '${n^.data.k}${n^.data.k}'")), ""), 1, tooLarge},
		"optional nodes that double": {validateCommand, noteOf("", strings.Replace(thing("n0", "a: b"), "template:", "includeWhen: ['${true}'], template:", 1)+
			repeated(40, thing("n#", "a: '${n^.spec}', b: '${n^.spec}'")), ""), 1, tooMany},
		"a type of an expression that deepens": {validateCommand, noteOf("", thing("a", "k: '${[1]"+repeated(240, `.map(x, {"a": x, "b": x})`)+"}'"), ""),
			1, `^new.yaml:7:\d+: .*past the type depth limit of 64 levels`},
		"a graph that nests itself": {diffCommand, noteOf("spec: {v: string}", repeated(3, nodeOfKind("n#", "kro.run/v1", "Note", "spec: {v: ~}")), ""),
			1, `^Not checked: Note default/todo nests graphs past the limit of 16 levels`},
	}
}

// run checks the command's output and that it stays under the caps. It returns the processor time.
func (c costCase) run(t testing.TB) time.Duration {
	s := harness.Offline(t).WithEnv("GOGC=")
	s.Write("old.yaml", strings.ReplaceAll(c.input, "~", "old"))
	s.Write("new.yaml", strings.ReplaceAll(c.input, "~", "new"))
	// The shell's limit ends a command that would otherwise take the machine.
	limited := s.Command(strings.Fields(c.command)...)
	script := fmt.Sprintf(`ulimit -t %.0f && exec "$@"`, timeCap.Seconds())
	process := harness.StartProcess(t, s.Program("/bin/sh", append([]string{"-c", script, "sh"}, limited.Args...)...))
	r := process.Wait()

	state := process.Cmd.ProcessState
	used, memory := state.UserTime()+state.SystemTime(), peakMemory(state.SysUsage().(*syscall.Rusage))
	var own syscall.Rusage // a child's peak starts at its parent's
	harness.Check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
	if r.Code < 0 || used > timeCap || memory > max(memoryCap, peakMemory(&own)) {
		t.Fatalf("it took %v and %d MiB, and ended with %v", used, memory>>20, state)
	}
	t.Logf("%v, %d MiB", used, memory>>20)
	r.WantCode(c.code).WantStdout(c.output).NeverPrinted(`hunter22|a{100}`)
	return used
}

func TestLargeInputsGiveTheirResultOrMeetALimit(t *testing.T) {
	t.Parallel()
	cases := growingCases(4)
	maps.Copy(cases, limitedCases())
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.run(t)
		})
	}
}

// BenchmarkGrowth compares each input with one of four times its size. A linear cost gives
// a ratio of 4 at most, and a quadratic one approaches 16.
func BenchmarkGrowth(b *testing.B) {
	const worstRatio = 8
	small := growingCases(4)
	for name, large := range growingCases(1) {
		b.Run(name, func(b *testing.B) {
			ratio := large.run(b).Seconds() / small[name].run(b).Seconds()
			b.ReportMetric(ratio, "ratio")
			if ratio > worstRatio {
				b.Errorf("four times the input takes %.1f times the processor time", ratio)
			}
		})
	}
}
