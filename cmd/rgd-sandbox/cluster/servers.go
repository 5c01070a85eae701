package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	"k8s.io/client-go/rest"
)

// Indexes into Cluster.ports.
const (
	apiServerPort = iota
	etcdClientPort
	etcdPeerPort
	portCount
)

func (c *Cluster) url(scheme string, port int) string {
	return scheme + "://" + c.ports[port].address()
}

func (c *Cluster) startEtcd(ctx context.Context) error {
	client, peer := c.url("http", etcdClientPort), c.url("http", etcdPeerPort)
	p, err := c.group.start(filepath.Join(c.BinDir, etcd),
		"--data-dir="+c.path("etcd"),
		"--listen-client-urls="+client,
		"--advertise-client-urls="+client,
		"--listen-peer-urls="+peer,
		"--initial-advertise-peer-urls="+peer,
		"--initial-cluster=default="+peer,
		"--unsafe-no-fsync",
	)
	if err != nil {
		return err
	}
	return p.await(ctx, &http.Client{Transport: &http.Transport{}}, client+"/health")
}

// StartAPIServer starts the API server again after [Cluster.StopAPIServer], on
// the same port and the same etcd, and returns once it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.apiServer != nil {
		return errors.New("the API server is already running")
	}
	p, err := c.group.start(filepath.Join(c.BinDir, apiServer), c.apiServerArgs()...)
	if err != nil {
		return err
	}
	if err := c.awaitPaths(ctx, p, "/readyz", "/api/v1/namespaces/default"); err != nil {
		return errors.Join(err, p.kill())
	}
	c.apiServer = p
	return nil
}

// StopAPIServer kills the API server, as a crash would, and leaves etcd running.
func (c *Cluster) StopAPIServer() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.apiServer
	if p == nil {
		return errors.New("the API server is not running")
	}
	c.apiServer = nil
	return p.kill()
}

func (c *Cluster) apiServerArgs() []string {
	args := []string{
		"--etcd-servers=" + c.url("http", etcdClientPort),
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		fmt.Sprint("--secure-port=", c.ports[apiServerPort].number),
		// Endpoints may not hold a loopback address.
		"--endpoint-reconciler-type=none",
		// These cost CPU time, and serve only a shared cluster and its monitoring.
		"--etcd-count-metric-poll-period=0",
		"--etcd-db-metric-poll-interval=0",
		fmt.Sprint("--enable-priority-and-fairness=", c.opts.PriorityAndFairness),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=RBAC",
		"--client-ca-file=" + c.path(authorityFile),
		"--tls-cert-file=" + c.path(serverCertFile),
		"--tls-private-key-file=" + c.path(serverKeyFile),
		"--service-account-issuer=" + c.url("https", apiServerPort),
		"--service-account-key-file=" + c.path(serverKeyFile),
		"--service-account-signing-key-file=" + c.path(serverKeyFile),
	}
	if !c.opts.ControllerManager {
		// Nothing would create the default account that this plugin demands of Pods.
		args = append(args, "--disable-admission-plugins=ServiceAccount")
	}
	if c.opts.AuditLog {
		args = append(args,
			"--audit-policy-file="+c.path(auditPolicyFile),
			"--audit-log-path="+c.AuditLog,
			"--audit-log-maxsize=100000", // MiB: never rotate
		)
	}
	return args
}

func (c *Cluster) startControllerManager(ctx context.Context) error {
	kubeconfig, err := c.KubeconfigFor("system:kube-controller-manager", "system:masters")
	if err != nil {
		return err
	}
	p, err := c.group.start(filepath.Join(c.BinDir, controllerManager),
		"--kubeconfig="+kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--root-ca-file="+c.path(authorityFile),
		"--service-account-private-key-file="+c.path(serverKeyFile),
		"--flex-volume-plugin-dir="+c.path("volume-plugins"),
		"--kube-api-qps=200",
		"--kube-api-burst=400",
	)
	if err != nil {
		return err
	}
	return c.awaitPaths(ctx, p, "/api/v1/namespaces/default/serviceaccounts/default")
}

// awaitPaths waits until the API server serves every path, or p exits.
func (c *Cluster) awaitPaths(ctx context.Context, p *process, paths ...string) error {
	// With a proxy function of its own, this client shares no connection with the caller's.
	config := rest.CopyConfig(c.Config)
	config.Proxy = http.ProxyURL(nil)
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := p.await(ctx, client, config.Host+path); err != nil {
			return err
		}
	}
	return nil
}
