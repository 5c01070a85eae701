//go:build unix

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// BenchmarkCommands times whole commands, beside kubectl version --client.
func BenchmarkCommands(b *testing.B) {
	a := newFleet(b, fleetSize)
	harness.Check(b, a.plugin("reconcile", "--once").Run())

	tabulate(func(results *table) { a.commands(b, results) })
}

func (a *arena) commands(b *testing.B, results *table) {
	setTime, setRatio, setDryRuns := results.column("median"), results.column("x kubectl"), results.column("dry runs")
	var kubectl time.Duration
	measure := func(row string, runs int, run func() time.Duration) {
		samples := make([]time.Duration, runs)
		for i := range samples {
			samples[i] = run()
		}
		if kubectl == 0 {
			kubectl = median(samples)
		}
		setTime(row, "%.0f ms", milliseconds(median(samples)))
		setRatio(row, "%.1f", float64(median(samples))/float64(kubectl))
	}
	toEnd := func(code int, path string, args ...string) func() time.Duration {
		return func() time.Duration { return a.timeToEnd(code, path, args...) }
	}

	shop := writeFile(b, "shop.json", must(a.instance(0, map[string]any{}).MarshalJSON())(b))
	chain := writeFile(b, "chain.yaml", chainGraph(100))
	link := writeFile(b, "link.yaml", []byte("{apiVersion: kro.run/v1alpha1, kind: Chain, metadata: {name: one}, spec: {}}"))
	measure("kubectl version --client", 21, toEnd(0, filepath.Join(a.Cluster.BinDir, "kubectl"), "version", "--client"))
	measure("version", 21, toEnd(0, *binary, "version"))
	measure("--help", 21, toEnd(0, *binary, "--help"))
	measure("validate", 21, toEnd(0, *binary, "validate", "-f", storefront))
	measure("render", 21, toEnd(0, *binary, "render", "-f", storefront, "-f", shop))
	measure("validate, 100 nodes", 21, toEnd(0, *binary, "validate", "-f", chain))
	measure("render, 100 nodes", 21, toEnd(0, *binary, "render", "-f", chain, "-f", link))
	tests := hundredCases(b)
	toEnd(0, *binary, "test", tests, "--update")()
	measure("test, 100 cases", 11, toEnd(0, *binary, "test", tests))
	measure("watch, first row", 11, func() time.Duration { return timeToFirstRow(b, a.plugin("watch", "-o", "json")) })

	for _, diff := range []struct {
		row, file string
		code      int
	}{{"diff, 200 converged", storefront, 0}, {"diff, one node changed", a.oneNodeChanged(), 1}} {
		const runs = 5
		before := len(a.requests())
		measure(diff.row, runs, toEnd(diff.code, *binary, "diff", "-f", diff.file))
		setDryRuns(diff.row, "%.0f", count(harness.Filter(a.requests()[before:], func(r cluster.Request) bool { return r.DryRun }))/runs)
	}
}

func (a *arena) timeToEnd(code int, path string, args ...string) time.Duration {
	return a.timeCommand(code, a.command(path, args...))
}

func (a *arena) timeCommand(code int, cmd *exec.Cmd) time.Duration {
	began := time.Now()
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code {
		a.T.Fatalf("%v: %v\n%s", cmd, cmd.ProcessState, output)
	}
	return time.Since(began)
}

// oneNodeChanged returns a file that has the arena's graph with an edit to its Role.
func (a *arena) oneNodeChanged() string {
	return writeFile(a.T, "changed.yaml", bytes.Replace(must(os.ReadFile(a.graph))(a.T), []byte("verbs: [get]"), []byte("verbs: [get, list]"), 1))
}

// hundredCases returns a test that has the first case of examples/webapp that often.
func hundredCases(b *testing.B) string {
	example := must(filepath.Abs("../../../examples/webapp"))(b)
	test := harness.ParseObjects(b, string(must(os.ReadFile(filepath.Join(example, "test.yaml")))(b)))[0]
	cases := make([]any, 100)
	for i := range cases {
		one := maps.Clone(test.Object["cases"].([]any)[0].(map[string]any))
		one["name"], cases[i] = fmt.Sprint("case ", i), one
	}
	test.Object["files"], test.Object["cases"] = []string{filepath.Join(example, "rgd.yaml")}, cases
	return writeFile(b, "test.yaml", must(yaml.Marshal(test.Object))(b))
}

func timeToFirstRow(t testing.TB, cmd *exec.Cmd) time.Duration {
	rows, began := must(cmd.StdoutPipe())(t), time.Now()
	harness.Check(t, cmd.Start())
	_, err := bufio.NewReader(rows).ReadString('\n')
	took := time.Since(began)
	harness.Check(t, cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
	harness.Check(t, err)
	return took
}
