package conformance

import (
	"fmt"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// Each kro takes over from the other, with a look of ours before, between and after.
func TestHandOverAcrossAnUpgrade(t *testing.T) {
	t.Parallel()
	for _, later := range harness.Peers[1:] {
		t.Run(later.Version, func(t *testing.T) {
			t.Parallel()
			handOverAcrossAnUpgrade(t, later)
		})
	}
}

func handOverAcrossAnUpgrade(t *testing.T, later harness.Peer) {
	require(t, harness.OlderKro)
	require(t, later)
	h, kro := newHandover(t, harness.OlderKro)
	h.withoutFailure = true
	h.createShops()
	h.awaitShops()
	h.stopKro(kro)

	// Helm would not even do this much, and no instance has seen the new controller yet.
	later.Install(h.Sandbox)
	h.wantInSyncWith(harness.OlderKro)

	for _, next := range []harness.Peer{later, harness.OlderKro} {
		h.kro = next
		kro = h.startKro()
		h.awaitServedBy(next)
		h.stopKro(kro)
		h.wantInSyncWith(next)
	}
}

// awaitServedBy waits until the instances and their last children bear a kro's marks.
func (h *handover) awaitServedBy(p harness.Peer) {
	orders := map[string]string{"ConfigMap/ready-eu": "1", "ConfigMap/ready-broker": "1", "ConfigMap/waiting-broker": "1", "Service/ready": "3"}
	if p == harness.Kro094 { // it puts a node that nothing needs last, and not first
		orders["ConfigMap/ready-eu"] = "3"
	}
	for name, order := range orders {
		if !p.Stamps {
			order = ""
		}
		h.AwaitField(name, `.metadata.annotations.internal\.kro\.run/apply-order`, order)
	}
	harness.Eventually(h.T, func() error {
		for key, instance := range h.Snapshot(h.subject).Instances {
			if _, hashed := instance.GetAnnotations()["internal.kro.run/applyset-inventory-hash"]; hashed != p.Stamps {
				return fmt.Errorf("kro %s has not served %s", p.Version, key)
			}
		}
		return nil
	})
	h.awaitShops()
}
