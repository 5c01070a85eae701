//go:build unix

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// BenchmarkRollout times trials of an edit. They have no soak, so that only the command's own work counts. A stand-in acknowledges
// the loans, because kro's own passes would saturate the server in a large fleet. A small fleet is timed beside a real kro too.
func BenchmarkRollout(b *testing.B) {
	for _, size := range []int{fleetSize, largeFleet} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			tabulate(func(results *table) {
				a := newTenants(b, size)
				defer a.stop()
				a.store(must(os.ReadFile(a.graph))(b))
				a.ControlDeployments()
				a.timeToEnd(0, *binary, "reconcile", "--once", "--wait", "tenant", "--kro-version", harness.NextKro.Version, "--timeout=10m")
				harness.NextKro.AcknowledgeSuspensions(a.Sandbox, "kro.run/v1alpha1 Tenant")
				a.rollouts(results)
			})
		})
	}
	if harness.NextKro.IsAvailable() {
		b.Run("beside-kro", func(b *testing.B) {
			tabulate(func(results *table) {
				a := newTenants(b, fleetSize)
				defer a.stop()
				a.installFor(harness.NextKro)
				a.ControlDeployments()
				kro, _ := a.converge(a.tuned(harness.NextKro, "--leader-elect", "--leader-election-namespace=kube-system"), fleetSize)
				defer kro.Kill()
				a.rollouts(results)
			})
		})
	}
}

func (a *arena) rollouts(results *table) {
	trial := func(waves string, delay time.Duration) time.Duration {
		return a.timeToEnd(0, *binary, "rollout", "-f", a.oneNodeChanged(), "--once", "--soak=0", "--kro-user=kro", "--kro-group=system:masters",
			"--waves", waves, "--server", relay(a.T, a.Cluster.Config.Host, delay))
	}
	for _, waves := range []string{"1", "1,10%,50%"} {
		a.requestsUntilQuiet(0)
		before := len(a.requests())
		results.column("near")(waves, "%.1f s", trial(waves, 0).Seconds())
		results.column("requests")(waves, "%.0f", count(ours(a.requests()[before:])))
		if waves == "1" {
			results.column("far")(waves, "%.1f s", trial(waves, roundTrip).Seconds())
		}
	}
}

// ours leaves out the requests of a kro that runs as the same user.
func ours(requests []cluster.Request) []cluster.Request {
	return harness.Filter(requests, func(r cluster.Request) bool { return strings.HasPrefix(r.UserAgent, "kubectl-rgd") })
}
