//go:build unix

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// BenchmarkRollout times trials of an edit beside the engine of kro 0.10. They have no soak, so that only the command's own work counts.
func BenchmarkRollout(b *testing.B) {
	if !harness.NextKro.IsAvailable() {
		b.Skip("a rollout needs a kro: set KRO_NEXT_BIN and KRO_NEXT_CRDS")
	}
	for _, size := range []int{fleetSize, largeFleet} {
		b.Run(fmt.Sprint(size), func(b *testing.B) { tabulate(func(results *table) { newTenants(b, size).rollouts(results, size) }) })
	}
}

func (a *arena) rollouts(results *table, size int) {
	defer a.stop()
	a.installFor(harness.NextKro)
	a.ControlDeployments()
	kro, _ := a.converge(a.tuned(harness.NextKro, "--leader-elect", "--leader-election-namespace=kube-system"), size)
	defer kro.Kill()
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
