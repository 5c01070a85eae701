//go:build unix

package main_test

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// What a refusal may use. Processor time does
// not grow with the machine's load.
const (
	refusalTime   = 20 * time.Second
	refusalMemory = 1 << 30
)

// graphWithValue is a graph with one ConfigMap entry, and an instance of it.
func graphWithValue(value, nodeFields string) string {
	return fmt.Sprintf(`apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: note}
spec:
  schema: {apiVersion: v1, kind: Note}
  resources:
    - id: page
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "page${i}"}, data: {text: %q}}
      forEach: [{i: "${['']}"}%s]
---
{apiVersion: kro.run/v1, kind: Note, metadata: {name: todo}}
`, value, nodeFields)
}

func aliasBomb() string {
	text := "apiVersion: v1\nkind: ConfigMap\na0: &a0 [x]\n"
	for i := range 30 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	return text
}

func peakMemory(usage *syscall.Rusage) int64 {
	if runtime.GOOS == "darwin" {
		return usage.Maxrss
	}
	return usage.Maxrss << 10
}

func TestInputPastALimitIsRefusedCheaplyAndByName(t *testing.T) {
	t.Parallel()
	const cost = `:8:\d+: .*past the cost limit of 10000000; raise it with --cel-cost-limit`
	for name, c := range map[string]struct {
		input   string
		code    int
		message string
	}{
		"size":                      {"# " + strings.Repeat("x", 17<<20), 2, `input size limit of 16 MiB; raise it with --input-limit`},
		"values":                    {"a: [" + strings.Repeat("1,", 4<<20) + "]", 2, `:1: .*input size limit of 16 MiB; raise it with --input-limit`},
		"depth":                     {"a: " + strings.Repeat("[", 100_000), 2, `:1: .*nesting depth limit of 200`},
		"aliases":                   {aliasBomb(), 2, `:\d+:\d+: alias expansion goes past the input size limit of 16 MiB; raise it with --input-limit`},
		"expression length":         {graphWithValue("${'"+strings.Repeat("x", 1<<20)+"'}", ""), 2, `:8:\d+: .*expression length limit of 100000`},
		"text around an expression": {graphWithValue(strings.Repeat("x", 1<<17)+"${'a'}", ""), 2, `:8:\d+: .*expression length limit of 100000\n(?s:.*)the text around it counts`},
		"expression depth":          {graphWithValue("${"+strings.Repeat("(", 5000)+"''"+strings.Repeat(")", 5000)+"}", ""), 2, `:8:\d+: .*nesting depth limit of 250`},
		"cost of a loop":            {graphWithValue("${string(lists.range(9999).all(a, lists.range(9999).all(b, lists.range(9999).all(c, true))))}", ""), 1, cost},
		"cost of a list":            {graphWithValue("${string(size(lists.range(2000000000)))}", ""), 1, cost},
		"cost of a string":          {graphWithValue("${'xxxxxxxx'"+strings.Repeat(".replace('x', 'xxxxxxxxxxxxxxxx')", 12)+"}", ""), 1, cost},
		"collection size": {strings.Replace(graphWithValue("", `, {j: "${lists.range(9999)}"}, {k: "${lists.range(9999)}"}`), "${i}", "${i}${string(j)}-${string(k)}", 1),
			1, `:9:\d+: .*collection limit of 1000; raise it with --collection-limit`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.Offline(t)
			s.Write("input.yaml", c.input)
			render := s.Start("render", "-f", "input.yaml")
			r := render.Wait().WantCode(c.code).WantStderr(`^input.yaml.*` + c.message)

			state := render.Cmd.ProcessState
			used, memory := state.UserTime()+state.SystemTime(), peakMemory(state.SysUsage().(*syscall.Rusage))
			var own syscall.Rusage // a child's peak starts at its parent's
			harness.Check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
			if used > refusalTime || memory > max(refusalMemory, peakMemory(&own)) || len(r.Stderr) > 2000 {
				t.Errorf("it took %v and %d MiB, and printed %d bytes", used, memory>>20, len(r.Stderr))
			}
		})
	}
}

func TestFlagsRaiseTheLimits(t *testing.T) {
	t.Parallel()
	s := harness.Offline(t)
	s.Write("padded.yaml", "# "+strings.Repeat("x", 1<<20)+"\n"+graphWithValue("", ""))
	s.Exits(2, "validate", "-f", "padded.yaml", "--input-limit=1")
	s.Exits(0, "validate", "-f", "padded.yaml", "--input-limit=2")

	s.Write("many.yaml", strings.Replace(graphWithValue("", ""), "['']", "lists.range(1001).map(n, string(n))", 1))
	s.Exits(1, "render", "-f", "many.yaml")
	s.Exits(0, "render", "-f", "many.yaml", "--collection-limit=1001").WantStdout(`name: page1000$`)
}
