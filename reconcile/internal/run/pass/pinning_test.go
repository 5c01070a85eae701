//go:build !noserver

package pass_test

import (
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

func wantRevision(s *harness.Sandbox, note, revision, target, text string) {
	s.T.Helper()
	s.AwaitField("Note/"+note, ".status.graphRevision", revision)
	s.AwaitField("Note/"+note, ".status.targetGraphRevision", target)
	s.AwaitField("ConfigMap/"+note+"-page", ".data.text", text)
}

func TestEachInstanceIsServedByItsOwnRevision(t *testing.T) {
	t.Parallel()
	s := harness.PinnedNotes(harness.RGDCluster(t).Sandbox(t))
	wantRevision(s, "old", "1", "1", "first")
	wantRevision(s, "new", "2", "2", "second")
	s.WantNoWriteDuring(func() { s.Exits(0, "reconcile", "--once", "$NS-note").WantStderr(`Assumed kro 0\.11`) })
	s.Exits(0, "watch", "--once", "$NS-note")

	p := s.Start("reconcile", "$NS-note", "-o", "json")
	p.AwaitEvent(api.EventReady)
	p.AwaitEvent(api.EventReady)
	s.Repairs(p, "old-page")
	s.Patch("Note/old", `spec: {text: edited}`)
	s.AwaitField("Note/old", `.status.conditions[?(@.type=="Ready")].observedGeneration`, "2")
	wantRevision(s, "old", "1", "1", "first")

	s.Pin("Note/old", "latest")
	s.Pin("Note/new", "1")
	wantRevision(s, "old", "2", "2", "second")
	wantRevision(s, "new", "1", "1", "first")

	third := harness.Graph("Note", harness.PageSaying("third"), harness.Vault)
	s.PublishWithPinning(harness.Manual(third))
	wantRevision(s, "old", "3", "3", "third")
	s.Patch("Note/new", `metadata: {annotations: {kro.run/graph-revision: null}}`)
	s.Repairs(p, "new-page")
	wantRevision(s, "new", "1", "1", "first")
	s.WantObjects("Secret", "old-vault")

	s.PublishWithPinning(third) // a change of the strategy issues no revision
	wantRevision(s, "new", "3", "3", "third")

	s.Pin("Note/old", "2")
	s.AwaitGone("Secret/old-vault")
	s.Delete("Note/old")
	s.AwaitGone("ConfigMap/old-page")
	p.Interrupt()
}

func TestAPinToNoRevisionFailsAndKeepsTheChildren(t *testing.T) {
	t.Parallel()
	s := harness.PinnedNotes(harness.RGDCluster(t).Sandbox(t))
	for _, c := range []struct{ pin, target, says string }{
		{"9", "9", "revision 9 of .*-note, which does not exist"},
		{"newest", "", `must be a revision's number or "latest", not "newest"`},
	} {
		s.Pin("Note/old", c.pin)
		s.Exits(1, "status", "$NS-note").WantStdout("old +failed .*" + c.says)
		s.Exits(1, "diff", "$NS-note").WantStdout("! Note/old .*" + c.says)
		s.Exits(1, "watch", "--once", "$NS-note").WantStdout(c.says)
		s.Exits(1, "reconcile", "--once", "$NS-note").WantStdout(c.says)
		wantRevision(s, "old", "1", c.target, "first")
		s.WantField("Note/old", ".status.state", "ERROR")
		s.WantField("Note/old", `.status.conditions[?(@.type=="GraphResolved")].reason`, "GraphRevisionUnavailable")
	}
	s.Pin("Note/old", "1")
	s.Exits(0, "reconcile", "--once", "$NS-note")
	s.Exits(0, "status", "$NS-note")

	s.Pin("Note/old", "9")
	s.Exits(0, "delete", "$NS-note/old")
	s.WantObjects("ConfigMap", "new-page")
}
