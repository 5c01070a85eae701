//go:build unix

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

// eventuallyExits repeats a command until it ends with a code, and prints a text.
func eventuallyExits(s *harness.Sandbox, code int, text string, args ...string) {
	s.T.Helper()
	harness.Eventually(s.T, func() error {
		if r := s.Run(args...); r.Code != code || !strings.Contains(r.Stdout+r.Stderr, text) {
			return errors.New(r.String())
		}
		return nil
	})
}

// In each case our own assessment finds nothing wrong, or less than kro does.
func TestKrosOwnWordOutranksOurs(t *testing.T) {
	t.Parallel()
	for _, peer := range harness.Peers {
		t.Run(peer.Version, func(t *testing.T) {
			peer.Require(t)
			t.Parallel()
			s := harness.PrivateCluster(t).Sandbox(t)
			peer.Install(s)
			kro := s.As(harness.KroUser)
			kro.Grant("ClusterRole", `
- {apiGroups: ["", apiextensions.k8s.io, coordination.k8s.io, kro.run, internal.kro.run, $NS.example.com, storage.k8s.io], resources: ["*"], verbs: ["*"]}
- {apiGroups: [networking.k8s.io], resources: ["*"], verbs: [get, list, watch]}`)
			controller := peer.Start(kro, "--leader-elect", "--leader-election-namespace=kube-system")

			for kind, c := range map[string]struct{ node, message string }{
				"Tier":  {harness.ChildNode("class", "storage.k8s.io/v1", "StorageClass", `provisioner: disks.example.com, parameters: "${{}}"`), "updates to parameters are forbidden"},
				"Fence": {harness.ChildNode("policy", "networking.k8s.io/v1", "NetworkPolicy", "spec: {podSelector: {}}"), "cannot patch resource"},
			} {
				// The plugin makes the children first, so that none is due.
				s.Write("graph.yaml", harness.Graph(kind, c.node)+harness.Instance(kind, "a"))
				s.ReconcileOnce(0, "--kro-version", peer.Version)
				s.Apply(harness.Graph(kind, c.node))
				eventuallyExits(s, 1, c.message, "status", kind)
				s.Exits(1, "status", kind).WantStdout(`/a +failed .*kro reports ERROR`)
				s.Exits(0, "tree", kind).WantStdout(`/a +failed`, c.message)
				s.Run("diff", kind).NeverPrinted("failed -> ")
				watch := s.Start("watch", kind, "--once", "--wait")
				watch.AwaitLine(c.message)
				watch.CutShort().WantCode(1).WantStderr("1 failed")
				s.Exits(2, "reconcile", kind, "--once", "--wait").WantStderr("a kro controller is running")
			}

			s.Apply(strings.Replace(harness.Graph("Roster", strings.NewReplacer("id: page,", `id: page, forEach: [{person: "${schema.spec.people}"}],`, "-page", "-${person}").Replace(harness.Page)),
				"text: string", `{text: string, people: "[]string"}`, 1))
			eventuallyExits(s, 0, "0 instances", "status", "roster")
			s.Apply(harness.Instance("Roster", "a"))
			eventuallyExits(s, 0, "kro reports", "tree", "roster")
			s.Exits(1, "status", "roster")
			s.Run("diff", "roster").NeverPrinted(" -> ")

			s.Apply(harness.Graph("Note", harness.Page))
			eventuallyExits(s, 0, "0 instances", "status", "note")
			controller.Kill()
			eventuallyExits(s, 1, "nothing reconciles it", "status", "note")
		})
	}
}
