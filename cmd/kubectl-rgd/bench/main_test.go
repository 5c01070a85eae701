//go:build unix

// Package bench measures the built binary on real control planes. Run it with
// make bench; docs/performance.md has the method. It needs Linux's /proc.
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

var (
	binary    = flag.String("binary", "../../../bin/kubectl-rgd", "the plugin to measure")
	runs      = flag.Int("runs", 1, "how often a table is measured; it shows the medians")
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
	formats       map[string]string
	cells         map[[2]string][]float64
}

// A record adds a sample to one cell of a column.
type record func(row, format string, value float64)

// tabulate measures as often as -runs says, and prints the median of each cell.
func tabulate(measure func(*table)) {
	t := &table{formats: map[string]string{}, cells: map[[2]string][]float64{}}
	defer t.print()
	for range *runs {
		measure(t)
	}
}

func (t *table) column(name string) record {
	if !slices.Contains(t.columns, name) {
		t.columns = append(t.columns, name)
	}
	return func(row, format string, value float64) {
		if !slices.Contains(t.rows, row) {
			t.rows = append(t.rows, row)
		}
		cell := [2]string{row, name}
		t.formats[row+name], t.cells[cell] = format, append(t.cells[cell], value)
	}
}

func (t *table) print() {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer w.Flush()
	fmt.Fprintln(w, "\n\t"+strings.Join(t.columns, "\t"))
	for _, row := range t.rows {
		cells := []string{row}
		for _, column := range t.columns {
			cell := "-"
			if samples := t.cells[[2]string{row, column}]; len(samples) > 0 {
				cell = fmt.Sprintf(t.formats[row+column], median(samples))
			}
			cells = append(cells, cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
}

func median[T cmp.Ordered](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func count[T any](items []T) float64 { return float64(len(items)) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
