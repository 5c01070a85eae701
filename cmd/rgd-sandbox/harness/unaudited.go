package harness

import (
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// UnauditedCluster is a [PrivateCluster] with no audit log, for a run so long
// that one would fill the disk. Its sandboxes cannot list their requests.
func UnauditedCluster(t testing.TB) *Cluster {
	t.Helper()
	started, err := cluster.Start(t.Context(), cluster.Options{})
	Check(t, err)
	t.Cleanup(func() { Check(t, started.Stop()) })
	return &Cluster{
		Cluster:   started,
		dynamic:   dynamic.NewForConfigOrDie(started.Config),
		discovery: discovery.NewDiscoveryClientForConfigOrDie(started.Config),
	}
}
