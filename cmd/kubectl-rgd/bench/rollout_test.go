//go:build unix

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// BenchmarkRollout times trials of an edit beside the engine of kro 0.10. They have no soak, so that only the command's own work counts.
func BenchmarkRollout(b *testing.B) {
	if !harness.NextKro.IsAvailable() {
		b.Skip("a rollout needs a kro: set KRO_NEXT_BIN and KRO_NEXT_CRDS")
	}
	tabulate(func(results *table) {
		for _, size := range []int{fleetSize, 10 * fleetSize} {
			a := newFleet(b, size)
			a.installFor(harness.NextKro)
			a.ControlDeployments()
			kro, _ := a.converge(a.tuned(harness.NextKro, "--leader-elect", "--leader-election-namespace=kube-system"), size)
			near, far := relay(b, a.Cluster.Config.Host, 0), relay(b, a.Cluster.Config.Host, roundTrip)
			trial := []string{"rollout", "-f", oneNodeChanged(b), "--once", "--soak=0", "--kro-user=kro", "--kro-group=system:masters"}
			for _, waves := range []string{"1", "1,2,3,4,5", "1,10,100"} {
				a.requestsUntilQuiet(0)
				before := len(a.requests())
				took := a.timeToEnd(0, *binary, append(trial, "--waves", waves, "--server", near)...)
				ours := harness.Filter(a.requests()[before:], func(r cluster.Request) bool { return strings.HasPrefix(r.UserAgent, "kubectl-rgd") })
				results.column(fmt.Sprint("among ", size))(waves, "%.1f s", took.Seconds())
				results.column(fmt.Sprint("requests among ", size))(waves, "%.0f", count(ours))
				if size == fleetSize && waves == "1" {
					delayed := a.timeToEnd(0, *binary, append(trial, "--waves", waves, "--server", far)...)
					results.column("round trips")(waves, "%.0f", float64(delayed-took)/float64(roundTrip))
				}
			}
			kro.Kill()
			a.stop()
		}
	})
}
