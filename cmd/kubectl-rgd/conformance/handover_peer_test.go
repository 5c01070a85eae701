package conformance

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

func require(t *testing.T, p harness.Peer) {
	if *record && p == harness.OlderKro && !p.IsAvailable() {
		t.Fatal("-record needs KRO_BIN and KRO_CRDS")
	}
	p.Require(t)
}

func (h *handover) startKro() *harness.Process {
	return h.kro.Start(h.controller, "--leader-elect", "--leader-election-namespace=kube-system")
}

// stopKro takes its Lease away too, which saves waiting for that to lapse.
func (h *handover) stopKro(kro *harness.Process) {
	kro.Kill()
	h.Delete(handoverLease)
}
