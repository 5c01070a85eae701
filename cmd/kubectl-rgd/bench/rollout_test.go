//go:build unix

package bench

import (
	"fmt"
	"os"
	"testing"
)

// BenchmarkRollout times trials of an edit without a soak, so that only the command's own work counts. reconcile runs in kro's place.
func BenchmarkRollout(b *testing.B) {
	tabulate(func(results *table) {
		for _, size := range []int{fleetSize, 10 * fleetSize} {
			a, column := newFleet(b, size), fmt.Sprint(size, " instances")
			a.store(must(os.ReadFile(storefront))(b))
			a.ControlDeployments()
			server := a.As("server", "system:masters").Start("reconcile", "storefront", "--only=error")
			a.timeToEnd(0, *binary, "watch", "--once", "--wait", "storefront", "--timeout=10m")
			near, far := relay(b, a.Cluster.Config.Host, 0), relay(b, a.Cluster.Config.Host, roundTrip)
			trial := []string{"rollout", "-f", oneNodeChanged(b), "--once", "--soak=0", "--kro-user=server", "--kro-group=system:masters"}
			for _, waves := range []string{"1", "1,2,3,4,5", "1,10%,50%"} {
				before := len(a.requests())
				took := a.timeToEnd(0, *binary, append(trial, "--waves", waves, "--server", near)...)
				results.column(column)(waves, "%.2f s", took.Seconds())
				results.column(fmt.Sprint("requests among ", size))(waves, "%.0f", count(a.requests()[before:]))
				if size == fleetSize {
					delayed := a.timeToEnd(0, *binary, append(trial, "--waves", waves, "--server", far)...)
					results.column("round trips")(waves, "%.0f", float64(delayed-took)/float64(roundTrip))
				}
			}
			server.Interrupt()
			a.stop()
		}
	})
}
