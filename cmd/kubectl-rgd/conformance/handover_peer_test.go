package conformance

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/kubectl-rgd/internal/harness"
)

// A peer is a build of kro that the environment may provide.
type peer struct {
	// release is its --kro-version, and variables the stem of the two that lead to it.
	release, variables string
	// stamps says that it hashes inventories and annotates children.
	stamps bool
}

var (
	olderKro = peer{release: "0.9", variables: "KRO"}
	nextKro  = peer{release: "0.10", variables: "KRO_NEXT", stamps: true}
)

func (p peer) binary() string { return os.Getenv(p.variables + "_BIN") }
func (p peer) crds() string   { return os.Getenv(p.variables + "_CRDS") }

func (p peer) require(t *testing.T) {
	if p.binary() != "" && p.crds() != "" {
		return
	}
	if *record && p == olderKro {
		t.Fatal("-record needs KRO_BIN and KRO_CRDS")
	}
	t.Skipf("set %s_BIN to a controller of kro %s and %[1]s_CRDS to the folder of its CRDs", p.variables, p.release)
}

func (h *handover) install(p peer) {
	crds, err := filepath.Glob(filepath.Join(p.crds(), "*.yaml"))
	harness.Check(h.T, err)
	for _, path := range crds {
		h.Apply(h.textOf(path))
	}
}

func (h *handover) startKro() *harness.Process {
	return harness.StartProcess(h.T, h.controller.Program(h.kro.binary(),
		"--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--leader-elect", "--leader-election-namespace=kube-system",
		"--instance-requeue-interval=500ms", "--rgd-progress-requeue-delay=500ms"))
}

// stopKro takes its Lease away too, which saves waiting for that to lapse.
func (h *handover) stopKro(kro *harness.Process) {
	kro.Kill()
	h.Delete(handoverLease)
}
