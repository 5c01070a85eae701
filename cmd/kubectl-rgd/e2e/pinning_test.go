//go:build unix

package e2e

import (
	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// aPinnedInstanceGoesBackToItsRevision needs a cluster with kro's Lease.
func aPinnedInstanceGoesBackToItsRevision(s *harness.Sandbox) {
	harness.Peer{Version: "0.11", Stamps: true}.StandIn(harness.PinnedNotes(s), "$NS-note", "Note", "ConfigMap")
	for _, text := range []string{"draft", "second"} { // the newest revision is a draft too, for an instance that is behind it
		s.Write("draft.yaml", harness.Manual(harness.Graph("Note", harness.PageSaying(text))))
		p := s.Start("reconcile", "$NS-note/old", "-f", "draft.yaml", "--borrow", "-o", "json")
		p.AwaitEvent(api.EventReady)
		s.WantField("ConfigMap/old-page", ".data.text", text)
		s.WantField("Note/old", ".status.graphRevision", "1")
		p.Interrupt()
		s.WantField("ConfigMap/old-page", ".data.text", "first")
		s.WantField("Note/old", ".status.graphRevision", "1")
	}
}
