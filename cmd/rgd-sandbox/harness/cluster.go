package harness

import (
	"context"
	_ "embed"
	"errors"
	"sync"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// A Cluster is a control plane with an audit log and an administrator's clients.
type Cluster struct {
	*cluster.Cluster
	dynamic   dynamic.Interface
	discovery *discovery.DiscoveryClient
	resources sync.Map // schema.GroupVersionKind to metav1.APIResource
}

func withClients(started *cluster.Cluster) *Cluster {
	config := rest.CopyConfig(started.Config)
	config.WarningHandler = rest.NoWarnings{}
	return &Cluster{
		Cluster:   started,
		dynamic:   dynamic.NewForConfigOrDie(config),
		discovery: discovery.NewDiscoveryClientForConfigOrDie(config),
	}
}

// A lazyCluster starts when a test first asks for it, and lasts for the run.
type lazyCluster struct {
	once    sync.Once
	cluster *Cluster
	err     error
}

var plain, withRGDAPI lazyCluster

func (l *lazyCluster) get(t testing.TB) *Cluster {
	t.Helper()
	cluster.NeedsServer(t)
	l.once.Do(func() {
		var started *cluster.Cluster
		if started, l.err = cluster.Start(context.Background(), cluster.Options{AuditLog: true}); l.err == nil {
			l.cluster = withClients(started)
		}
	})
	Check(t, l.err)
	return l.cluster
}

func stopSharedClusters() (err error) {
	for _, l := range []*lazyCluster{&plain, &withRGDAPI} {
		if l.cluster != nil {
			err = errors.Join(err, l.cluster.Stop())
		}
	}
	return err
}

// sharedCluster has nothing of kro in it. Tests must leave it that way.
func sharedCluster(t testing.TB) *Cluster {
	t.Helper()
	return plain.get(t)
}

// RGDCluster is shared too, and serves RGDs and GraphRevisions with no
// controller behind them. It holds other tests' RGDs, so name yours $NS.
func RGDCluster(t testing.TB) *Cluster {
	t.Helper()
	return withRGDAPI.get(t).WithRGDAPI(t)
}

// PrivateCluster is for a test that stops the API server or needs to be alone
// in the cluster. It costs a few seconds, and stops with the test.
func PrivateCluster(t testing.TB) *Cluster {
	t.Helper()
	return withClients(cluster.ForTest(t, cluster.Options{AuditLog: true}))
}

// UnauditedCluster is a [PrivateCluster] with no audit log, for a run so long
// that one would fill the disk. Its sandboxes cannot list their requests.
func UnauditedCluster(t testing.TB) *Cluster {
	t.Helper()
	return withClients(cluster.ForTest(t, cluster.Options{}))
}

// FairCluster is an [UnauditedCluster] with API Priority and Fairness.
func FairCluster(t testing.TB) *Cluster {
	t.Helper()
	return withClients(cluster.ForTest(t, cluster.Options{PriorityAndFairness: true}))
}

//go:embed rgd-api.yaml
var rgdAPI string

// WithRGDAPI makes the cluster serve RGDs and GraphRevisions, and returns it.
func (c *Cluster) WithRGDAPI(t testing.TB) *Cluster {
	t.Helper()
	for _, crd := range ParseObjects(t, rgdAPI) {
		c.ApplyObject(t, "", crd)
	}
	return c
}
