package main_test

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/cluster"
)

// A testCluster is a control plane with an audit log and an administrator's clients.
type testCluster struct {
	*cluster.Cluster
	dynamic   dynamic.Interface
	discovery *discovery.DiscoveryClient
	resources sync.Map // schema.GroupVersionKind to metav1.APIResource
}

func startCluster() (*testCluster, error) {
	started, err := cluster.Start(context.Background(), cluster.Options{AuditLog: true})
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(started.Config)
	config.WarningHandler = rest.NoWarnings{}
	return &testCluster{
		Cluster:   started,
		dynamic:   dynamic.NewForConfigOrDie(config),
		discovery: discovery.NewDiscoveryClientForConfigOrDie(config),
	}, nil
}

// A lazyCluster starts when a test first asks for it, and lasts for the run.
type lazyCluster struct {
	once    sync.Once
	cluster *testCluster
	err     error
}

var plain, withRGDAPI lazyCluster

func (l *lazyCluster) get(t testing.TB) *testCluster {
	t.Helper()
	l.once.Do(func() { l.cluster, l.err = startCluster() })
	check(t, l.err)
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
func sharedCluster(t testing.TB) *testCluster {
	t.Helper()
	return plain.get(t)
}

// rgdCluster is shared too, and serves RGDs and GraphRevisions with no
// controller behind them. It holds other tests' RGDs, so name yours $NS.
func rgdCluster(t testing.TB) *testCluster {
	t.Helper()
	return withRGDAPI.get(t).withRGDAPI(t)
}

// privateCluster is for a test that stops the API server or needs to be alone
// in the cluster. It costs a few seconds, and stops with the test.
func privateCluster(t testing.TB) *testCluster {
	t.Helper()
	c, err := startCluster()
	check(t, err)
	t.Cleanup(func() { check(t, c.Stop()) })
	return c
}

// withRGDAPI makes the cluster serve RGDs and GraphRevisions, and returns it.
func (c *testCluster) withRGDAPI(t testing.TB) *testCluster {
	t.Helper()
	text, err := os.ReadFile("testdata/rgd-api.yaml")
	check(t, err)
	for _, crd := range parseObjects(t, string(text)) {
		c.applyObject(t, "", crd)
	}
	return c
}
