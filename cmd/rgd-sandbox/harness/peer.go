package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Peer is a build of kro that the environment may provide.
type Peer struct {
	// Version is its --kro-version, and Stamps says that it hashes inventories and annotates children.
	Version string
	Stamps  bool

	// variables is the stem of the two that lead to it.
	variables string
}

// The peers.
var (
	OlderKro = Peer{Version: "0.9", variables: "KRO"}
	Kro094   = Peer{Version: "0.9.4", variables: "KRO_094", Stamps: true}
	NextKro  = Peer{Version: "0.10", variables: "KRO_NEXT", Stamps: true}
	// Peers holds them all, oldest first.
	Peers = []Peer{OlderKro, Kro094, NextKro}
)

// Binary is the path of its controller.
func (p Peer) Binary() string { return os.Getenv(p.variables + "_BIN") }

// CRDs is the folder of its CRDs.
func (p Peer) CRDs() string { return os.Getenv(p.variables + "_CRDS") }

// IsAvailable reports whether the environment has it.
func (p Peer) IsAvailable() bool { return p.Binary() != "" && p.CRDs() != "" }

// Require skips the test unless it is available.
func (p Peer) Require(t *testing.T) {
	t.Helper()
	if !p.IsAvailable() {
		t.Skipf("set %s_BIN to a controller of kro %s and %[1]s_CRDS to the folder of its CRDs", p.variables, p.Version)
	}
}

// Install applies its CRDs.
func (p Peer) Install(s *Sandbox) {
	crds, err := filepath.Glob(filepath.Join(p.CRDs(), "*.yaml"))
	Check(s.T, err)
	for _, path := range crds {
		text, err := os.ReadFile(path)
		Check(s.T, err)
		s.Apply(string(text))
	}
}

// Start runs its controller as the sandbox's user, with no port open.
func (p Peer) Start(s *Sandbox, flags ...string) *Process {
	return StartProcess(s.T, s.Program(p.Binary(), append([]string{
		"--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--instance-requeue-interval=500ms", "--rgd-progress-requeue-delay=500ms",
	}, flags...)...))
}

// Host returns a private cluster in which its controller runs as [KroUser], and holds the Lease.
func (p Peer) Host(t testing.TB) *Cluster {
	c := PrivateCluster(t)
	admin := c.Sandbox(t)
	p.Install(admin)
	p.Start(admin.As(KroUser, "system:masters"), "--leader-elect", "--leader-election-namespace=kube-system")
	return c
}

// KroUser is whom a kro or its stand-in runs as, and KroLease what it holds.
const (
	KroUser  = "kro"
	KroLease = "Lease/kube-system/controller.kro.run"
)

// RenewKroLease stands in for a kro controller until the returned function is called.
// It is where Amazon's managed kro is, and its clock is a minute behind ours.
func (s *Sandbox) RenewKroLease() (stop func()) {
	leases := s.Cluster.ClientFor(s.T, s.Ref(KroLease))
	renew := func() error {
		lease := ParseObjects(s.T, fmt.Sprintf(`
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: controller.kro.run}
spec: {holderIdentity: kro-0, leaseDurationSeconds: 9, renewTime: %q}`, time.Now().Add(-time.Minute).UTC().Format(metav1.RFC3339Micro)))[0]
		_, err := leases.Apply(context.Background(), lease.GetName(), lease, metav1.ApplyOptions{FieldManager: "kro"})
		return err
	}
	Check(s.T, renew())
	stopping, stopped := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			select {
			case <-stopping:
				stopped <- nil
				return
			case <-time.After(200 * time.Millisecond):
				if err := renew(); err != nil {
					stopped <- err
					return
				}
			}
		}
	}()
	return func() {
		close(stopping)
		Check(s.T, <-stopped)
	}
}
