//go:build unix

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-rgd/kubectl-rgd/cmd/rgd-sandbox/harness"
)

const (
	usualStorms = 3
	stormLength = 12
)

var (
	stormSeeds = flag.Int("storm-seeds", usualStorms, "how many random histories TestAStormEndsAsAFreshReconcileDoes tries")
	stormSeed  = flag.Int("storm-seed", -1, "the only seed to try; it fixes a history's steps, but not their timing")
	stormOnly  = flag.String("storm-steps", "", "make histories only of the steps whose name matches this regular expression")
)

// A stormStep is one thing that can happen in a history.
type stormStep struct {
	name   string
	weight int
	take   func(*storm)
}

var stormSteps = []stormStep{
	{"spec", 4, func(s *storm) { s.changeSpec(s.anyKit()) }},
	{"change", 5, (*storm).change},
	{"in-place", 1, (*storm).rewriteGraph},
	{"strip", 1, (*storm).stripLabels},
	{"kill", 1, (*storm).kill},
	{"kill-at-write", 1, (*storm).killAtWrite},
	{"404", 2, (*storm).misroute},
	{"lag", 2, (*storm).lag},
	{"drop", 2, (*storm).dropReplies},
	{"quote", 2, (*storm).quoteSecrets},
	{"late", 1, (*storm).createLate},
	{"sleep", 2, (*storm).sleep},
	{"failover", 1, (*storm).failOver},
	{"recreate", 1, (*storm).recreateUnderfoot},
}

// A storm is a seeded random history of Kits, their graph, their children, their
// reconciler and its network. Its choices never depend on what the cluster says,
// so a seed always gives the same steps.
type storm struct {
	*harness.Sandbox
	*rand.Rand
	// group is that of Kits. All storms share it, as a CRD is dear.
	group string
	// asKro is the --kro-version of every run. Seeds take turns.
	asKro string
	// kits and configMaps serve the gateways, whose goroutines may not end the test.
	kits, configMaps dynamic.ResourceInterface

	graph stormGraph
	specs map[string]stormSpec
	// leaving holds the Kits that were deleted, and may not be gone yet.
	leaving map[string]bool
	// edits makes every text a new one.
	edits int
	// foreign holds the ConfigMaps that no Kit may delete.
	foreign map[string]types.UID

	// running is the process that should be at work, or nil while there is none.
	running *stormProcess
	// elected says whether it runs with --leader-elect.
	elected   bool
	processes []*stormProcess
}

func TestAStormEndsAsAFreshReconcileDoes(t *testing.T) {
	t.Parallel()
	steps := chosenStormSteps(t)
	var home *harness.Sandbox
	if *stormSeeds > usualStorms {
		home = harness.UnauditedCluster(t).Sandbox(t)
	} else {
		home = harness.NewSandbox(t)
	}
	group := home.NS + ".example.com"
	home.Write("graph.yaml", stormGraph{}.text(group))
	home.ReconcileOnce(0)

	first, count := 0, *stormSeeds
	if *stormSeed >= 0 {
		first, count = *stormSeed, 1
	}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &storm{
				Sandbox: home.Cluster.Sandbox(t).Binary(), Rand: rand.New(rand.NewPCG(uint64(seed), 0)), group: group,
				asKro: []string{"--kro-version=0.9", harness.AsNewerKro}[seed%2],
				specs: map[string]stormSpec{}, leaving: map[string]bool{}, foreign: map[string]types.UID{},
			}
			defer s.reviewProcesses()
			s.begin()
			for range stormLength {
				step := steps[s.IntN(len(steps))]
				s.log("== %s", step.name)
				step.take(s)
			}
			s.end()
		})
	}
}

// chosenStormSteps holds each step as often as its weight says.
func chosenStormSteps(t *testing.T) (steps []stormStep) {
	t.Helper()
	chosen, err := regexp.Compile(*stormOnly)
	harness.Check(t, err)
	for _, step := range stormSteps {
		if chosen.MatchString(step.name) {
			steps = append(steps, slices.Repeat([]stormStep{step}, step.weight)...)
		}
	}
	if len(steps) == 0 {
		t.Fatalf("no step matches %#q", chosen)
	}
	return steps
}

func (s *storm) begin() {
	s.kits, s.configMaps = s.Cluster.ClientFor(s.T, s.Ref(s.kitKind())), s.Cluster.ClientFor(s.T, s.Ref("ConfigMap"))
	s.elected = s.oneIn(4)
	s.changeGraph()
	s.changeSpec("b")
	s.catchUp("a")
	s.plantForeign()
}

// end leaves the checks to the process that lived through the storm, as a new
// one would hide what that has stopped serving.
func (s *storm) end() {
	s.log("== end")
	s.catchUp("a")
	s.awaitFreshState()
	for _, kit := range stormKits {
		s.deleteKit(kit)
	}
	s.settle() // the inventories must still lead to every child
	s.wantForeignSpared()
}

func (s *storm) pick(options ...string) string { return options[s.IntN(len(options))] }

func (s *storm) oneIn(n int) bool { return s.IntN(n) == 0 }

// log records the history, with times as events have them.
func (s *storm) log(format string, args ...any) {
	s.T.Helper()
	s.T.Log(time.Now().UTC().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// await is [harness.Eventually] at a pace that many storms at once can afford.
// Meanwhile it keeps a reconciler running, if there is one.
func (s *storm) await(what string, condition func() error) {
	s.T.Helper()
	const patience = time.Minute
	deadline := time.Now().Add(patience)
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		s.replaceIfEnded()
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			s.T.Fatalf("waited %v for %s: %v", patience, what, err)
		}
		time.Sleep(pause)
	}
}

// awaitTrue is await for a condition that has nothing more to say.
func (s *storm) awaitTrue(what string, condition func() bool) {
	s.T.Helper()
	s.await(what, func() error {
		if !condition() {
			return errors.New("it did not happen")
		}
		return nil
	})
}
