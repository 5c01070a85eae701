// Package bench measures the built binary on real control planes. Run it with
// make bench; docs/performance.md has the method. It needs Linux's /proc.
package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/kubectl-rgd/internal/harness"
)

var (
	binary    = flag.String("binary", "../../../bin/kubectl-rgd", "the plugin to measure")
	churnTime = flag.Duration("churn", 10*time.Minute, "how long BenchmarkChurn runs")
)

func TestMain(m *testing.M) {
	flag.Parse()
	harness.UseBinary(*binary)
	harness.Main(m)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		harness.Check(t, err)
		return value
	}
}

// A table collects figures by row and column, in the order of their first use.
type table struct {
	rows, columns []string
	cells         map[[2]string]string
}

// column returns a function that fills one cell of that column.
func (t *table) column(name string) func(row, format string, args ...any) {
	if t.cells == nil {
		t.cells = map[[2]string]string{}
	}
	t.columns = append(t.columns, name)
	return func(row, format string, args ...any) {
		if !slices.Contains(t.rows, row) {
			t.rows = append(t.rows, row)
		}
		t.cells[[2]string{row, name}] = fmt.Sprintf(format, args...)
	}
}

func (t *table) print() {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer w.Flush()
	fmt.Fprintln(w, "\n\t"+strings.Join(t.columns, "\t"))
	for _, row := range t.rows {
		cells := []string{row}
		for _, column := range t.columns {
			cell, found := t.cells[[2]string{row, column}]
			if !found {
				cell = "-"
			}
			cells = append(cells, cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
