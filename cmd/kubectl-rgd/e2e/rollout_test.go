//go:build unix

package e2e

import (
	"maps"
	"strings"
	"testing"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
	"github.com/kubectl-rgd/kubectl-rgd/reconcile/api"
)

// rollouts are played beside each kro, on the Notes a to d with the image web:1 and a page.
var rollouts = map[string]func(*harness.Sandbox){
	"a good file is served until it is merged": aGoodFileIsServedUntilItIsMerged,
	"a bad file stops at its wave":             aBadFileStopsAtItsWave,
	"a killed rollout goes on":                 aKilledRolloutGoesOn,
	"the gate holds until the merge":           theGateHoldsUntilTheMerge,
	"what was not tried does not pass":         whatWasNotTriedDoesNotPass,
	"a trial says what it cannot try":          aTrialSaysWhatItCannotTry,
}

func playRollouts(t *testing.T, c *harness.Cluster, serve func(*harness.Sandbox)) {
	for name, play := range rollouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := c.Sandbox(t)
			s.ControlDeployments()
			s.Apply(harness.WebGraph("1", "", harness.Page))
			serve(s)
			for _, name := range strings.Fields("a b c d") {
				s.Apply(harness.Instance("Note", name))
			}
			s.Exits(0, "watch", "$NS-note", "--once", "--wait")
			for _, name := range s.Names("Note") {
				s.AwaitField("Note/"+name, readyStatus, "True")
			}
			play(s)
		})
	}
}

func rollOutFile(more ...string) []string {
	return append([]string{"rollout", "-f", "next.yaml", "--waves=1,50%", "--soak=0", "-o", "json", "--kro-user=kro", "--kro-group=system:masters"}, more...)
}

func wantNoLoans(s *harness.Sandbox) {
	s.T.Helper()
	for _, name := range s.Names("Note") {
		s.WantField("Note/"+name, suspension, "")
	}
}

func aGoodFileIsServedUntilItIsMerged(s *harness.Sandbox) {
	next := harness.WebGraph("2", "", harness.Page)
	s.Write("next.yaml", next)
	p := s.Start(rollOutFile()...)
	p.AwaitEvent(api.EventWave, "Mergeable")
	s.WantImageTags("2 2 1 1")
	served := s.Get("Deployment/a-web")

	s.Apply(next)
	r := p.Wait().WantCode(0).WantStderr("4 healthy on the new RGD")
	harness.WantStrings(s.T, "the rollout", harness.Steps(r.Events()), "Started a", "Healthy", "Started b", "Healthy", "Mergeable", "Merged", "Complete")
	s.WantImageTags("2 2 2 2")
	// A new spec raises the generation, and so do new annotations. The build of 0.10 that we run removes node-path.
	handedBack, generation := s.Get("Deployment/a-web"), served.GetGeneration()
	if !maps.Equal(handedBack.GetAnnotations(), served.GetAnnotations()) {
		generation++
	}
	if harness.JSON(handedBack.Object["spec"]) != harness.JSON(served.Object["spec"]) || handedBack.GetGeneration() > generation {
		s.T.Errorf("the hand-back has restarted the Pods:\n%s\n%s", harness.JSON(served), harness.JSON(handedBack))
	}
	wantNoLoans(s)
}

func aBadFileStopsAtItsWave(s *harness.Sandbox) {
	s.Write("next.yaml", harness.WebGraph("2", "b", harness.Page))
	s.Exits(1, rollOutFile("-o", "table")...).WantStdout("/b is degraded", `web: Deployment/b-web +degraded`, "2 instances moved back, and healthy")
	s.WantImageTags("1 1 1 1")
	wantNoLoans(s)

	// No wave reaches d, so only the merge shows its failure. The same command must not then skip it as unhealthy.
	next := harness.WebGraph("2", "d", harness.Page)
	s.Write("next.yaml", next)
	p := s.Start(rollOutFile("--waves=1")...)
	p.AwaitEvent(api.EventWave, "Mergeable")
	s.Apply(next)
	p.Wait().WantCode(1).WantStderr("/d is degraded", "To undo the change, revert the merge")
	s.Exits(1, rollOutFile()...).WantStderr("/d is degraded")
	wantNoLoans(s)
}

func aKilledRolloutGoesOn(s *harness.Sandbox) {
	s.Write("next.yaml", harness.WebGraph("2", "", harness.Page))
	s.Exits(0, "reconcile", "$NS-note/c", "--borrow", "--keep", "--once") // the user's own loan is no part of the rollout
	p := s.Binary().Start(rollOutFile("--waves=1")...)
	p.AwaitEvent(api.EventWave, "Mergeable")
	p.Kill()

	s.Exits(1, "rollout", "$NS-note/b", "--undo").WantStderr("has also moved .*/a, outside the selection")
	p = s.Start(rollOutFile("--waves=100%")...)
	p.AwaitEvent(api.EventWave, "Mergeable")
	s.WantImageTags("2 2 1 2")
	harness.WantStrings(s.T, "the rollout", harness.Steps(p.CutShort().Events()),
		"Skipped c", "Started a", "Healthy", "Started b d", "Healthy", "Mergeable", "Interrupted", "Undoing", "Undone")
	s.WantImageTags("1 1 1 1")
	s.WantField("Note/c", suspension, "suspended")
}

func aTrialSaysWhatItCannotTry(s *harness.Sandbox) {
	s.Write("next.yaml", strings.Replace(harness.WebGraph("2", ""), "      text:", "      size: integer\n      text:", 1))
	steps := func(code int, more ...string) []string {
		return harness.Steps(s.Exits(code, rollOutFile(more...)...).Events())
	}
	s.WantNoWriteDuring(func() {
		harness.WantStrings(s.T, "without --allow", steps(1, "--once"), "Partial", "Partial", "GateFailed")
	})
	harness.WantStrings(s.T, "with the first allowed", steps(1, "--once", "--waves=1", "--allow=ConfigMap/a-page"),
		"Partial", "Partial", "Started a", "Healthy", "GateFailed", "Undoing", "Undone")
	harness.WantStrings(s.T, "with all allowed", steps(0, "--once", "--waves=1", "--allow=ConfigMap"),
		"Partial", "Partial", "Started a", "Healthy", "Mergeable", "Undoing", "Undone")
	s.WantImageTags("1 1 1 1")
	s.WantObjects("ConfigMap", "a-page", "b-page", "c-page", "d-page")
	wantNoLoans(s)
}

func theGateHoldsUntilTheMerge(s *harness.Sandbox) {
	exceptLate := strings.Replace(harness.Page, "{id: page,", `{id: page, includeWhen: ["${schema.metadata.name != 'late'}"],`, 1)
	s.Write("next.yaml", harness.WebGraph("2", "", exceptLate))
	p := s.Start(rollOutFile("--waves=1")...)
	p.AwaitEvent(api.EventWave, "Mergeable")
	s.Apply(harness.Instance("Note", "late"))
	s.AwaitField("Note/late", readyStatus, "True")
	p.Wait().WantCode(1).WantStderr("outside the waves fails the gate on: delete", "1 moved back")

	// Someone else's merge makes every plan out of date.
	s.Write("next.yaml", harness.WebGraph("2", "", harness.Page))
	p = s.Start(rollOutFile("--waves=1")...)
	p.AwaitEvent(api.EventWave, "Mergeable")
	s.Apply(harness.WebGraph("3", "", harness.Page))
	p.Wait().WantCode(1).WantStderr("was changed during the rollout, and does not match next.yaml", "1 moved back")
	s.WantField("Deployment/a-web", ".spec.template.spec.containers[0].image", "web:3")
	wantNoLoans(s)
}

func whatWasNotTriedDoesNotPass(s *harness.Sandbox) {
	s.Write("next.yaml", strings.Replace(harness.WebGraph("2", "", harness.Page), "spec: {selector:", "spec: {replicas: 0, selector:", 1))
	trial := rollOutFile("--once", "--waves=1", "--allow=Deployment")
	s.Exits(1, trial...).WantStderr("no Pod has run the new template of Deployment/a-web", "1 moved back")
	s.Exits(0, append(trial, "--force")...).WantStdout("no Pod has run")
	wantNoLoans(s)
}
