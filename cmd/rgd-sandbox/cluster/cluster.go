// Package cluster runs a throwaway Kubernetes control plane on loopback, for
// the sandbox and for tests. It has no nodes, and needs Linux or macOS.
// A [Proxy] and a [Webhook] let a test stand before and behind the API server.
//
// It does not use envtest, which has no controller manager, and whose servers
// outlive a test that is killed.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Admin is the user of [Cluster.Config] and [Cluster.Kubeconfig].
const Admin = "admin"

// Options configure [Start]. The zero value is etcd and an API server.
type Options struct {
	// ControllerManager adds kube-controller-manager.
	ControllerManager bool
	// AuditLog records every request, for [Cluster.Requests].
	AuditLog bool
	// PriorityAndFairness turns API Priority and Fairness on.
	PriorityAndFairness bool
	// Log is told when binaries must be installed first. Nil means stderr.
	Log io.Writer
}

// A Cluster is a running control plane, with RBAC on. Its methods are safe for
// concurrent use. If the calling process dies, its processes and files go too.
type Cluster struct {
	// Config is the administrator's, with no rate limit.
	Config *rest.Config
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	// BinDir holds kubectl and the servers.
	BinDir string
	// AuditLog is the path of the audit log, if there is one.
	AuditLog string

	opts      Options
	group     *group
	authority *authority
	ports     []*port
	audit     auditReader

	mu        sync.Mutex
	apiServer *process
}

// Start returns a cluster that is ready for requests. The context bounds only
// the start: the caller must call [Cluster.Stop].
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	binDir, err := Binaries(ctx, opts)
	if err != nil {
		return nil, err
	}
	g, err := newGroup()
	if err != nil {
		return nil, err
	}
	c := &Cluster{BinDir: binDir, opts: opts, group: g}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	for range portCount {
		p, err := reservePort()
		if err != nil {
			return err
		}
		c.ports = append(c.ports, p)
	}
	if err := c.writeFiles(); err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	if c.opts.ControllerManager {
		return c.startControllerManager(ctx)
	}
	return nil
}

func (c *Cluster) writeFiles() (err error) {
	if c.authority, err = newAuthority(); err != nil {
		return err
	}
	if err := c.writeServerCredentials(); err != nil {
		return err
	}
	if c.Kubeconfig, err = c.KubeconfigFor(Admin, "system:masters"); err != nil {
		return err
	}
	if c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig); err != nil {
		return fmt.Errorf("reading the sandbox's kubeconfig: %w", err)
	}
	c.Config.QPS = -1
	if !c.opts.AuditLog {
		return nil
	}
	c.AuditLog = c.path("audit.log")
	return os.WriteFile(c.path(auditPolicyFile), []byte(auditPolicy), 0o600)
}

// Stop kills every process, whatever watches are open, and removes the
// cluster's files. It may be called more than once.
func (c *Cluster) Stop() error {
	err := c.group.stop()
	for _, p := range c.ports {
		p.release()
	}
	return err
}

func (c *Cluster) path(name string) string {
	return filepath.Join(c.group.dir, name)
}
